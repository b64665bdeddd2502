"""Fences in Esri's JSON, which ArcGIS services give."""

from typing import Any

import shapely
from shapely.errors import ShapelyError

from steadfence.readers.fence_formats.entries import feature_of
from steadfence.readers.fence_formats.projection import geometry_of, names_a_file
from udfs.fences.errors import FenceError


def esri_feature(geometry: dict[str, Any], attributes: Any, reference: Any) -> dict[str, Any]:
    """`reference` is the file's `spatialReference`."""
    try:
        if "rings" in geometry:
            shape = _area(geometry["rings"])
        elif "paths" in geometry:
            shape = shapely.MultiLineString([[point[:2] for point in path] for path in geometry["paths"]])
        else:
            shape = shapely.Point(geometry["x"], geometry["y"])
    except (ShapelyError, ValueError, TypeError, LookupError, OverflowError):
        raise FenceError(
            "Its geometry is not valid Esri JSON. Export it again, with straight edges."
        ) from None
    crs = _crs_of(geometry.get("spatialReference") or reference)
    return feature_of(geometry_of(shape, crs), attributes if isinstance(attributes, dict) else {})


def _area(rings: list[Any]) -> Any:
    """A ring that runs anticlockwise is a hole in the smallest clockwise ring around it, if there is one."""
    areas = [shapely.Polygon([point[:2] for point in ring]) for ring in rings]
    shells = [area for area in areas if not area.exterior.is_ccw]
    tree = shapely.STRtree(shells)
    holes: dict[int, list[Any]] = {}
    for area in (area for area in areas if area.exterior.is_ccw):
        if around := tree.query(area, "covered_by").tolist():
            holes.setdefault(min(around, key=lambda place: shells[place].area), []).append(area.exterior)
        else:
            shells.append(area)
    return shapely.MultiPolygon(
        [shapely.Polygon(shell.exterior, holes.get(n)) for n, shell in enumerate(shells)]
    )


def _crs_of(reference: Any) -> str | None:
    match reference:
        case {"latestWkid": int(code)} | {"wkid": int(code)}:
            return None if code == 4326 else f"{'EPSG' if code < 32768 else 'ESRI'}:{code}"
        case {"wkt": str(definition)}:
            if names_a_file(definition):
                raise FenceError("Its coordinate system names another file. Export it in WGS84 (EPSG:4326).")
            return definition
    return None
