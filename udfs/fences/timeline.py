"""A series of config records of one kind, where each replaces the one before."""

from bisect import bisect_right
from typing import Generic, TypeVar

from state_schemas.config import Breaker, Retune, Roads, Valve
from state_schemas.times import NEVER

T = TypeVar("T", bound=Retune | Breaker | Valve | Roads)


def count_by(starts: list[int], time: int) -> int:
    """How many of these sorted times are at or before `time`.

    Most lookups are for the present, so that is tried first.
    """
    return len(starts) if not starts or starts[-1] <= time else bisect_right(starts, time)


def next_among(starts: list[int], after: int) -> int:
    place = count_by(starts, after)
    return starts[place] if place < len(starts) else NEVER


class Timeline(Generic[T]):
    def __init__(self, default: T) -> None:
        self.starts: list[int] = [default.starts_at]
        self._records: list[T] = [default]

    def add(self, record: T) -> None:
        """Of two that start together, the later wins."""
        place = bisect_right(self.starts, record.starts_at)
        self.starts.insert(place, record.starts_at)
        self._records.insert(place, record)

    def at(self, time: int) -> T:
        return self._records[count_by(self.starts, time) - 1]

    def next_start(self, after: int) -> int:
        return next_among(self.starts, after)

    def prune(self, time: int) -> list[T]:
        """Drops, and returns, those that ended before `time`."""
        in_force = bisect_right(self.starts, time) - 1
        ended = self._records[1:in_force]
        del self.starts[1:in_force], self._records[1:in_force]
        return ended
