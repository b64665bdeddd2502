"""Whether a few fixes show travel, or only a receiver's wander."""

from itertools import pairwise
from math import sqrt
from typing import NamedTuple

STILL_MPS = 0.6
_FALSE_TRAVEL_P = 0.001
_WANDER_SIGMAS = 5.5
"""Two independent errors lie this many σ apart about once in 2,000 times."""


class Sample(NamedTuple):
    """A fix, relative to the last one. Vectors are complex: east is real, and north imaginary."""

    at_s: float
    place_m: complex
    sigma_m: float
    speed_mps: float | None
    velocity_mps: complex | None


def roughness_m(samples: list[Sample]) -> float | None:
    """The σ of one step's error, from how far each fix lies off the line between its neighbours."""
    squares = []
    for before, middle, after in zip(samples, samples[1:], samples[2:], strict=False):
        share = (middle.at_s - before.at_s) / (after.at_s - before.at_s)
        squares.append(abs(before.place_m + share * (after.place_m - before.place_m) - middle.place_m) ** 2)
    return sqrt(sum(squares) / len(squares)) if squares else None


def travels(samples: list[Sample], wander_sigma_m: float) -> bool:
    """True if some last stretch of the track is longer than its own noise could have made it."""
    rough_m = roughness_m(samples)
    # An F test, since the roughness is itself measured from few fixes.
    freedom = len(samples) - 2
    sigmas = sqrt(2 * freedom * (_FALSE_TRAVEL_P ** (-1 / freedom) - 1)) if freedom else 0
    for steps, (_, earlier) in enumerate(pairwise(reversed(samples)), 1):
        noise_m = _WANDER_SIGMAS * max(wander_sigma_m, earlier.sigma_m, samples[-1].sigma_m)
        if rough_m is not None:
            noise_m = min(noise_m, sigmas * rough_m * sqrt(steps))
        if abs(earlier.place_m) > max(noise_m, -earlier.at_s * STILL_MPS):
            return True
    return False
