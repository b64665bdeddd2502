"""Circles and corridors: all that lies within some distance of a point or a path."""

from math import asin, inf, sqrt

import numpy as np

from udfs.geometry.earth import GEOD
from udfs.geometry.line import MAX_SAG_M, Floats, Line, all_in_space, chords_of, edges_of, in_space

_FLATTEST_DIAMETER_M = 2 * 6_399_594
"""The diameter of the ellipsoid's curvature at the poles, where it is flattest. An arc of this diameter is never longer
than the true distance over the ground."""
_SHORT_CHORD_M, _ARC_PER_M2 = 5000, 1 / (24 * 6_371_000.0**2)
"""Up to this length, a chord and the first term of its arc give the geodesic to about a micrometre."""

Ball = tuple[float, float, float, float]
"""x, y, z and a radius. No point's depth exceeds its depth in this ball."""


class Member:
    """One piece of a shape. `Shape` says what each of these methods gives."""

    def depth(self, lat: float, lon: float) -> float:
        raise NotImplementedError

    @property
    def inradius_m(self) -> float:
        raise NotImplementedError

    def room(self, lat: float, lon: float, band_m: float) -> float:
        return self.inradius_m

    def is_narrow(self, band_m: float) -> bool:
        return self.inradius_m <= band_m

    def ball(self) -> Ball:
        return 0.0, 0.0, 0.0, inf


class Circle(Member):
    def __init__(self, lat: float, lon: float, radius_m: float) -> None:
        self._lat, self._lon, self._radius_m, self._centre = lat, lon, radius_m, in_space(lat, lon)

    @property
    def inradius_m(self) -> float:
        return self._radius_m

    def depth(self, lat: float, lon: float) -> float:
        x, y, z = in_space(lat, lon)
        x, y, z = x - self._centre[0], y - self._centre[1], z - self._centre[2]
        chord_m = sqrt(x * x + y * y + z * z)
        depth_m = self._radius_m - chord_m * (1 + chord_m * chord_m * _ARC_PER_M2)
        # Only the geodesic can say on which side a point lies that is on the line to within that error.
        if chord_m > _SHORT_CHORD_M or abs(depth_m) < 1e-5:
            return self._radius_m - float(GEOD.inv(self._lon, self._lat, lon, lat)[2])
        return depth_m

    def ball(self) -> Ball:
        return self._centre[0], self._centre[1], self._centre[2], self._radius_m


class Corridor(Member):
    def __init__(self, path: Floats, half_width_m: float) -> None:
        self._half_width_m, self._edges = half_width_m, edges_of(path)
        self._line = Line(self._edges)

    @property
    def inradius_m(self) -> float:
        return self._half_width_m

    def depth(self, lat: float, lon: float) -> float:
        chord_m = self._line.nearest(lat, lon)[0]
        return self.inradius_m - _FLATTEST_DIAMETER_M * asin(chord_m / _FLATTEST_DIAMETER_M)

    def ball(self) -> Ball:
        points = all_in_space(chords_of(self._edges).reshape(-1, 2))
        centre = points.mean(axis=1)
        x, y, z = centre.tolist()
        return x, y, z, float(np.linalg.norm(points.T - centre, axis=1).max()) + self.inradius_m + MAX_SAG_M
