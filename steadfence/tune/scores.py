"""How a setup did, and when one counts as worse than another."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct

from steadfence.tune.histogram import percentile
from steadfence.tune.hourly import Hourly

DELAY_ALLOWED_S = {50: 10, 95: 30}
"""All damping takes time. This much may be added, at each percentile, to be rid of flaps."""

HABIT = 6
"""Fewer flaps or misses at one fence are chance, and settings fitted to them would not carry over."""
_LOST_S_PER_MISS = 600


@dataclass
class Score:
    transitions: int = 0
    flaps: int = 0
    """The transitions that were false."""
    clear: int = 0
    missed: int = 0
    stayed_s: int = 0
    """The length of the clear stays."""
    lost_s: int = 0
    """The part of it for which the device was reported outside."""
    delays_s: Counter[float] = field(default_factory=Counter)

    @property
    def has_misses(self) -> bool:
        return self.missed > 0 or self.lost_s >= _LOST_S_PER_MISS

    def misses_over(self, other: "Score") -> int:
        """Missed crossings and lost time in one figure. A few minutes either way are no difference."""
        return self.missed - other.missed + int((self.lost_s - other.lost_s) / _LOST_S_PER_MISS)

    def faults_over(self, other: "Score") -> int:
        return self.flaps - other.flaps + self.misses_over(other)

    def is_worse_than(self, other: "Score") -> bool:
        return (
            self.flaps > other.flaps
            or self.missed > other.missed
            or self.misses_over(other) > 0
            or any(
                (percentile(self.delays_s, percent) or 0) > theirs_s + allowed_s
                for percent, allowed_s in DELAY_ALLOWED_S.items()
                if (theirs_s := percentile(other.delays_s, percent)) is not None
            )
        )


def total(scores: Iterable[Score]) -> Score:
    whole = Score()
    for score in scores:
        whole.transitions += score.transitions
        whole.flaps += score.flaps
        whole.clear += score.clear
        whole.missed += score.missed
        whole.stayed_s += score.stayed_s
        whole.lost_s += score.lost_s
        whole.delays_s.update(score.delays_s)
    return whole


class Figures(Struct):
    transitions: int
    flaps: int
    clear_crossings: int
    missed: int
    stayed_s: int
    lost_s: int
    delay_p50_s: float | None
    delay_p95_s: float | None
    per_hour_p50: int
    per_hour_p95: int
    per_hour_p99: int
    per_hour_max: int
    device_hours: dict[int, int]
    """For each number of transitions, the device-hours that had so many."""


@dataclass
class Outcome:
    fences: defaultdict[str, Score] = field(default_factory=lambda: defaultdict(Score))
    hourly: Hourly = field(default_factory=Hourly)
    flaps: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By device and fence."""

    def flapping_fences(self) -> set[str]:
        return {fence_id for (_, fence_id), flaps in self.flaps.items() if flaps >= HABIT}

    def missing_fences(self) -> set[str]:
        return {fence_id for fence_id, score in self.fences.items() if score.has_misses}

    def figures(self) -> Figures:
        whole = total(self.fences.values())
        return Figures(
            transitions=whole.transitions,
            flaps=whole.flaps,
            clear_crossings=whole.clear,
            missed=whole.missed,
            stayed_s=whole.stayed_s,
            lost_s=whole.lost_s,
            delay_p50_s=percentile(whole.delays_s, 50),
            delay_p95_s=percentile(whole.delays_s, 95),
            per_hour_p50=self.hourly.percentile(50),
            per_hour_p95=self.hourly.percentile(95),
            per_hour_p99=self.hourly.percentile(99),
            per_hour_max=self.hourly.percentile(100),
            device_hours=dict(sorted(self.hourly.hours.items())),
        )
