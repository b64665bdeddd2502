"""The records of one kind of which just one is in force at a time."""

from bisect import bisect_right
from typing import Generic, TypeVar

from state_schemas.config import Breaker, Retune, Roads, Valve
from state_schemas.times import NEVER

T = TypeVar("T", Retune, Breaker, Valve, Roads)


class Timeline(Generic[T]):
    def __init__(self, default: T) -> None:
        self.starts = [default.starts_at]
        self._records: list[T] = [default]

    def add(self, record: T) -> None:
        """Of two that start together, the later wins."""
        place = bisect_right(self.starts, record.starts_at)
        self.starts.insert(place, record.starts_at)
        self._records.insert(place, record)

    def at(self, time: int) -> T:
        return self._records[bisect_right(self.starts, time) - 1]

    def next_start(self, after: int) -> int:
        return self.starts[bisect_right(self.starts, after)] if self.starts[-1] > after else NEVER

    def prune(self, time: int) -> list[T]:
        """Drops, and returns, those that ended before `time`."""
        in_force = bisect_right(self.starts, time) - 1
        ended = self._records[1:in_force]
        del self.starts[1:in_force], self._records[1:in_force]
        return ended
