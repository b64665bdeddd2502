"""The distance from a point to the nearest of many edges.

It is measured through space, to short chords that follow the edges. Space has no antimeridian and no
poles, and a straight distance never exceeds the distance over the ground.
"""

from math import cos, inf, isqrt, radians, sin, sqrt

import numpy as np
from numpy.typing import NDArray

from udfs.geometry.earth import ECCENTRICITY_2, EQUATOR_RADIUS_M

Floats = NDArray[np.float64]

MAX_SAG_M = 0.02
"""How far a chord may stray from its edge."""
_FEW_CHORDS = 40
_ONE_BLOCK = 600


def in_space(lat: float, lon: float) -> tuple[float, float, float]:
    lat, lon = radians(lat), radians(lon)
    sine = sin(lat)
    normal = EQUATOR_RADIUS_M / sqrt(1.0 - ECCENTRICITY_2 * sine * sine)
    level = normal * cos(lat)
    return level * cos(lon), level * sin(lon), normal * (1.0 - ECCENTRICITY_2) * sine


def all_in_space(lonlat: Floats) -> Floats:
    """Rows of x, y and z for the points."""
    lon, lat = np.radians(lonlat).T
    sine = np.sin(lat)
    normal = EQUATOR_RADIUS_M / np.sqrt(1.0 - ECCENTRICITY_2 * sine * sine)
    level = normal * np.cos(lat)
    return np.array([level * np.cos(lon), level * np.sin(lon), normal * (1.0 - ECCENTRICITY_2) * sine])


def edges_of(path: Floats) -> Floats:
    """A row of lon, lat, lon, lat for each edge."""
    return np.hstack([path[:-1], path[1:]])


def _sags_m(edges: Floats) -> Floats:
    """A bound on each edge's distance from its chord: an eighth of its second derivative."""
    lon1, lat1, lon2, lat2 = np.radians(edges).T
    up, across = abs(lat2 - lat1), abs(lon2 - lon1)
    widest = np.cos(np.clip(0, np.minimum(lat1, lat2), np.maximum(lat1, lat2)))
    sags: Floats = 1.01 * EQUATOR_RADIUS_M / 8 * (up * up + 2 * up * across + across * across * widest)
    return sags


def chord_counts(edges: Floats) -> NDArray[np.int64]:
    return np.asarray(np.maximum(np.ceil(np.sqrt(_sags_m(edges) / MAX_SAG_M)), 1), dtype=np.int64)


def chords_of(edges: Floats) -> Floats:
    """The edges cut short. Each keeps its own ends to the last bit, so that rings stay closed."""
    counts = chord_counts(edges)
    if counts.sum() == len(edges):
        return edges
    whole, total = np.repeat(edges, counts, axis=0), np.repeat(counts, counts)
    step = np.arange(len(whole)) - np.repeat(np.cumsum(counts) - counts, counts)
    start, end = whole[:, :2], whole[:, 2:]
    before = start + (end - start) * (step / total)[:, None]
    after = np.where((step + 1 == total)[:, None], end, np.roll(before, -1, axis=0))
    return np.hstack([before, after])


def _table(start: Floats, end: Floats) -> Floats:
    """Nine rows: each chord's start, its run, and its run over its squared length."""
    run = end - start
    return np.concatenate([start, run, run / np.maximum((run * run).sum(axis=0), 1e-18)])


def _squared_gaps(points: Floats, table: Floats) -> Floats:
    away = points - table[:3]
    along = np.add.reduce(away * table[6:])
    away -= np.minimum(np.maximum(along, 0.0), 1.0) * table[3:6]
    away *= away
    gaps: Floats = np.add.reduce(away)
    return gaps


class Line:
    """Edges that are straight in longitude and latitude. With no edges, everything is infinitely far."""

    def __init__(self, edges: Floats) -> None:
        counts = chord_counts(edges)
        self.sag_m = float((_sags_m(edges) / counts**2).max(initial=0))
        self._edge_of = np.repeat(np.arange(len(edges)), counts)
        chords = chords_of(edges)
        start, end = all_in_space(chords[:, :2]), all_in_space(chords[:, 2:])
        self._table = _table(start, end)
        self._few: list[list[float]] | None = None
        self._block_size = 0
        if len(chords) <= _FEW_CHORDS:
            self._few = np.vstack([self._table, self._edge_of]).T.tolist()
        elif len(chords) > _ONE_BLOCK:
            self._gather_blocks(start, end)

    def _gather_blocks(self, start: Floats, end: Floats) -> None:
        """Sum up each run of chords as one long chord, and how much nearer or farther the run can be."""
        count = start.shape[1]
        self._block_size = isqrt(count)
        rows = np.arange(0, count, self._block_size)[:, None] + np.arange(self._block_size)
        breaks = np.append(False, (start[:, 1:] != end[:, :-1]).any(axis=0))
        rows = np.minimum(rows, count - 1)
        first, last = start[:, rows[:, 0]], end[:, rows[:, -1]]
        self._spines = _table(first, last)
        strays = [_squared_gaps(ends[:, rows], self._spines[:, :, None]) for ends in (start, end)]
        self._nearer_m = np.sqrt(np.maximum(*strays).max(axis=1)) + 1e-6
        broken = breaks[rows[:, 1:]].any(axis=1)
        self._farther_m = self._nearer_m + broken * np.linalg.norm(last - first, axis=0)
        self._table = np.ascontiguousarray(self._table[:, rows])
        self._edge_of = self._edge_of[rows]

    def nearest(self, lat: float, lon: float) -> tuple[float, int]:
        """The distance in metres to the nearest edge, and which edge that is."""
        x, y, z = in_space(lat, lon)
        if self._few is not None:
            best, found = inf, 0.0
            for ax, ay, az, rx, ry, rz, ux, uy, uz, edge in self._few:
                dx, dy, dz = x - ax, y - ay, z - az
                along = dx * ux + dy * uy + dz * uz
                if along > 0.0:
                    if along > 1.0:
                        along = 1.0
                    dx, dy, dz = dx - along * rx, dy - along * ry, dz - along * rz
                gap = dx * dx + dy * dy + dz * dz
                if gap < best:
                    best, found = gap, edge
            return sqrt(best), int(found)
        point = np.array((x, y, z)).reshape(3, 1)
        if not self._block_size:
            gaps = _squared_gaps(point, self._table)
            at = int(gaps.argmin())
            return sqrt(gaps[at]), int(self._edge_of[at])
        rough = np.sqrt(_squared_gaps(point, self._spines))
        (blocks,) = (rough - self._nearer_m <= np.minimum.reduce(rough + self._farther_m)).nonzero()
        gaps = _squared_gaps(point, self._table.take(blocks, axis=1).reshape(9, -1))
        at = int(gaps.argmin())
        block, place = divmod(at, self._block_size)
        return sqrt(gaps[at]), int(self._edge_of[blocks[block], place])
