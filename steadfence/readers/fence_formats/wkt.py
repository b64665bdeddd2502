"""Shapes as text: WKT, which has longitude first, and Traccar's areas, which have latitude first."""

import json
import re
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import shapely
from shapely.errors import ShapelyError

from steadfence.readers.fence_formats.entries import feature_of
from steadfence.readers.fence_formats.projection import geometry_of
from udfs.fences.errors import FenceError, quoted
from udfs.fences.properties import MAX_NESTING, number_of

NAME_TRACCAR = (
    "If it is Traccar's, which has latitude first, put traccar in the file's name "
    "and keep the shapes under the name area."
)

_CIRCLE = re.compile(r"CIRCLE\s*\(([^,()]+),([^,()]+)\)", re.I).fullmatch
_CURVED = re.compile("CURVE|CIRCULAR|SURFACE", re.I).search
_SRID = re.compile(r"SRID=(\d{1,6});", re.I).match
_TRACCAR_REACH_M = 25
"""The default of its geofence.polylineDistance, which is measured to each side."""


def named_traccar(path: Path) -> bool:
    return "traccar" in path.name.lower()


def wkt_feature(text: str, properties: dict[str, Any]) -> dict[str, Any]:
    if _CIRCLE(text):
        raise FenceError(f"WKT has no CIRCLE. {NAME_TRACCAR}")
    srid = _SRID(text)
    shape = _shape(text[srid.end() :] if srid else text)
    return feature_of(geometry_of(shape, srid and f"EPSG:{srid[1]}"), properties)


def traccar_feature(area: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Its attributes become properties, so that they may hold settings."""
    properties = dict(fields)
    attributes = properties.get("attributes")
    with suppress(ValueError, RecursionError):
        attributes = json.loads(attributes) if isinstance(attributes, str) else attributes
    if isinstance(attributes, dict):
        del properties["attributes"]
        properties = attributes | properties
    if circle := _CIRCLE(area.strip()):
        area, properties["radius_m"] = f"POINT ({circle[1]})", number_of(circle[2])
    shape = _shape(area)
    if shape.geom_type == "LineString":
        reach_m = number_of(properties.get("polylineDistance"))
        given = isinstance(reach_m, int | float) and reach_m > 0
        properties.setdefault("width_m", 2 * (reach_m if given else _TRACCAR_REACH_M))
    return feature_of(geometry_of(shapely.transform(shape, lambda points: points[:, ::-1])), properties)


def _shape(text: str) -> Any:
    depths = accumulate(1 if bracket == "(" else -1 for bracket in re.findall("[()]", text))
    if max(depths, default=0) > MAX_NESTING:  # GEOS would recurse until the stack ends
        raise FenceError(f"Its shape is nested more than {MAX_NESTING} deep. Make it a flat list.")
    try:
        shape = None if _CURVED(text) else shapely.from_wkt(text, on_invalid="fix")
    except (ShapelyError, NotImplementedError, ValueError):
        shape = None
    if shape is None:
        raise FenceError(
            f"Its shape is {quoted(text)}, which is not WKT with straight edges and decimal points. "
            "Write it like POLYGON ((0 0, 1 0, 1 1, 0 0))."
        )
    return shape
