"""Steps between two points. Short ones use the ellipsoid's curvature at the midpoint, the rest geodesics."""

from math import atan2, cos, degrees, radians, sin, sqrt

from pyproj import Geod

from state_schemas.config import Box

GEOD = Geod(ellps="WGS84")
EQUATOR_RADIUS_M = 6_378_137.0
ECCENTRICITY_2 = 0.0066943799901413165
SHORTEST_DEGREE_M, LONGEST_DEGREE_M = 110_500, 111_700

RADIAN = 0.017453292519943295
_EAST_M = EQUATOR_RADIUS_M * RADIAN
_NORTH_M = _EAST_M * (1 - ECCENTRICITY_2)
"""The shortest degree of latitude, at the equator."""
_SHORT_DEG = 0.2


def hypot(x: float, y: float) -> float:
    """`math.hypot` guards against overflow, which no distance needs, and compiled code cannot call it directly."""
    return sqrt(x * x + y * y)


def distance_m(lat1: float, lon1: float, lat2: float, lon2: float) -> float:
    up, across = lat2 - lat1, lon2 - lon1
    if -_SHORT_DEG < up < _SHORT_DEG and -_SHORT_DEG < across < _SHORT_DEG:
        middle = (lat1 + 0.5 * up) * RADIAN
        sine = sin(middle)
        w = 1.0 - ECCENTRICITY_2 * sine * sine
        return hypot(across * _EAST_M * cos(middle), up * _NORTH_M / w) / sqrt(w)
    return float(GEOD.inv(lon1, lat1, lon2, lat2)[2])


def offset_m(lat1: float, lon1: float, lat2: float, lon2: float) -> tuple[float, float]:
    """How far east and north the second point lies, by the compass at the first."""
    up, across = lat2 - lat1, lon2 - lon1
    if -_SHORT_DEG < up < _SHORT_DEG and -_SHORT_DEG < across < _SHORT_DEG:
        middle = (lat1 + 0.5 * up) * RADIAN
        sine = sin(middle)
        w = 1.0 - ECCENTRICITY_2 * sine * sine
        root = sqrt(w)
        east, north = across * _EAST_M * cos(middle) / root, up * _NORTH_M / (w * root)
        turn = 0.5 * RADIAN * across * sine  # meridians converge between the start and the midpoint
        return east - turn * north, north + turn * east
    azimuth, _, length = GEOD.inv(lon1, lat1, lon2, lat2)
    return length * sin(radians(azimuth)), length * cos(radians(azimuth))


def moved(lat: float, lon: float, east_m: float, north_m: float) -> tuple[float, float]:
    """The inverse of `offset_m`."""
    if -80.0 < lat < 80.0 and -179.0 < lon < 179.0 and hypot(east_m, north_m) < 10_000.0:
        middle = (lat + 0.5 * north_m / _EAST_M) * RADIAN
        sine = sin(middle)
        w = 1.0 - ECCENTRICITY_2 * sine * sine
        root = sqrt(w)
        per_m = root / (_EAST_M * cos(middle))
        turn = 0.5 * RADIAN * east_m * per_m * sine
        return lat + (north_m - turn * east_m) * w * root / _NORTH_M, lon + (east_m + turn * north_m) * per_m
    lon, lat, _ = GEOD.fwd(lon, lat, degrees(atan2(east_m, north_m)), hypot(east_m, north_m))
    return lat, lon


def between(lat1: float, lon1: float, lat2: float, lon2: float, fraction: float) -> tuple[float, float]:
    """The point at this fraction of the shortest way from the first point to the second."""
    up, across = lat2 - lat1, lon2 - lon1
    if -_SHORT_DEG < up < _SHORT_DEG and -_SHORT_DEG < across < _SHORT_DEG and 0.0 <= fraction <= 1.0:
        return lat1 + fraction * up, lon1 + fraction * across
    azimuth, _, length = GEOD.inv(lon1, lat1, lon2, lat2)
    lon, lat, _ = GEOD.fwd(lon1, lat1, azimuth, fraction * length)
    return lat, lon


def least_distance_m(lat: float, lon: float, boxes: list[Box]) -> float:
    """A lower bound on the distance to the boxes, capped at one kilometre."""
    if not -80.0 < lat < 80.0 or not -179.9 < lon < 179.9:
        return 0.0
    east_m, least_m = _EAST_M * cos((abs(lat) + 0.01) * RADIAN), 1000.0
    for west, south, east, north in boxes:
        across = west - lon if lon < west else lon - east if lon > east else 0.0
        up = south - lat if lat < south else lat - north if lat > north else 0.0
        if (away_m := hypot(across * east_m, up * _NORTH_M)) < least_m:
            least_m = away_m
    return least_m


def boxes_around(lat: float, lon: float, radius_m: float) -> list[Box]:
    """Boxes that together cover every point within the radius."""
    return boxes_over(lon, lat, lon, lat, radius_m)


def boxes_over(west: float, south: float, east: float, north: float, margin_m: float) -> list[Box]:
    """Boxes that cover these bounds and a margin. The bounds may run past ±180."""
    up = margin_m / _NORTH_M
    south, north = south - up, north + up
    if south <= -90.0 or north >= 90.0:
        return [(-180.0, max(south, -90.0), 180.0, min(north, 90.0))]
    across = margin_m / (_EAST_M * cos((north if north > -south else south) * RADIAN))
    west, east = west - across, east + across
    if west > -180.0 and east < 180.0:
        return [(west, south, east, north)]
    if east - west >= 360.0:
        return [(-180.0, south, 180.0, north)]
    shift = 360.0 * ((180.0 - west) // 360.0)
    west, east = west + shift, east + shift
    if east < 180.0:
        return [(west, south, east, north)]
    return [(west, south, 180.0, north), (-180.0, south, east - 360.0, north)]
