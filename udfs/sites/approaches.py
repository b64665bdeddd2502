"""How long the fleet has taken to reach a fence from a spot."""

from math import cos, radians

from state_schemas.sites import Approach
from udfs.geometry.earth import hypot, offset_m

_NEAR_M = 150.0
_HEADING_M = 100.0
"""A device that has come less far than this has no direction to match."""
_MOST_USED = 8
_METRES_A_DEGREE = 111_200.0


def times_from(
    place: tuple[float, float], came_from: tuple[float, float], approaches: list[Approach]
) -> list[int]:
    """The milliseconds that were left as each of the latest approaches passed that spot, going the same way."""
    ahead = offset_m(came_from[0], came_from[1], place[0], place[1])
    ahead = ahead if hypot(ahead[0], ahead[1]) > _HEADING_M else (0.0, 0.0)
    found: list[int] = []
    for approach in reversed(approaches):
        if len(found) < _MOST_USED and (left_ms := _left_ms(place, ahead, approach.way)) >= 0:
            found.append(left_ms)
    return found


def _left_ms(
    place: tuple[float, float], ahead: tuple[float, float], way: list[tuple[int, float, float]]
) -> int:
    """The time that was left at the route's nearest point to `place`, or -1 if the route never came near."""
    east_scale, nearest_m, found = _METRES_A_DEGREE * cos(radians(place[0])), 1e9, -1
    before_ms, before_x, before_y = -1, 0.0, 0.0
    for left_ms, lat, lon in way:
        x, y = ((lon - place[1] + 180) % 360 - 180) * east_scale, (lat - place[0]) * _METRES_A_DEGREE
        dx, dy = x - before_x, y - before_y
        if before_ms >= 0 and dx * ahead[0] + dy * ahead[1] >= 0:
            share = min(max(-(before_x * dx + before_y * dy) / max(dx * dx + dy * dy, 1.0), 0.0), 1.0)
            off_m = hypot(before_x + share * dx, before_y + share * dy)
            # The road between two points that are far apart is not straight.
            if off_m < nearest_m and off_m < _NEAR_M + hypot(dx, dy) / 10:
                nearest_m, found = off_m, round(before_ms + share * (left_ms - before_ms))
        before_ms, before_x, before_y = left_ms, x, y
    return found
