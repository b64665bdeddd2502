"""Fences in JSON: GeoJSON, or the list that Traccar's /api/geofences gives."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shapely

from job.errors import UserError
from steadfence.readers.fence_formats.entries import ReadFeature, content_of, feature_of
from steadfence.readers.fence_formats.projection import geometry_of
from steadfence.readers.fence_formats.wkt import NAME_TRACCAR, named_traccar, traccar_feature
from udfs.admission.nesting import MAX_NESTING, too_deep
from udfs.fences.errors import FenceError

_EPSG = re.compile(r"EPSG\b.{0,20}?[:/](\d{4,6})$", re.I).search


def read_json(path: Path) -> Iterator[ReadFeature]:
    return features_in(path, _document(path))


def features_in(path: Path, document: Any) -> Iterator[ReadFeature]:
    crs = _crs_of(document)
    for feature in _features(path, document):
        try:
            yield ReadFeature(_converted(path, feature, crs))
        except FenceError as error:
            yield ReadFeature(feature, fault=str(error))


def _converted(path: Path, feature: Any, crs: str | None) -> Any:
    match feature:
        case {"geometry": dict(geometry)} if crs:
            shape = shapely.from_geojson(json.dumps(geometry), on_invalid="ignore")
            if shape is None:
                raise FenceError("Its geometry is not valid GeoJSON. Check its type, brackets and rings.")
            return feature | {"geometry": geometry_of(shape, crs)}
        case {"area": str(area), **fields} if "geometry" not in fields:
            if not named_traccar(path):
                raise FenceError(f"It has an area in place of a geometry. {NAME_TRACCAR}")
            return traccar_feature(area, {str(key): value for key, value in fields.items()})
    return feature


def _document(path: Path) -> Any:
    content = content_of(path)
    try:
        document = json.loads(content)
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save the fences as GeoJSON, in UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{path} is not valid JSON: {error}. Mend it or, if it is in another format, "
            "end its name with .csv, .kml, .kmz, .shp, .zip or .gpkg."
        ) from None
    if too_deep(content, document):
        raise UserError(f"{path} is nested more than {MAX_NESTING} deep. Flatten its properties.")
    return document


def _features(path: Path, document: Any) -> list[Any]:
    match document:
        case {"features": list(features)} | list(features):
            return features
        case {"geometry": _} | {"type": "Feature"} | {"area": str()}:
            return [document]
        case {"coordinates": _} | {"geometries": _}:
            return [feature_of(document, {})]
    raise UserError(f"{path} is JSON but not GeoJSON. Give a FeatureCollection, a Feature or a geometry.")


def _crs_of(document: Any) -> str | None:
    """RFC 7946 dropped this member, but GDAL and QGIS still write it for a projected layer."""
    match document:
        case {"crs": {"properties": {"name": str(name)}}} if (code := _EPSG(name)) and code[1] != "4326":
            return f"EPSG:{code[1]}"
    return None
