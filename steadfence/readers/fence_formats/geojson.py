"""Fences in JSON or YAML: GeoJSON, Esri's, Traccar's or a table's rows, alone or wrapped as a feed has them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shapely
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from job.errors import UserError
from steadfence.readers.fence_formats.entries import ReadFeature, content_of, feature_of
from steadfence.readers.fence_formats.esri import esri_feature
from steadfence.readers.fence_formats.projection import geometry_of
from steadfence.readers.fence_formats.wkt import NAME_TRACCAR, named_traccar, traccar_feature
from udfs.admission.nesting import MAX_NESTING, too_deep
from udfs.fences.errors import FenceError

_SHAPE_KEYS = {"geometry", "area", "wkt", "lat", "latitude", "stop_lat", "points", "vertices", "geofence"}
_EPSG = re.compile(r"EPSG\b.{0,20}?[:/](\d{4,6})$", re.I).search


def read_json(path: Path) -> Iterator[ReadFeature]:
    return features_in(path, _document(path))


def read_yaml(path: Path) -> Iterator[ReadFeature]:
    yaml, content = YAML(typ="base"), content_of(path)  # which leaves every value as text, so 007 is not 7
    try:
        depth = 0
        for event in yaml.parse(content):
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            # A few lines of aliases can stand for more than the memory holds.
            if isinstance(event, AliasEvent) or depth > MAX_NESTING:
                raise UserError(
                    f"{path} has an alias, or is nested over {MAX_NESTING} deep. Write each fence out."
                )
        return features_in(path, json.loads(json.dumps(yaml.load(content))))
    except (YAMLError, TypeError) as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split()):.300}. Mend it.") from None


def features_in(path: Path, document: Any) -> Iterator[ReadFeature]:
    layers = {"": document} if _features(document) is not None else dict(_wrapped(document, ""))
    if not layers:
        raise UserError(
            f"{path} is not GeoJSON, and lists no places. Give a FeatureCollection, a Feature or a geometry, "
            "or a list of objects with lat, lon and radius_m."
        )
    for name, content in layers.items():
        crs, layer = _crs_of(content), name if len(layers) > 1 else ""
        reference = content.get("spatialReference") if isinstance(content, dict) else None
        for feature in _features(content) or ():
            try:
                yield ReadFeature(_converted(path, feature, crs, reference), layer=layer)
            except FenceError as error:
                yield ReadFeature(feature, layer=layer, fault=str(error))


def _wrapped(value: Any, name: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each collection of shapes under a wrapper's keys, as GBFS has one at `data.geofencing_zones`."""
    match value:
        case {"features": list()}:
            yield name, value
        case [dict(first), *_] if {key.lower() for key in first} & _SHAPE_KEYS:
            yield name, value
        case {"latitude": _, "longitude": _, "radius": _}:  # Home Assistant's lone zone
            yield name, [value]
        case dict() | list() if depth < MAX_NESTING:
            for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
                yield from _wrapped(inner, f"{name}.{key}" if name else str(key), depth + 1)


def _converted(path: Path, feature: Any, crs: str | None, reference: Any) -> Any:
    match feature:
        case {"properties": {"name": [{"text": str(name)}, *_]} as properties}:  # GBFS 3, in each language
            return _converted(path, feature | {"properties": properties | {"name": name}}, crs, reference)
        case {"geometry": {"rings": _} | {"paths": _} | {"x": _} as geometry} if "type" not in geometry:
            return esri_feature(geometry, feature.get("attributes"), reference)
        case {"geometry": dict(geometry)} if crs:
            shape = shapely.from_geojson(json.dumps(geometry), on_invalid="ignore")
            if shape is None:
                raise FenceError("Its geometry is not valid GeoJSON. Check its type, brackets and rings.")
            return feature | {"geometry": geometry_of(shape, crs)}
        case {"area": str(area), **fields} if "geometry" not in fields:
            if not named_traccar(path):
                raise FenceError(f"It has an area in place of a geometry. {NAME_TRACCAR}")
            return traccar_feature(area, {str(key): value for key, value in fields.items()})
        case dict() if "type" not in feature or not feature.keys() & {
            "geometry",
            "properties",
            "coordinates",
        }:
            from steadfence.readers.fence_formats.table import row_feature  # DuckDB is slow to load

            return row_feature(feature) or feature
    return feature


def _document(path: Path) -> Any:
    content = content_of(path)
    try:
        document = json.loads(content)
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save the fences as GeoJSON, in UTF-8.") from None
    except RecursionError:
        raise UserError(f"{path} is nested more than {MAX_NESTING} deep. Flatten its properties.") from None
    except ValueError as error:
        raise UserError(
            f"{path} is not valid JSON: {error}. Mend it or, if it is in another format, "
            "end its name with .csv, .xlsx, .kml, .kmz, .shp, .zip, .gpkg, .parquet or .yaml."
        ) from None
    if too_deep(content, document):
        raise UserError(f"{path} is nested more than {MAX_NESTING} deep. Flatten its properties.")
    return document


def _features(document: Any) -> list[Any] | None:
    match document:
        case {"features": list(features)} | list(features):
            return features
        case {"geometry": _} | {"type": "Feature"} | {"area": str()}:
            return [document]
        case {"coordinates": _} | {"geometries": _}:
            return [feature_of(document, {})]
    return None


def _crs_of(document: Any) -> str | None:
    """RFC 7946 dropped this member, but GDAL and QGIS still write it for a projected layer."""
    match document:
        case {"crs": {"properties": {"name": str(name)}}} if (code := _EPSG(name)) and code[1] != "4326":
            return f"EPSG:{code[1]}"
    return None
