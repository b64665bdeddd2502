"""Circles and corridors: all that lies within some distance of a point or a path."""

from math import asin

import numpy as np

from udfs.geometry.earth import GEOD
from udfs.geometry.line import MAX_SAG_M, Floats, Line, all_in_space, chords_of, edges_of, in_space

_FLATTEST_DIAMETER_M = 2 * 6_399_594
"""Of the ellipsoid's curvature, at the poles. An arc on it is never longer than the way over the ground."""

Ball = tuple[float, float, float, float]
"""x, y, z and a radius. No point's depth exceeds its depth in this ball."""


class Reach:
    def __init__(self, reach_m: float) -> None:
        self.inradius_m = reach_m

    def room(self, lat: float, lon: float, band_m: float) -> float:
        return self.inradius_m

    def is_narrow(self, band_m: float) -> bool:
        return self.inradius_m <= band_m


class Circle(Reach):
    def __init__(self, lat: float, lon: float, radius_m: float) -> None:
        super().__init__(radius_m)
        self._lat, self._lon = lat, lon

    def depth(self, lat: float, lon: float) -> float:
        return self.inradius_m - float(GEOD.inv(self._lon, self._lat, lon, lat)[2])

    def ball(self) -> Ball:
        return *in_space(self._lat, self._lon), self.inradius_m


class Corridor(Reach):
    def __init__(self, path: Floats, half_width_m: float) -> None:
        super().__init__(half_width_m)
        self._edges = edges_of(path)
        self._line = Line(self._edges)

    def depth(self, lat: float, lon: float) -> float:
        chord_m = self._line.nearest(lat, lon)[0]
        return self.inradius_m - _FLATTEST_DIAMETER_M * asin(chord_m / _FLATTEST_DIAMETER_M)

    def ball(self) -> Ball:
        points = all_in_space(chords_of(self._edges).reshape(-1, 2))
        centre = points.mean(axis=1)
        x, y, z = centre.tolist()
        return x, y, z, float(np.linalg.norm(points.T - centre, axis=1).max()) + self.inradius_m + MAX_SAG_M
