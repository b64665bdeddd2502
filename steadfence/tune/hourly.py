"""Transitions per device-hour. A device-hour is a clock hour in which one device reported or crossed."""

from collections import Counter
from collections.abc import Iterable

from steadfence.tune.histogram import percentile

HOUR_MS = 3_600_000
FLAPPING_P99 = 5
"""A fleet whose 99th percentile is under this has no flapping problem."""


class Hourly:
    def __init__(self) -> None:
        self.hours: Counter[int] = Counter()
        """For each number of transitions, the device-hours that had so many."""

    def add_device(self, fix_times: Iterable[int], transition_times: Iterable[int]) -> None:
        """Both are in epoch milliseconds, in any order."""
        counts = Counter(dict.fromkeys((ts // HOUR_MS for ts in fix_times), 0))
        counts.update(ts // HOUR_MS for ts in transition_times)
        self.hours.update(counts.values())

    def percentile(self, percent: float) -> int:
        return percentile(self.hours, percent) or 0
