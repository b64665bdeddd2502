"""One device's fixes with hindsight: where it stood or slept, and which fixes cannot be true."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from state_schemas.fixes import Fix
from steadfence.tune.pace import Pace
from steadfence.tune.standing import Flags, scatter, stretches
from udfs.geometry.line import all_in_space

Devices = Callable[[], Iterator[tuple[str, list[Fix]]]]
"""Each call goes through the fleet again, a device at a time, with `ts` strictly rising."""

MOVING = -1

_WILD_M = 50
_WILD_ACCURACIES = 3
_WILD_SCATTERS = 5
_HARD_MPS2 = 5
_LONGEST_WILD_RUN = 2


class ScreenedFixes:
    def __init__(self, fixes: list[Fix], max_speed_mps: float) -> None:
        self.fixes = fixes
        self.times = np.array([fix.ts for fix in fixes], float)
        self.points = all_in_space(np.array([(fix.lon, fix.lat) for fix in fixes])).T
        self._allowed_m = _WILD_M + _WILD_ACCURACIES * np.array([fix.accuracy_m or 0 for fix in fixes])
        self._place_of = np.unique(self.points, axis=0, return_inverse=True)[1].ravel()
        self.fresh: Flags = np.diff(self._place_of, prepend=-1) != 0
        """The fix is no copy of the one before it."""
        reported_mps = np.array([fix.speed_mps or 0 for fix in fixes])
        pace = Pace(self.times, self.points, reported_mps)
        stale, self.doubtful = pace.detours(self._place_of, self._allowed_m)
        """A doubtful fix may be a stale position or a brief visit, so it proves neither."""
        self.wild = self._swerves() | self._leaps(max_speed_mps) | stale

        kept = np.flatnonzero(~stale)
        found = stretches([fixes[at] for at in kept], self.times[kept], self.points[kept])
        self.stretches = [slice(int(kept[one.start]), int(kept[one.stop - 1]) + 1) for one in found]
        self.stretch_of = np.full(len(fixes), MOVING)
        for number, stretch in enumerate(self.stretches):
            self.stretch_of[stretch] = number
            own = stretch.start + np.flatnonzero(~stale[stretch])
            off_m = scatter(self.points[own])
            self.wild[own] = off_m > np.maximum(self._allowed_m[own], _WILD_SCATTERS * np.median(off_m))

        self.rests_ms = np.zeros(len(fixes))
        """How long the device stayed at each fix, in the silence after it."""
        if len(true := np.flatnonzero(~self.wild)):
            self.rests_ms[true] = Pace(self.times[true], self.points[true], reported_mps[true]).rests_ms()

    def witnesses(self, stretch: slice) -> NDArray[np.intp]:
        """The first plausible fix at each of a stretch's positions: copies of one position are one witness."""
        own = stretch.start + np.flatnonzero(~self.wild[stretch])
        witnesses: NDArray[np.intp] = np.sort(own[np.unique(self._place_of[own], return_index=True)[1]])
        return witnesses

    def _swerves(self) -> Flags:
        """Lone fixes further from the path between their neighbours than hard driving explains."""
        points, seconds = self.points, np.diff(self.times) / 1000
        before_s, after_s = seconds[:-1], seconds[1:]
        expected = points[:-2] + (points[2:] - points[:-2]) * (before_s / (before_s + after_s))[:, None]
        miss_m = np.linalg.norm(points[1:-1] - expected, axis=1)
        excess_m = np.zeros(len(points))
        excess_m[1:-1] = miss_m - self._allowed_m[1:-1] - _HARD_MPS2 * before_s * after_s / 2
        # A wild fix makes its neighbours miss too, by less.
        wild: Flags = excess_m > np.maximum(np.maximum(np.roll(excess_m, 1), np.roll(excess_m, -1)), 0)
        return wild

    def _leaps(self, max_speed_mps: float) -> Flags:
        """Short runs that are reached and left at an impossible speed, by a device that went nowhere."""
        steps_m = np.linalg.norm(np.diff(self.points, axis=0), axis=1)
        leaps = np.flatnonzero(steps_m > max_speed_mps * np.diff(self.times) / 1000 + self._allowed_m[1:])
        wild = np.zeros(len(self.fixes), bool)
        for out, back in zip(leaps, leaps[1:] + 1, strict=False):
            net_m = np.linalg.norm(self.points[back] - self.points[out])
            if back - out <= _LONGEST_WILD_RUN + 1 and net_m < steps_m[out] / 2 and not wild[out]:
                wild[out + 1 : back] = True
        return wild
