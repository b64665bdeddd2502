"""The stretches in which a device stood still, told from its fixes with hindsight."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from state_schemas.fixes import Fix
from udfs.geometry.earth import distance_m
from udfs.geometry.line import Floats

Flags = NDArray[np.bool_]

SILENCE_MS = 300_000

_STILL_MPS = 1.0
_REACH_M = 100
"""Wide enough for a poor receiver. Each cluster is then cut down by its own scatter."""
_STRAYS = 2
_LEAST_FIXES = 4
_LEAST_MS = 60_000
_SCATTERS = 3
"""In median distances from the middle. Gaussian error passes this once in 500 fixes."""
_LEAST_SCATTER_M = 1.0
_SILENT_INTERVALS = 10


def runs(flags: Flags) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def scatter(points: Floats) -> Floats:
    """Each point's distance from the middle of them all."""
    distances_m: Floats = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return distances_m


def stretches(fixes: list[Fix], times: Floats, points: Floats) -> Iterator[slice]:
    """In order of time. `points` are the fixes' places in metres."""
    claims_m = np.array([fix.accuracy_m or 0 for fix in fixes])
    for cluster in _clusters(fixes):
        waiting = [cluster]
        while waiting:
            start, stop = waiting.pop()
            own = times[start:stop], points[start:stop], claims_m[start:stop]
            if stop - start < _LEAST_FIXES or _watched_ms(times[start:stop]) < _LEAST_MS:
                continue
            if cuts := _cuts(*own) or _cuts_at_silence(*own):
                ends = [start, *(start + cut for cut in cuts), stop]
                waiting += reversed(list(pairwise(ends)))
            elif not _creeps(points[start:stop], claims_m[start:stop]):
                yield slice(start, stop)


def _silences(times: Floats) -> list[int]:
    """The fixes that end a gap which is long, and long for this device."""
    gaps_ms = np.diff(times)
    long = gaps_ms > max(SILENCE_MS, _SILENT_INTERVALS * float(np.median(gaps_ms)))
    return [int(at) + 1 for at in np.flatnonzero(long)]


def _watched_ms(times: Floats) -> float:
    """One silence does not make standing of the last fixes before it and the first after."""
    return float(times[-1] - times[0] - (np.diff(times).max() if _silences(times) else 0))


def _clusters(fixes: list[Fix]) -> Iterator[tuple[int, int]]:
    """Runs of slow fixes that stay near their mean, but for a stray or two at a time."""
    start = 0
    while start < len(fixes):
        first, last, count = fixes[start], start, 1
        lat, lon = first.lat, first.lon
        for at in range(start + 1, len(fixes)):
            fix = fixes[at]
            if at - last > _STRAYS + 1 or max(first.speed_mps or 0, fix.speed_mps or 0) >= _STILL_MPS:
                break
            if distance_m(lat, lon, fix.lat, fix.lon) < _REACH_M:
                last, count = at, count + 1
                lat += (fix.lat - lat) / count
                lon += ((fix.lon - lon + 180) % 360 - 180) / count
        if count >= _LEAST_FIXES and count > (last + 1 - start) * 0.75:
            yield start, last + 1
        start = last + 1


def _cuts(times: Floats, points: Floats, claims_m: Floats) -> list[int]:
    """Where to part the arrival, the departure and any lasting move from the rest.

    A step within the claimed accuracy is no move: indoors, fixes hold one Wi-Fi position and then another.
    """
    distances_m = scatter(points)
    away = distances_m > _SCATTERS * max(float(np.median(distances_m)), _LEAST_SCATTER_M)
    away &= distances_m > claims_m
    cuts = set()
    for start, stop in runs(away):
        lasting = stop - start >= _LEAST_FIXES and times[stop - 1] - times[start] >= _LEAST_MS
        if lasting or start == 0 or stop == len(away):
            cuts |= {start, stop}
    return sorted(cuts - {0, len(away)})


def _cuts_at_silence(times: Floats, points: Floats, claims_m: Floats) -> list[int]:
    """Coming in before a sleep, and leaving the same way after it, is not standing."""
    if not (silences := _silences(times)):
        return []
    sides = (silences[0], slice(silences[0])), (silences[-1], slice(silences[-1], None))
    return sorted(
        {cut for cut, side in sides if len(points[side]) > 1 and _creeps(points[side], claims_m[side])}
    )


def _creeps(points: Floats, claims_m: Floats) -> bool:
    """In steady motion the two halves lie four times their own scatter apart."""
    halves = np.array_split(points, 2)
    apart_m = np.linalg.norm(np.median(halves[0], axis=0) - np.median(halves[1], axis=0))
    own_m = np.median(np.concatenate([scatter(half) for half in halves]))
    return bool(apart_m > max(2.5 * max(float(own_m), _LEAST_SCATTER_M), float(np.median(claims_m))))
