"""Decides whether a device went right across a fence that is too thin for any fix to be clearly inside it."""

from state_schemas.crossing import Touch
from state_schemas.fixes import Fix
from udfs.geometry.earth import moved, offset_m
from udfs.geometry.shape import Shape

_MOST_SAMPLES = 100


def went_across(shape: Shape, touch: Touch, clear: Fix, error_m: float) -> bool:
    """Whether the path from before the touch to `clear` meets the fence, even if shifted `error_m` to either side."""
    lat, lon = touch.entering.lat, touch.entering.lon
    start, end = (complex(*offset_m(lat, lon, *place)) for place in (touch.came_from, (clear.lat, clear.lon)))
    if start == end or not _meets(shape, lat, lon, start, end):
        return False
    ahead = (end - start) / abs(end - start)
    reach = ahead * (3 * error_m + 2 * shape.room(lat, lon, error_m))
    return all(
        _meets(shape, lat, lon, aside - reach, aside + reach)
        for aside in (ahead * 1j * error_m, ahead * -1j * error_m)
    )


def _meets(shape: Shape, lat: float, lon: float, start: complex, end: complex) -> bool:
    """`start` and `end` are metres east and north of the position."""
    along_m, length_m = 0.0, abs(end - start)
    for _ in range(_MOST_SAMPLES):
        place = start + (end - start) * along_m / length_m
        clear_m = -shape.depth(*moved(lat, lon, place.real, place.imag))
        if clear_m < 0.01:
            return True
        if (along_m := along_m + clear_m) > length_m:
            break
    return False
