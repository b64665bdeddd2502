"""How a device's time divides between rest and travel, and which of its leaps were no journey."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from steadfence.tune.standing import SILENCE_MS, Flags
from udfs.geometry.line import Floats

_WALK_MPS = 1.4
_LEAP_PACES = 1.5
_LONGEST_ABSENCE_MS = 30 * 60_000
"""A tracker that is away for longer may have slept on the way, at a place that it really went to."""


class Pace:
    def __init__(self, times: Floats, points: Floats, reported_mps: Floats) -> None:
        """`reported_mps` is 0 where a fix has no speed. A leg has the number of the fix that it starts at."""
        self._times, self._points = times, points
        self._gaps_ms = np.diff(times)
        self._steps_m = np.linalg.norm(np.diff(points, axis=0), axis=1)
        self._legs_mps = 1000 * self._steps_m / self._gaps_ms
        least_mps = np.maximum(reported_mps, _WALK_MPS)
        self._arriving_mps = np.maximum(least_mps, np.r_[0, self._legs_mps])
        self._leaving_mps = np.maximum(least_mps, np.r_[self._legs_mps, 0])

    def rests_ms(self) -> Floats:
        """How long the device stayed at each fix: a silence after it, less the time that the distance needs.

        The slower side sets the pace, so that only what is surely rest counts.
        """
        sides_mps = np.array([self._arriving_mps[:-1], self._leaving_mps[1:]])
        moving_mps = np.where(sides_mps > _WALK_MPS, sides_mps, sides_mps.max(axis=0)).min(axis=0)
        rests_ms = self._gaps_ms - 1000 * self._steps_m / moving_mps
        # A device that covers half the ground that its pace would was travelling on, in slower traffic.
        rested = (rests_ms >= SILENCE_MS) & (rests_ms > self._gaps_ms / 2)
        return np.append(np.where(rested, rests_ms, 0), 0)

    def detours(self, place_of: NDArray[np.intp], allowed_m: Floats) -> tuple[Flags, Flags]:
        """The fixes that are stale, and those that may be. Fixes of one `place_of` are alike to the digit.

        Both kinds are at a single position, far from the fixes before and after. A stale position also repeats,
        and is reached and left faster than the device was otherwise going. One that may be stale is a lone
        step from rest and back, or a position that comes again at another time.
        """
        stale, doubtful = np.zeros((2, len(place_of)), bool)
        copies = np.bincount(place_of)
        for start, stop in pairwise((np.flatnonzero(np.diff(place_of)) + 1).tolist()):
            before, after = start - 1, stop
            away_m = min(self._steps_m[before], self._steps_m[after - 1])
            if away_m <= allowed_m[before : after + 1].max() or stale[before]:
                continue
            if self._times[after] - self._times[before] > _LONGEST_ABSENCE_MS:
                continue
            pace_mps = max(self._arriving_mps[before], self._leaving_mps[after])
            leaps = min(self._legs_mps[before], self._legs_mps[after - 1]) > _LEAP_PACES * pace_mps
            net_m = np.linalg.norm(self._points[after] - self._points[before])
            turns_back = net_m < self._steps_m[before] + self._steps_m[after - 1] - away_m
            at_rest = net_m <= allowed_m[[before, after]].max() and pace_mps < 2 * _WALK_MPS
            if copies[place_of[start]] > 1 and leaps and turns_back:
                stale[start:stop] = True
            elif at_rest or copies[place_of[start]] > stop - start:
                doubtful[start:stop] = True
        return stale, doubtful
