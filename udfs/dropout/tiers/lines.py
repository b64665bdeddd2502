"""From the coordinates of a user's lines to the bytes of a `Roads` record."""

import msgspec
import numpy as np
import shapely

Line = list[tuple[float, float]]

MAX_VERTICES = 500_000
_DECIMALS = 6
"""A decimetre, which keeps the largest network within one Kafka record."""


class RoadError(Exception):
    """The message names the cause and the remedy."""


class _Vertex(msgspec.Struct, array_like=True, gc=False):
    """Altitude and whatever else follows are ignored."""

    lon: float
    lat: float


def line_of(coordinates: object) -> Line:
    try:
        vertices = msgspec.convert(coordinates, list[_Vertex], strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RoadError(
            f"a line is not a list of [longitude, latitude] ({error}). Check its brackets."
        ) from None
    for at in vertices:
        if not (abs(at.lon) <= 360 and abs(at.lat) <= 90):
            raise RoadError(
                f"the position [{at.lon:.10g}, {at.lat:.10g}] is off the globe. "
                "Export the roads in WGS84 (EPSG:4326), with longitude first."
            )
    if len(vertices) < 2:
        raise RoadError("a line has fewer than two positions. Add one, or delete the line.")
    return [(round(at.lon, _DECIMALS), round(at.lat, _DECIMALS)) for at in vertices]


def check_size(vertices: int) -> None:
    if vertices > MAX_VERTICES:
        raise RoadError(
            f"the roads have more than {MAX_VERTICES:,} vertices. Keep only those near your fences."
        )


def wkb_of(lines: list[Line]) -> bytes:
    """No lines give no bytes, which takes the roads away."""
    if not lines:
        return b""
    owners = np.repeat(np.arange(len(lines)), [len(line) for line in lines])
    parts = shapely.linestrings([vertex for line in lines for vertex in line], indices=owners)
    return bytes(shapely.to_wkb(shapely.multilinestrings(parts), byte_order=1))
