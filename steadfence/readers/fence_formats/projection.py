"""From a shape in any coordinate system to a GeoJSON geometry."""

import json
import re
from functools import lru_cache
from typing import Any

import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError
from pyproj.network import set_network_enabled  # type: ignore[attr-defined]
from shapely.errors import ShapelyError

from udfs.fences.drawing import MAX_VERTICES
from udfs.fences.errors import FenceError, quoted

_WGS84_RADIUS_M = 6_378_137
_STEP_M = 1000
"""A straight kilometre on a map grid is within centimetres of straight in longitude and latitude."""
_NAMES_A_FILE = re.compile(
    r"\+?(init|grids|file)\s*=\s*[^\s+=]*[/\\]|(parameterfile|proj4_grids)\"?\s*[(\[,][^][]*[/\\]", re.I
)


def names_a_file(definition: str) -> bool:
    """A coordinate system may point to a grid or a definition by its path or address, which PROJ would open."""
    return len(definition) > 20_000 or bool(_NAMES_A_FILE.search(definition))


def geometry_of(shape: Any, crs: str | None = None) -> Any:
    """With no `crs`, the shape is in longitude and latitude already. Raises FenceError."""
    if shape is None:
        return None
    if shapely.get_num_coordinates(shape) > MAX_VERTICES:
        raise FenceError(f"It has more than {MAX_VERTICES:,} vertices. Simplify it.")
    try:
        shape = shapely.force_2d(shape)
        if crs:
            shape = _in_wgs84(shape, crs)
        return json.loads(shapely.to_geojson(shape))
    except (ShapelyError, ValueError) as error:
        raise FenceError(f"Its shape cannot be read ({error}). Redraw it with straight edges.") from None
    except ProjError:
        raise FenceError(
            f"It cannot be converted from the coordinate system {quoted(crs)}. "
            "Check that system, or export the file in WGS84 (EPSG:4326)."
        ) from None


def _in_wgs84(shape: Any, crs: str) -> Any:
    transformer, step = way_from(crs)
    if step and shape.length > step:
        shape = _with_short_edges(shape, max(step, shape.length * 10 / MAX_VERTICES))
    return shapely.transform(
        shape, lambda x, y: transformer.transform(list(x), list(y), errcheck=True), interleaved=False
    )


def _with_short_edges(shape: Any, step: float) -> Any:
    """Ring by ring, since GEOS would otherwise repair an invalid polygon by dropping a lobe of it."""
    if hasattr(shape, "geoms"):
        return type(shape)([_with_short_edges(part, step) for part in shape.geoms if not part.is_empty])
    if shape.geom_type == "Polygon":
        shell, *holes = (_with_short_edges(ring, step) for ring in shapely.get_rings(shape))
        return shapely.Polygon(shell, holes)
    return shapely.segmentize(shape, step) if shape.length > step else shape


@lru_cache(32)
def way_from(crs: str) -> tuple[Transformer, float | None]:
    set_network_enabled(False)
    source = CRS(crs)
    earth = source.ellipsoid
    # A "ballpark" conversion ignores the datum. On an older ellipsoid that is wrong by hundreds of metres.
    modern = earth is not None and earth.semi_major_metre in (_WGS84_RADIUS_M, earth.semi_minor_metre)
    transformer = Transformer.from_crs(source, "EPSG:4326", always_xy=True, allow_ballpark=modern)
    if not source.is_projected:
        return transformer, None
    return transformer, _STEP_M / source.axis_info[0].unit_conversion_factor
