"""Fences and their bands as rings that the map can draw."""

from collections.abc import Iterator

import numpy as np
import shapely
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from state_schemas.settings import Rules
from udfs.crossing.band import half_width, thresholds
from udfs.fences.versions import Version
from udfs.geometry.earth import GEOD
from udfs.geometry.line import Floats
from udfs.geometry.rings import polygons_in, unwrapped_line

WIDEST_BANDED_DEG = 30
"""A wider area does not lie flat enough on one plane for its band to be drawn true."""

_EDGE_DEG = 0.02
"""Fences' edges are straight in degrees. Cut this short, they are straight on the plane and the map too."""

Rings = list[list[list[list[float]]]]
"""Polygons of rings of latitude and longitude."""


class Plane:
    """Metres east and north of a place, true in distance and direction from it."""

    def __init__(self, around: BaseGeometry) -> None:
        self._lon, self._lat = around.centroid.coords[0]

    def flat(self, geometry: BaseGeometry) -> BaseGeometry:
        return shapely.transform(shapely.segmentize(geometry, _EDGE_DEG), self._to_metres)

    def round(self, geometry: BaseGeometry) -> BaseGeometry:
        return shapely.transform(shapely.segmentize(geometry, 2000), self._to_degrees)

    def _origins(self, points: Floats) -> Floats:
        return np.tile([[self._lon], [self._lat]], len(points))

    def _to_metres(self, points: Floats) -> Floats:
        # As lists, since pyproj takes an array of one point for a scalar, which numpy warns of.
        azimuth, _, away = np.array(GEOD.inv(*self._origins(points).tolist(), *points.T.tolist()))
        return np.column_stack([away * np.sin(np.radians(azimuth)), away * np.cos(np.radians(azimuth))])

    def _to_degrees(self, points: Floats) -> Floats:
        (lons, lats), (east, north) = self._origins(points), points.T
        lon, lat, _ = GEOD.fwd(lons, lats, np.degrees(np.arctan2(east, north)), np.hypot(east, north))
        return np.column_stack([self._lon + (lon - self._lon + 180) % 360 - 180, lat])


def near(geometry: BaseGeometry, middle_lon: float) -> BaseGeometry:
    """On the lap of the globe that the map shows, so that the antimeridian parts nothing."""
    return translate(geometry, 360 * round((middle_lon - geometry.centroid.x) / 360))


def draw(version: Version, rules: Rules, sigma_m: float, middle_lon: float) -> tuple[Rings, Rings]:
    """The fence, and the band between its two thresholds for a fix with this error."""
    half_width_m = half_width(sigma_m, rules)
    fence, band = [], []
    for core, reach_m in _pieces(version, middle_lon):
        west, south, east, north = core.bounds
        if not reach_m and max(east - west, north - south) > WIDEST_BANDED_DEG:
            fence.append(shapely.segmentize(core, 1))
            continue
        plane = Plane(core)
        flat, inside = plane.flat(core), core.representative_point()
        room_m = version.shape.room(inside.y, (inside.x + 180) % 360 - 180, half_width_m)
        enter_m, exit_m = thresholds(half_width_m, room_m, rules)
        arcs = 24 if reach_m else 4
        line, inner, outer = (flat.buffer(reach_m - depth_m, arcs) for depth_m in (0, enter_m, exit_m))
        fence.append(plane.round(line.simplify(0.1)))
        band.append(plane.round((outer - inner).simplify(0.2)))
    return _rings(fence), _rings(band)


def _pieces(version: Version, middle_lon: float) -> Iterator[tuple[BaseGeometry, float]]:
    areas = []
    for part in version.fence.parts:
        geometry = shapely.from_wkb(part.wkb)
        if part.kind == "corridor":
            geometry = shapely.LineString(unwrapped_line(shapely.get_coordinates(geometry)))
        if part.kind == "area":
            areas += [near(polygon, middle_lon) for polygon in polygons_in(geometry)]
        else:
            yield near(geometry, middle_lon), part.reach_m
    yield from ((area, 0) for area in polygons_in(shapely.union_all(shapely.make_valid(areas))))


def _rings(geometries: list[BaseGeometry]) -> Rings:
    return [
        [points_of(ring)[:-1] for ring in shapely.get_rings(polygon)]
        for geometry in geometries
        for polygon in polygons_in(geometry)
    ]


def points_of(line: BaseGeometry) -> list[list[float]]:
    points: list[list[float]] = shapely.get_coordinates(line)[:, ::-1].round(6).tolist()
    return points
