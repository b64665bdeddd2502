"""Lines as nodes and straight edges. A place is complex: longitude is real, and latitude imaginary."""

from collections.abc import Iterator
from itertools import pairwise
from math import cos, radians
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from udfs.geometry.earth import boxes_around, offset_m

Places = NDArray[np.complex128]
Nodes = NDArray[np.intp]

_TOUCH_DEG = 1e-5
"""About a metre."""


class Foot(NamedTuple):
    """The point of an edge that is nearest to some position, and the way from there to that position."""

    start: int
    end: int
    course: complex
    place: complex
    aside_m: complex

    def reversed(self) -> "Foot":
        return Foot(self.end, self.start, -self.course, self.place, self.aside_m)


class Graph:
    def __init__(self, wkb: bytes) -> None:
        points, line = shapely.get_coordinates(shapely.get_parts(shapely.from_wkb(wkb)), return_index=True)
        lon, lat = ((points[:, 0] + 180) % 360 - 180).round(7), points[:, 1].round(7)
        self._places, node = np.unique(lon + 1j * lat, return_inverse=True)
        joined = line[1:] == line[:-1]
        edges = _distinct(np.column_stack([node[:-1], node[1:]])[joined])
        ends = np.unique(node[(np.diff(line, prepend=-1) != 0) | (np.diff(line, append=-1) != 0)])
        self._edges = _distinct(_connected(self._places, edges, ends))
        self._tree = _tree_of(self._places, self._edges)
        both_ways = np.concatenate([self._edges, self._edges[:, ::-1]])
        both_ways = both_ways[np.argsort(both_ways[:, 0], kind="stable")]
        self._onward = both_ways[:, 1]
        self._first = np.searchsorted(both_ways[:, 0], np.arange(len(self._places) + 1))

    def place(self, node: int) -> complex:
        return complex(self._places[node])

    def neighbours(self, node: int) -> list[int]:
        onward: list[int] = self._onward[self._first[node] : self._first[node + 1]].tolist()
        return onward

    def near(self, lat: float, lon: float, radius_m: float) -> Iterator[Foot]:
        """The edges within the radius, always in the same order."""
        boxes = np.array(boxes_around(lat, lon, radius_m))
        # An edge over the antimeridian runs past ±180.
        boxes = np.concatenate([boxes + np.array([turn, 0, turn, 0]) for turn in (-360, 0, 360)])
        here, squeeze = complex(lon, lat), cos(radians(lat))
        for start, end in self._edges[np.unique(self._tree.query(shapely.box(*boxes.T))[1])].tolist():
            first, span = self.place(start), step_deg(self.place(start), self.place(end))
            to_here, along = (complex(v.real * squeeze, v.imag) for v in (step_deg(first, here), span))
            if along:
                place = first + span * min(max((to_here / along).real, 0), 1)
                if abs(aside_m := way_m(place, here)) <= radius_m:
                    yield Foot(start, end, along / abs(along), place, aside_m)


def step_deg(start: complex, end: complex) -> complex:
    """The short way round."""
    step = end - start
    return step - 360 * round(step.real / 360)


def way_m(start: complex, end: complex) -> complex:
    return complex(*offset_m(start.imag, start.real, end.imag, end.real))


def _distinct(edges: Nodes) -> Nodes:
    """Removes loops and duplicate edges, so that two lines along the same street do not look like a fork."""
    edges = edges[edges[:, 0] != edges[:, 1]]
    keys = np.unique(edges.min(axis=1) << 32 | edges.max(axis=1))
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def _spans(places: Places, edges: Nodes) -> Places:
    steps = places[edges[:, 1]] - places[edges[:, 0]]
    spans: Places = steps - 360 * np.round(steps.real / 360)
    return spans


def _tree_of(places: Places, edges: Nodes) -> shapely.STRtree:
    starts = places[edges[:, 0]]
    corners = np.column_stack([starts, starts + _spans(places, edges)])
    return shapely.STRtree(shapely.linestrings(corners.view(float).reshape(-1, 2, 2)))


def _connected(places: Places, edges: Nodes, ends: Nodes) -> Nodes:
    """Joins each line's end to what it touches: to a vertex if one is that near, else by cutting the edge."""
    tips = shapely.points(places[ends].real, places[ends].imag)
    tip, edge = _tree_of(places, edges).query(tips, predicate="dwithin", distance=_TOUCH_DEG)
    foreign = (edges[edge] != ends[tip, None]).all(axis=1)
    same = np.arange(len(places))
    cuts: dict[int, list[int]] = {}

    def root(node: int) -> int:
        while same[node] != node:
            same[node] = same[same[node]]
            node = int(same[node])
        return node

    for end, touched in sorted(zip(ends[tip[foreign]].tolist(), edge[foreign].tolist(), strict=True)):
        vertex = min(edges[touched].tolist(), key=lambda node: abs(places[node] - places[end]))
        if abs(places[vertex] - places[end]) <= 2 * _TOUCH_DEG:
            same[root(end)] = root(vertex)
        else:
            cuts.setdefault(touched, []).append(end)
    pieces: list[tuple[int, int]] = []
    for touched, inner in cuts.items():
        first, last = edges[touched].tolist()
        pieces += pairwise([first, *sorted(inner, key=lambda node: abs(places[node] - places[first])), last])
    while (same[same] != same).any():
        same = same[same]
    whole = np.delete(edges, list(cuts), axis=0)
    connected: Nodes = same[np.concatenate([whole, np.array(pieces, np.intp).reshape(-1, 2)])]
    return connected
