"""The stretches in which a device went unobserved: it was silent for longer than is its habit."""

from bisect import bisect_left, bisect_right
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from steadfence.tables.folder import Folder
from steadfence.tables.judged import Ints, Judged
from udfs.crossing.band import SIGMAS_PER_ACCURACY

_WITH_NO_HABIT_MS = 300_000
"""A longer interval is a gap, if there are too few around it to compare it with."""
_USUAL_OF, _USUAL_OF_AT_LEAST = 5, 3
_HEARTBEAT_JITTER = 1.1
_LEAST_HEARTBEAT_MS = 60_000


class Gaps:
    def __init__(self, fixes: Judged, folder: Folder) -> None:
        self.known_from = int(fixes.ts[0]) if len(fixes.ts) else NEVER
        times = _sightings(fixes, folder)
        intervals = np.diff(times)
        beats = _heartbeats(intervals)
        self.spans = [
            (int(times[n]), int(times[n + 1]))
            for n in _candidates(intervals, folder)
            if not beats[n]
            and intervals[n] > _longest_ms(intervals, beats, n, folder.settings_at(int(times[n])))
        ]
        self._starts, self._ends = [start for start, _ in self.spans], [end for _, end in self.spans]
        self._total_ms = [0, *accumulate(end - start for start, end in self.spans)]

    def seconds_within(self, start: int, end: int) -> float | None:
        """None if the fixes do not reach back to `start`."""
        if start < self.known_from:
            return None
        first, stop = bisect_right(self._ends, start), bisect_left(self._starts, end)
        if first >= stop:
            return 0.0
        outside_ms = max(start - self._starts[first], 0) + max(self._ends[stop - 1] - end, 0)
        return (self._total_ms[stop] - self._total_ms[first] - outside_ms) / 1000


def _sightings(fixes: Judged, folder: Folder) -> Ints:
    """The times of the fixes that are not vague, between those at which the device's data begins and ends."""
    if not len(fixes.ts):
        return fixes.ts
    vague_sigma_m = np.full(len(fixes.ts), folder.settings_at(int(fixes.ts[0])).vague_sigma_m, float)
    for start in sorted(retune.starts_at for retune in folder.retunes):
        vague_sigma_m[np.searchsorted(fixes.ts, start) :] = folder.settings_at(start).vague_sigma_m
    seen = ~(fixes.accuracy_m / SIGMAS_PER_ACCURACY > vague_sigma_m)
    seen[0] = True
    return np.append(fixes.ts[seen], max(folder.ends_at, fixes.ts[-1]))


def _candidates(intervals: Ints, folder: Folder) -> list[int]:
    """Rules out in bulk the intervals that are too short for a gap even beside the shortest recent one."""
    shortest = intervals.copy()
    for back in range(1, _USUAL_OF + 1):
        shortest[back:] = np.minimum(shortest[back:], intervals[:-back])
    settings = [folder.settings_at(BEGINNING_OF_TIME), *(retune.settings for retune in folder.retunes)]
    least_ms = min(one.dropout_gap_s for one in settings) * np.maximum(shortest, 1000) - 1
    return list(np.flatnonzero(intervals > np.minimum(least_ms, _WITH_NO_HABIT_MS)).tolist())


def _heartbeats(intervals: Ints) -> NDArray[np.bool_]:
    """Which intervals have a length that the device somewhere keeps twice in a row, as a parked tracker does."""
    whole = intervals[:-1]  # The end of the data cuts the last one short.
    shorter, longer = np.minimum(whole[:-1], whole[1:]), np.maximum(whole[:-1], whole[1:])
    kept = np.sort(shorter[(shorter >= _LEAST_HEARTBEAT_MS) & (longer <= shorter * _HEARTBEAT_JITTER)])
    first = np.searchsorted(kept, intervals / _HEARTBEAT_JITTER)
    beats: NDArray[np.bool_] = first < np.searchsorted(kept, intervals * _HEARTBEAT_JITTER, side="right")
    return beats


def _longest_ms(intervals: Ints, beats: NDArray[np.bool_], n: int, settings: Settings) -> int:
    """Unlike the signal, this can look ahead, so a change to a slower rate is no gap."""
    sides = intervals[max(n - _USUAL_OF, 0) : n], intervals[:-1][n + 1 : n + 1 + _USUAL_OF]
    usual = [sorted(side.tolist())[len(side) // 2] for side in sides if len(side) >= _USUAL_OF_AT_LEAST]
    usual += [
        int(intervals[beside]) for beside in (n - 1, n + 1) if 0 <= beside < len(beats) - 1 and beats[beside]
    ]
    return round(settings.dropout_gap_s * max(1000, *usual)) if usual else _WITH_NO_HABIT_MS
