"""The distance from a point to the nearest of many edges.

It is measured through space, to short chords that follow the edges. Space has no antimeridian and no
poles, and a straight distance never exceeds the distance over the ground.
"""

from math import cos, inf, sin, sqrt

import numpy as np
from numpy.typing import NDArray

from udfs.geometry.earth import ECCENTRICITY_2, EQUATOR_RADIUS_M, RADIAN

Floats = NDArray[np.float64]

MAX_SAG_M = 0.02
"""How far a chord may stray from its edge."""
_FEW_CHORDS = 8


def in_space(lat: float, lon: float) -> tuple[float, float, float]:
    lat, lon = lat * RADIAN, lon * RADIAN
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
    """Splits the edges into short chords. Each edge's end points are kept exactly, so that rings stay closed."""
    counts = chord_counts(edges)
    if counts.sum() == len(edges):
        return edges
    whole, total = np.repeat(edges, counts, axis=0), np.repeat(counts, counts)
    step = np.arange(len(whole)) - np.repeat(np.cumsum(counts) - counts, counts)
    start, end = whole[:, :2], whole[:, 2:]
    before = start + (end - start) * (step / total)[:, None]
    after = np.where((step + 1 == total)[:, None], end, np.roll(before, -1, axis=0))
    return np.hstack([before, after])


class _Chord:
    """A straight piece of an edge, or a tree node that approximates its `parts` to within `slack_m`."""

    def __init__(self, start: tuple[float, float, float], end: tuple[float, float, float], edge: int) -> None:
        self.x, self.y, self.z = start
        self.dx, self.dy, self.dz = end[0] - self.x, end[1] - self.y, end[2] - self.z
        self.per_m2 = 1 / max(self.dx * self.dx + self.dy * self.dy + self.dz * self.dz, 1e-18)
        self.edge, self.slack_m = edge, 0.0
        self.parts: list[_Chord] | None = None

    def start(self) -> tuple[float, float, float]:
        return self.x, self.y, self.z

    def end(self) -> tuple[float, float, float]:
        return self.x + self.dx, self.y + self.dy, self.z + self.dz

    def gap_m(self, point: tuple[float, float, float]) -> float:
        x, y, z = point[0] - self.x, point[1] - self.y, point[2] - self.z
        along = min(max((x * self.dx + y * self.dy + z * self.dz) * self.per_m2, 0.0), 1.0)
        x, y, z = x - along * self.dx, y - along * self.dy, z - along * self.dz
        return sqrt(x * x + y * y + z * z)


def _tree_of(chords: list[_Chord]) -> _Chord:
    whole = _Chord(chords[0].start(), chords[-1].end(), -1)
    for chord in chords:
        whole.slack_m = max(whole.slack_m, max(whole.gap_m(chord.start()), whole.gap_m(chord.end())) + 1e-6)
    half = len(chords) // 2
    whole.parts = chords if len(chords) <= _FEW_CHORDS else [_tree_of(chords[:half]), _tree_of(chords[half:])]
    return whole


def _nearest_in(
    run: _Chord, point: tuple[float, float, float], best_m: float, edge: int
) -> tuple[float, int]:
    """Goes into the nearer half of a run first, and then the other can mostly be passed over."""
    parts = run.parts
    assert parts is not None
    if parts[0].parts is None:
        for chord in parts:
            gap_m = chord.gap_m(point)
            if gap_m < best_m or (gap_m == best_m and chord.edge < edge):
                best_m, edge = gap_m, chord.edge
        return best_m, edge
    near, far = parts[0], parts[1]
    near_m, far_m = near.gap_m(point) - near.slack_m, far.gap_m(point) - far.slack_m
    if far_m < near_m:
        near, far, near_m, far_m = far, near, far_m, near_m
    if near_m <= best_m:
        best_m, edge = _nearest_in(near, point, best_m, edge)
    return _nearest_in(far, point, best_m, edge) if far_m <= best_m else (best_m, edge)


class Line:
    """Edges that are straight in longitude and latitude. With no edges, everything is infinitely far."""

    def __init__(self, edges: Floats) -> None:
        counts = chord_counts(edges)
        self.sag_m = float((_sags_m(edges) / counts**2).max(initial=0))
        numbers: list[int] = np.repeat(np.arange(len(edges)), counts).tolist()
        ends: list[list[float]] = chords_of(edges).tolist()
        chords = [
            _Chord(in_space(row[1], row[0]), in_space(row[3], row[2]), numbers[place])
            for place, row in enumerate(ends)
        ]
        self._tree = _tree_of(chords) if chords else None

    def nearest(self, lat: float, lon: float) -> tuple[float, int]:
        """The distance in metres to the nearest edge, and which edge that is."""
        return _nearest_in(self._tree, in_space(lat, lon), inf, 0) if self._tree else (inf, 0)
