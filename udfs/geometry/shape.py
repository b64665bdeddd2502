"""A fence's shape: how deep a point lies in it, and how much room it has for a band."""

from math import inf, sqrt

import shapely

from state_schemas.config import Part
from udfs.geometry.area import Area
from udfs.geometry.line import in_space
from udfs.geometry.reach import Ball, Circle, Corridor, Member
from udfs.geometry.rings import merged, polygons_in


class Shape:
    """Nothing is computed until it is asked for, and no answer depends on what was asked before."""

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts
        self._built: list[Member] | None = None
        self._balls: list[Ball] = []
        self._inradius_m: float | None = None

    @property
    def _members(self) -> list[Member]:
        if self._built is None:
            self._built = self._build()
            self._balls = [member.ball() for member in self._built] if len(self._built) > 1 else []
        return self._built

    def _build(self) -> list[Member]:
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
        return [*members, *(Area(region) for region in regions)]

    def _deepest(self, lat: float, lon: float) -> tuple[float, int]:
        """It measures the member that may be deepest, and then only those that could still be deeper."""
        members, (x, y, z) = self._members, in_space(lat, lon)
        at_most = [
            radius_m + 1e-6 - sqrt((x - a) * (x - a) + (y - b) * (y - b) + (z - c) * (z - c))
            for a, b, c, radius_m in self._balls
        ]
        if not at_most:
            return -inf, 0
        found = at_most.index(max(at_most))
        best_m = members[first := found].depth(lat, lon)
        for place, most_m in enumerate(at_most):
            if most_m >= best_m and place != first:
                depth_m = members[place].depth(lat, lon)
                if depth_m > best_m or (depth_m == best_m and place > found):
                    best_m, found = depth_m, place
        return best_m, found

    def depth(self, lat: float, lon: float) -> float:
        """Signed metres from the line, positive inside; -inf for a shape with no parts.

        It changes by no more than the point moves over the ground. It falls short of the true distance
        far from the line (by 1 m at 100 km), and inside where a circle or corridor overlaps another part.
        """
        members = self._members
        return members[0].depth(lat, lon) if len(members) == 1 else self._deepest(lat, lon)[0]

    @property
    def inradius_m(self) -> float:
        """The largest inradius of any piece."""
        if self._inradius_m is None:
            self._inradius_m = max([member.inradius_m for member in self._members], default=0.0)
        return self._inradius_m

    def room(self, lat: float, lon: float, band_m: float) -> float:
        """The inradius that caps the band here: the nearest piece's, or in a neck the local half-width."""
        members = self._members
        if not members:
            return 0.0
        return members[0 if len(members) == 1 else self._deepest(lat, lon)[1]].room(lat, lon, band_m)

    def is_narrow(self, band_m: float) -> bool:
        """Whether eroding some piece by the band leaves nothing, or several pieces."""
        return any(member.is_narrow(band_m) for member in self._members)
