"""All the polygons of a fence, as one."""

from math import pi

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from udfs.geometry.earth import EQUATOR_RADIUS_M
from udfs.geometry.line import Line
from udfs.geometry.outline import outlines_of
from udfs.geometry.reach import Member
from udfs.geometry.rings import polygons_in
from udfs.geometry.width import Width

_FARTHEST_M = pi * EQUATOR_RADIUS_M
"""The depth everywhere in a fence that covers the globe, and so has no line."""
_intersects = shapely.lib.intersects_xy_scalar
"""The scalar form is called directly, because `shapely.intersects_xy` costs more than the rest of `depth` together."""


class Area(Member):
    def __init__(self, region: BaseGeometry) -> None:
        shapely.prepare(region)
        self._region = region
        outlines = outlines_of(polygons_in(region))
        self._line = Line(np.vstack([edges for _, edges in outlines]))
        self._widths = [Width(polygons, edges, self.depth) for polygons, edges in outlines]
        self._edges_until = np.cumsum([len(edges) for _, edges in outlines])

    def depth(self, lat: float, lon: float) -> float:
        # Without the sag, depth would jump where the side changes, between an edge and its chord.
        gap_m = min(max(self._line.nearest(lat, lon)[0] - self._line.sag_m, 0.0), _FARTHEST_M)
        return gap_m if _intersects(self._region, lon, lat) else -gap_m

    @property
    def inradius_m(self) -> float:
        return float(max([width.inradius_m for width in self._widths]))

    def room(self, lat: float, lon: float, band_m: float) -> float:
        piece = 0
        if len(self._widths) > 1:
            piece = int(self._edges_until.searchsorted(self._line.nearest(lat, lon)[1], side="right"))
        return self._widths[piece].room(lat, lon, band_m)

    def is_narrow(self, band_m: float) -> bool:
        return any(width.is_narrow(band_m) for width in self._widths)
