"""Whether two fences have no point in common."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import shapely

from state_schemas.config import Part
from udfs.geometry.earth import LONGEST_DEGREE_M
from udfs.geometry.line import Floats
from udfs.geometry.rings import polygons_in
from udfs.geometry.shape import Shape

_TOUCHING_M = 0.25


@lru_cache(maxsize=4096)
def lie_apart(one: Shape, other: Shape) -> bool:
    """Whether two fences have no point in common. Fences that share an edge do not lie apart."""
    return _keeps_out(one, other) and _keeps_out(other, one)


def _keeps_out(walked: Shape, other: Shape) -> bool:
    """Whether the outline of `walked` stays outside `other`.

    Each step along it is as long as the current distance to `other`, so no contact can be stepped over.
    """
    for part in walked.parts:
        for line in _outlines(part):
            along_m = np.r_[0, np.cumsum(np.hypot(*np.diff(line, axis=0).T))] * LONGEST_DEGREE_M
            at_m = 0.0
            while at_m <= along_m[-1]:
                lon, lat = (float(np.interp(at_m, along_m, axis)) for axis in line.T)
                clear_m = -other.depth(lat, (lon + 180) % 360 - 180) - part.reach_m
                if clear_m < _TOUCHING_M:
                    return False
                at_m += clear_m
    return True


def _outlines(part: Part) -> Iterator[Floats]:
    geometry = shapely.from_wkb(part.wkb)
    if part.kind == "area":
        yield from map(shapely.get_coordinates, shapely.get_rings(polygons_in(geometry)))
    else:
        yield np.unwrap(shapely.get_coordinates(geometry), period=360, axis=0)
