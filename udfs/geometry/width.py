"""How wide one connected piece of an area is: at its widest, and in its necks."""

from collections.abc import Callable
from functools import cached_property
from math import atan2, ceil, degrees, hypot, log2

import numpy as np
import shapely
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from udfs.geometry.earth import GEOD, moved, offset_m
from udfs.geometry.line import Floats, all_in_space, chords_of
from udfs.geometry.rings import polygons_in

_RUNGS_PER_DOUBLING = 3
_SMALLEST_BAND_M = 0.25
_NECK_BANDS = 2.5
"""A square corner lies 1.4 bands from the eroded shape, so it is not taken for a neck."""
_FLAT_WITHIN_M = 9_000_000
_REMEMBERED_NECKS = 4096


def _rung_m(band_m: float) -> float:
    """The band, rounded up to a fixed ladder, so that fixes of like accuracy share one erosion."""
    return float(2 ** (ceil(_RUNGS_PER_DOUBLING * log2(max(band_m, _SMALLEST_BAND_M))) / _RUNGS_PER_DOUBLING))


def _widest(flat: BaseGeometry) -> tuple[float, float, float]:
    """The centre and radius of the largest circle inside."""
    # Area over perimeter is of the order of the inradius; the floor bounds the work on a long sliver.
    tolerance = max(flat.area / flat.length / 50, flat.length / 200_000)
    radius = shapely.maximum_inscribed_circle(flat, tolerance)
    east, north = radius.coords[0]
    return east, north, radius.length


class Width:
    def __init__(
        self, polygons: list[Polygon], edges: Floats, depth: Callable[[float, float], float]
    ) -> None:
        self._polygons, self._edges, self._depth = polygons, edges, depth
        self._cores: dict[float, BaseGeometry | None] = {}
        self._necks: dict[tuple[float, int, int], float] = {}

    @cached_property
    def _centre(self) -> tuple[float, float]:
        corners = all_in_space(self._edges[:, :2])
        x, y, z = (corners.min(axis=1) + corners.max(axis=1)) / 2
        lat = degrees(atan2(z, hypot(x, y) * (1 - GEOD.es)))
        return lat, degrees(atan2(y, x))

    @cached_property
    def _flat(self) -> BaseGeometry | None:
        """The piece in metres east and north of its centre; None if it is too vast for one flat map."""
        if not len(self._edges):
            return None
        lat, lon = self._centre
        if shapely.intersects_xy(self._polygons, lon - 180 if lon > 0 else lon + 180, -lat).any():
            return None
        lons, lats = chords_of(self._edges).reshape(-1, 2).T
        # A point on the antimeridian or a pole can be written in several ways. Use one, or the rings would not close.
        lons = np.where((lons == -180) | (abs(lats) == 90), 180, lons)
        azimuth, _, length = GEOD.inv(np.full_like(lons, lon), np.full_like(lats, lat), lons, lats)
        if length.max() > _FLAT_WITHIN_M:
            return None
        ends = np.column_stack([length * np.sin(np.radians(azimuth)), length * np.cos(np.radians(azimuth))])
        runs = shapely.line_merge(shapely.multilinestrings(shapely.linestrings(ends.reshape(-1, 2, 2))))
        flat = shapely.build_area(runs if runs.is_simple else shapely.node(runs))
        return flat if flat.area > 0 else None

    @cached_property
    def inradius_m(self) -> float:
        if self._flat is not None:
            east, north, radius_m = _widest(self._flat)
            # The flat map stretches a country, so measure again on the globe.
            return radius_m if radius_m < 1000 else self._depth(*moved(*self._centre, east, north))
        spots = [shapely.maximum_inscribed_circle(polygon).coords[0] for polygon in self._polygons]
        lons, lats = np.mgrid[-180:180:15, -90:91:15].reshape(2, -1)
        inside = shapely.intersects_xy(shapely.MultiPolygon(self._polygons), lons, lats)
        spots += zip(lons[inside].tolist(), lats[inside].tolist(), strict=True)
        return max(0.0, *(self._depth(lat, lon) for lon, lat in spots))

    def _split_cores(self, rung_m: float) -> BaseGeometry | None:
        """What is left after eroding by the rung, if that is several pieces."""
        if rung_m not in self._cores:
            self._cores[rung_m] = None
            if self._flat is not None and rung_m < self.inradius_m:
                cores = self._flat.simplify(rung_m / 20).buffer(-rung_m, quad_segs=4)
                if len(polygons_in(cores)) > 1:
                    shapely.prepare(cores)
                    self._cores[rung_m] = cores
        return self._cores[rung_m]

    def is_narrow(self, band_m: float) -> bool:
        return band_m > 0 and (self.inradius_m <= band_m or self._split_cores(_rung_m(band_m)) is not None)

    def room(self, lat: float, lon: float, band_m: float) -> float:
        rung_m = _rung_m(band_m)
        cores = self._split_cores(rung_m) if band_m > 0 else None
        if cores is None or not 0 < self._depth(lat, lon) < rung_m:
            return self.inradius_m
        east, north = offset_m(*self._centre, lat, lon)
        cell = rung_m, round(2 * east / rung_m), round(2 * north / rung_m)
        if cell not in self._necks:
            if len(self._necks) >= _REMEMBERED_NECKS:
                self._necks.clear()
            self._necks[cell] = self._half_width(cores, *cell)
        return self._necks[cell]

    def _half_width(self, cores: BaseGeometry, rung_m: float, column: int, row: int) -> float:
        """Measured at the cell's centre, so that it is the same whichever fix asked first."""
        spot = shapely.Point(column * rung_m / 2, row * rung_m / 2)
        if shapely.dwithin(cores, spot, _NECK_BANDS * rung_m):
            return self.inradius_m
        nearby = polygons_in(spot.buffer(2 * rung_m, quad_segs=4) & self._flat)
        return _widest(min(nearby, key=spot.distance))[2] if nearby else self.inradius_m
