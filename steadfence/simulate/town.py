"""A square street grid, with each fence astride the middle of one block of one street."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from pyproj import Proj

from steadfence.simulate.scenario import Flags, Floats, Ints, Points, Scenario

BLOCK_M = 200.0
NO_FENCE = -1
DWELL_S = 60

# Under half a block, so a fence meets no street but its own.
_REACH_M = (45.0, 85.0)
_OUTLINES = (
    np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j, -1 - 1j]),
    np.array([-1 - 1j, 1 - 1j, 1 + 0.5j, 0.5j, 1j, -1 + 1j, -1 - 1j]),  # an L
)

Feature = dict[str, Any]


class Town:
    """Junctions are whole-numbered points from 0 to `blocks`; places are metres from the junction at 0.

    The town grows with the number of fences, so a vehicle meets one every fourth block or so at any size.
    """

    def __init__(self, scenario: Scenario) -> None:
        rng, count = scenario.rng("town"), scenario.fences
        self.blocks = max(2, math.ceil(math.sqrt(2 * count)))
        self.fence_ids = [f"site-{number:0{len(str(count))}}" for number in range(1, count + 1)]
        self._regions = scenario.regions
        self._middle = self.blocks * BLOCK_M / 2 * (1 + 1j)
        self._projection = Proj(proj="tmerc", lat_0=scenario.lat, lon_0=scenario.lon, ellps="WGS84")

        # Counted in half blocks, the middle of a block has exactly one odd coordinate.
        side = 2 * self.blocks + 1
        east, north = np.divmod(2 * rng.choice(side * side // 2, count, replace=False) + 1, side)
        self._fence_at = np.full((side, side), NO_FENCE)
        self._fence_at[east, north] = np.arange(count)
        self.street: Points = np.where(east % 2, 1 + 0j, 1j)
        """The direction of the street through each fence."""
        self.junction: Points = (east + 1j * north - self.street) / 2
        """Where that block of the street starts."""

        self._is_circle = np.arange(count) % 2 == 0
        self._reach_m = rng.uniform(*_REACH_M, count).round()
        self._breadth_m = np.where(self._is_circle, self._reach_m, rng.uniform(*_REACH_M, count))
        aside_m = rng.uniform(-0.15, 0.15, count) * self._breadth_m
        self._centre = (self.junction + self.street / 2) * BLOCK_M + 1j * self.street * aside_m
        self.half_chord_m: Floats = np.sqrt(self._reach_m**2 - self._is_circle * aside_m**2)
        """The street is inside its fence for this far each way from the middle of the block."""

    def holds(self, junctions: Points) -> Flags:
        east, north = junctions.real, junctions.imag
        return (np.minimum(east, north) >= 0) & (np.maximum(east, north) <= self.blocks)

    def fence_on(self, junctions: Points, directions: Points) -> Ints:
        """The fence on the block that leaves each junction in each direction, or NO_FENCE."""
        middles = 2 * junctions + directions
        fences: Ints = self._fence_at[middles.real.astype(int), middles.imag.astype(int)]
        return fences

    def lon_lat(self, places: Points) -> tuple[Floats, Floats]:
        from_middle = places - self._middle
        east, north = from_middle.real, from_middle.imag
        if len(places) == 1:  # pyproj would take an array of one for a scalar, and numpy would warn
            east, north = east.tolist(), north.tolist()
        lon, lat = self._projection(east, north, inverse=True)
        return np.round(lon, 7), np.round(lat, 7)

    def fences(self) -> Iterator[Feature]:
        """GeoJSON features: circles, rectangles and L shapes, every third with a dwell time."""
        for index, fence_id in enumerate(self.fence_ids):
            properties: dict[str, float] = {"dwell_s": DWELL_S} if index % 3 == 0 else {}
            centre, reach_m = self._centre[index], float(self._reach_m[index])
            if self._is_circle[index]:
                yield self._circle(fence_id, centre, properties | {"radius_m": reach_m})
            else:
                outline = _OUTLINES[index // 2 % len(_OUTLINES)]
                stretched = outline.real * reach_m + 1j * outline.imag * self._breadth_m[index]
                ring = self._coordinates(centre + self.street[index] * stretched)
                yield _feature(fence_id, "Polygon", [ring], properties)
        for number in range(1, self._regions + 1):
            radius_m = round(abs(self._middle)) + 1000 * number
            yield self._circle(f"region-{number}", self._middle, {"radius_m": radius_m})

    def roads(self) -> Iterator[Feature]:
        """GeoJSON lines, a street each. Streets that cross share a vertex there."""
        steps = np.arange(self.blocks + 1) * BLOCK_M
        for number, step in enumerate(steps, 1):
            yield _feature(f"street-{number}", "LineString", self._coordinates(steps + 1j * step), {})
            yield _feature(f"avenue-{number}", "LineString", self._coordinates(step + 1j * steps), {})

    def _circle(self, fence_id: str, centre: complex, properties: dict[str, float]) -> Feature:
        return _feature(fence_id, "Point", self._coordinates(np.array([centre]))[0], properties)

    def _coordinates(self, places: Points) -> Any:
        return np.column_stack(self.lon_lat(places)).tolist()


def _feature(feature_id: str, kind: str, coordinates: Any, properties: dict[str, float]) -> Feature:
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "id": feature_id, "properties": properties, "geometry": geometry}
