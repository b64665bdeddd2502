"""The stretches in which a device stood still, told from its fixes with hindsight."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from state_schemas.fixes import Fix
from udfs.geometry.earth import distance_m
from udfs.geometry.line import Floats

Flags = NDArray[np.bool_]

_STILL_MPS = 1.0
_REACH_M = 100
"""Wide enough for a poor receiver. Each cluster is then cut down by its own scatter."""
_STRAYS = 2
_LEAST_FIXES = 4
_LEAST_MS = 60_000
_SCATTERS = 3
"""In median distances from the middle. Gaussian error passes this once in 500 fixes."""
_LEAST_SCATTER_M = 1.0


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
    for cluster in _clusters(fixes):
        waiting = [cluster]
        while waiting:
            start, stop = waiting.pop()
            if stop - start < _LEAST_FIXES or times[stop - 1] - times[start] < _LEAST_MS:
                continue
            if cuts := _cuts(times[start:stop], points[start:stop]):
                ends = [start, *(start + cut for cut in cuts), stop]
                waiting += reversed(list(pairwise(ends)))
            elif not _creeps(points[start:stop]):
                yield slice(start, stop)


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


def _cuts(times: Floats, points: Floats) -> list[int]:
    """Where to part the arrival, the departure and any lasting move from the rest."""
    distances_m = scatter(points)
    away = distances_m > _SCATTERS * max(float(np.median(distances_m)), _LEAST_SCATTER_M)
    cuts = set()
    for start, stop in runs(away):
        lasting = stop - start >= _LEAST_FIXES and times[stop - 1] - times[start] >= _LEAST_MS
        if lasting or start == 0 or stop == len(away):
            cuts |= {start, stop}
    return sorted(cuts - {0, len(away)})


def _creeps(points: Floats) -> bool:
    """In steady motion the two halves lie four times their own scatter apart."""
    halves = np.array_split(points, 2)
    apart_m = np.linalg.norm(np.median(halves[0], axis=0) - np.median(halves[1], axis=0))
    own_m = np.median(np.concatenate([scatter(half) for half in halves]))
    return bool(apart_m > 2.5 * max(float(own_m), _LEAST_SCATTER_M))
