"""Percentiles of values that are kept as counts, so that memory does not grow with the fleet."""

from collections.abc import Mapping
from typing import TypeVar

Value = TypeVar("Value", int, float)


def percentile(weights: Mapping[Value, float], percent: float) -> Value | None:
    """The least value that at least this much of the weight does not exceed. None if there is none."""
    wanted, seen = sum(weights.values()) * percent, 0.0
    for value in sorted(weights):
        seen += weights[value]
        if seen * 100 >= wanted:
            return value
    return max(weights, default=None)
