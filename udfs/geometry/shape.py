"""A fence's shape: how deep a point lies in it, and how much room it has for a band."""

from functools import cached_property
from math import inf

import numpy as np
import shapely

from state_schemas.config import Part
from udfs.geometry.area import Area
from udfs.geometry.line import Floats, in_space
from udfs.geometry.reach import Circle, Corridor
from udfs.geometry.rings import merged, polygons_in

Member = Area | Circle | Corridor

_FEW_MEMBERS = 8


class Shape:
    """Nothing is computed until it is asked for, and no answer depends on what was asked before."""

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts

    @cached_property
    def _members(self) -> list[Member]:
        members: list[Member] = []
        regions = []
        for part in self.parts:
            geometry = shapely.from_wkb(part.wkb)
            if part.kind == "area":
                regions.append(geometry)
            elif part.kind == "circle":
                members.append(Circle(geometry.y, geometry.x, part.reach_m))
            else:
                members.append(Corridor(shapely.get_coordinates(geometry), part.reach_m))
        if len(regions) > 1:
            regions = [merged([polygon for region in regions for polygon in polygons_in(region)])]
        return members + [Area(region) for region in regions]

    @cached_property
    def _balls(self) -> Floats:
        return np.array([(0, 0, 0, inf) if isinstance(one, Area) else one.ball() for one in self._members]).T

    def _deepest(self, lat: float, lon: float) -> tuple[float, int]:
        members = self._members
        if len(members) <= _FEW_MEMBERS:
            return max([(one.depth(lat, lon), at) for at, one in enumerate(members)], default=(-inf, 0))
        away = self._balls[:3] - np.array(in_space(lat, lon)).reshape(3, 1)
        at_most = self._balls[3] - np.sqrt(np.add.reduce(away * away))
        best = (-inf, 0)
        while at_most[at := int(at_most.argmax())] > best[0]:
            best = max(best, (members[at].depth(lat, lon), at))
            at_most[at] = -inf
        return best

    def depth(self, lat: float, lon: float) -> float:
        """Signed metres from the line, positive inside; -inf for a shape with no parts.

        It changes by no more than the point moves over the ground. It falls short of the true distance
        far from the line (by 1 m at 100 km), and inside where a circle or corridor overlaps another part.
        """
        members = self._members
        return members[0].depth(lat, lon) if len(members) == 1 else self._deepest(lat, lon)[0]

    @cached_property
    def inradius_m(self) -> float:
        """Of the largest piece."""
        return max((member.inradius_m for member in self._members), default=0.0)

    def room(self, lat: float, lon: float, band_m: float) -> float:
        """The inradius that caps the band here: the nearest piece's, or in a neck the local half-width."""
        members = self._members
        if not members:
            return 0.0
        return members[0 if len(members) == 1 else self._deepest(lat, lon)[1]].room(lat, lon, band_m)

    def is_narrow(self, band_m: float) -> bool:
        """Whether eroding some piece by the band leaves nothing, or several pieces."""
        return any(member.is_narrow(band_m) for member in self._members)
