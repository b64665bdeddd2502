"""Fences in CSV and its kin: a row is a circle, a list of corners, a WKT shape or a Traccar area."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import isclose
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from job.errors import UserError
from steadfence.readers.database import scratch_database
from steadfence.readers.fence_formats.entries import ReadFeature, feature_of, require_size
from steadfence.readers.fence_formats.wkt import NAME_TRACCAR, named_traccar, traccar_feature, wkt_feature
from steadfence.readers.header import Columns, Header, locate_header, with_places
from steadfence.readers.json_records import flattened
from steadfence.readers.layout import SIDE_NAMES
from steadfence.readers.lines import MAX_LINE_CHARS, OtherContent, numbered_lines, require_file
from steadfence.readers.rows import fault_in, typed_rows
from steadfence.readers.workbook import read_workbook
from udfs.admission.degrees import SIDES, read_position
from udfs.admission.names import squashed
from udfs.admission.values import Refusal, read_number
from udfs.fences.errors import FenceError, quoted
from udfs.fences.parse import id_of
from udfs.fences.properties import SETTINGS, SIZES, number_of

_UNITS_M = {"m": 1, "metres": 1, "meters": 1, "km": 1000, "ft": 0.3048, "feet": 0.3048}
_UNITS_M |= {"mi": 1609.344, "miles": 1609.344}
_NAMES = {name: name for name in (*SETTINGS, "id", "name", "lat", "lon", "wkt", "traccar_area")}
_NAMES |= {"fence_id": "id", "latitude": "lat"} | dict.fromkeys(("lng", "long", "longitude"), "lon")
_NAMES |= dict.fromkeys(("geometry", "geom", "the_geom", "wkt_geom", "polygon"), "wkt")
_NAMES |= {f"{size}_{unit}": f"{size}_m" for size in ("radius", "width") for unit in _UNITS_M}
_NUMBERS = [name for name in SETTINGS if name.endswith(("_m", "_s", "_p", "_n"))]
_LAYOUTS = [
    {"stop_lat": "lat", "stop_lon": "lon", "stop_id": "id", "stop_name": "name"},  # GTFS
    {"points": "corners"},  # Geotab
    {"vertices": "corners"},
    {"geofence_polygon_vertices": "corners"},  # Samsara, here and below
    {
        "geofence_circle_radiusmeters": "radius_m",
        "geofence_circle_latitude": "centre_lat",
        "geofence_circle_longitude": "centre_lon",
    },
    {"radiusmeters": "radius_m"},
    {"radiusmetres": "radius_m"},
]
"""Other systems' names. Each set is known by its first, and counts only where `_NAMES` gives no shape."""
_SHAPES = {"wkt", "traccar_area"}
_CORNER_KEYS = {"x": "lon", "y": "lat"} | {
    word: name for word, name in _NAMES.items() if name in ("lat", "lon")
}


def read_table(path: Path, points_will_do: bool = False) -> list[ReadFeature]:
    require_file(path)
    require_size(str(path), path.stat().st_size)
    if not any(text.strip() for _, text in numbered_lines(path)):
        raise UserError(f"{path} is empty. It needs a header with lat, lon and radius_m, or with wkt.")
    header = _header(path, points_will_do)
    usual = csv.field_size_limit(MAX_LINE_CHARS)  # a city's outline is one cell
    try:
        return _without_total(list(_entries(path, header)))
    finally:
        csv.field_size_limit(usual)


def read_sheets(path: Path, points_will_do: bool) -> list[ReadFeature]:
    require_file(path)
    sheets = read_workbook(path, lambda table, _: read_table(table, points_will_do))
    return [entry._replace(layer=title) for title, entries in sheets.items() for entry in entries or ()]


def row_feature(row: dict[str, Any]) -> dict[str, Any] | None:
    """A JSON object whose keys are a table's columns, or None if they are not."""
    row = _with_geofence_spread(row)
    keys = list(row)
    own = {column: place for place, key in enumerate(keys) if (column := _NAMES.get(_word(key)))}
    if not isinstance(row[keys[own["wkt"]]] if "wkt" in own else "", str):
        return None
    columns = {place: column for column, place in _with_layouts(keys, own).items()}
    fields = {}
    for place, (key, value) in enumerate(row.items()):
        name = columns.get(place) or _NAMES.get(_word(key), key)
        is_size = name in SIZES and type(number_of(value)) in (int, float)
        fields[name] = number_of(value) * _unit_m(key) if is_size else value
    if not (fields.keys() & {"wkt", "corners", "centre_lat"} or fields.keys() >= {"lat", "lon"}):
        _refuse_bare_pairs(fields)
        return None
    return _feature(fields)


def _with_geofence_spread(row: dict[str, Any]) -> dict[str, Any]:
    """Samsara nests what a table of its addresses has as `geofence.circle.latitude` and so on."""
    match row:
        case {"geofence": {"circle": dict()} | {"polygon": dict()} as geofence, **rest}:
            return rest | flattened(flattened({"geofence": geofence}))
    return row


def _with_layouts(names: list[str], places: dict[str, int]) -> dict[str, int]:
    if places.keys() & _SHAPES or places.keys() >= {"lat", "lon", "radius_m"}:
        return places
    words = {_word(name): place for place, name in enumerate(names)}
    for layout in _LAYOUTS:
        if next(iter(layout)) in words:
            places = {column: words[word] for word, column in layout.items() if word in words} | places
    return places


def _unit_m(name: str) -> float:
    return _UNITS_M.get(_word(name).rpartition("_")[2], 1)


def _without_total(entries: list[ReadFeature]) -> list[ReadFeature]:
    """Summed coordinates may land on the globe. The name alone would not do: Total is also a filling station."""
    radii = [entry.feature["properties"].get("radius_m") for entry in entries if not entry.fault]
    if len(radii) > 2 and not entries[-1].fault and "total" in (id_of(entries[-1].feature) or "").lower():
        *above, last = (radius or 0 for radius in radii)
        if last and isclose(last, sum(above)):
            entries[-1] = entries[-1]._replace(fault="It is a row of totals. Delete it.")
    return entries


def _word(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def _column_for(name: str, traccar: bool) -> str | None:
    return "traccar_area" if traccar and _word(name) == "area" else _NAMES.get(_word(name))


def _telling_column(name: str, traccar: bool) -> str | None:
    """The header is known by every layout's names."""
    return _column_for(name, traccar) or next(
        (one[_word(name)] for one in _LAYOUTS if _word(name) in one), None
    )


def _header(path: Path, points_will_do: bool) -> Header:
    traccar = named_traccar(path)
    with scratch_database(Path(gettempdir())) as database:
        telling = Columns((), partial(_telling_column, traccar=traccar), "fence", "name,lat,lon,radius_m")
        header = locate_header(path, database, telling)
    header = with_places(path, header, telling._replace(column_for=partial(_column_for, traccar=traccar)))
    header = replace(header, places=_with_layouts(header.names, header.places))
    places, where = header.places.keys(), f"{path}:{header.line}"
    if traccar and "wkt" in places:
        raise UserError(
            f"{where}: the file is named for Traccar, which has latitude first, but WKT has longitude first. "
            "Rename the column to area if it is Traccar's, or else rename the file."
        )
    is_sized = points_will_do or "radius" in map(_word, header.names)
    wanted = ("lat", "lon") if is_sized else ("lat", "lon", "radius_m")
    if not places & {*_SHAPES, "corners", "centre_lat"} and not places >= set(wanted):
        missing = ", ".join(name for name in wanted if name not in places)
        hint = f" {NAME_TRACCAR}" if "area" in map(_word, header.names) else ""
        hint += " To give every point the same radius, add --radius." * (missing == "radius_m")
        raise OtherContent(
            f"{where} has no column {missing}: it has {header.names!r:.300}. Name the columns lat, lon and "
            f"radius_m (or radius_km, radius_ft, radius_mi) for circles, or wkt for shapes.{hint}"
        )
    return header


def _entries(path: Path, header: Header) -> Iterator[ReadFeature]:
    columns = {place: column for column, place in header.places.items()}
    names = [columns.get(place, name) for place, name in enumerate(header.names)]
    needed = 1 + max(header.places.get(name, 0) for name in ("lat", "lon", "corners", *_SHAPES))
    sides = {
        axis: place for axis in SIDES for place, name in enumerate(names) if SIDE_NAMES[axis](squashed(name))
    }
    for line, text, row in typed_rows(path, header, needed):
        cells = (cell.replace("\xa0", " ").strip() for cell in row)
        fields = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
        for axis, place in sides.items():
            if axis in fields and fields.get(names[place], "").lower() in SIDES[axis]:
                fields[axis] += " " + fields.pop(names[place])
        try:
            if fault := fault_in(text, row, header):
                raise FenceError(f"{fault[0].upper()}{fault[1:]}.")
            yield ReadFeature(_feature(fields | _numbers(fields, header, f"{path}:{line}")), line)
        except FenceError as error:
            yield ReadFeature(feature_of(None, fields) | {"row": text}, line, fault=str(error))


def _numbers(fields: dict[str, str], header: Header, where: str) -> dict[str, float | None]:
    numbers = {}
    for name in sorted(fields.keys() & _NUMBERS):
        heading = header.names[header.places[name]]
        try:
            for grouping in "," if header.separator == "," else ",.":
                number = read_number(heading, fields[name], grouping)
        except Refusal as refusal:
            if name in SIZES:
                raise FenceError(f"Its {refusal.detail}.") from None
            raise UserError(f"{where}: {refusal.detail}.") from None
        numbers[name] = None if number is None else number * _unit_m(heading)
    return numbers


def _feature(fields: dict[str, Any]) -> dict[str, Any]:
    lat, lon = fields.pop("lat", None), fields.pop("lon", None)
    if "wkt" in fields:
        return wkt_feature(fields.pop("wkt"), fields)
    if "traccar_area" in fields:
        return traccar_feature(fields.pop("traccar_area"), fields)
    if "corners" in fields:
        if corners := _corners(fields["corners"]):
            return _outline(corners, fields)
        fields["points"] = fields.pop("corners")
    if "radius_m" not in fields:
        _refuse_bare_pairs(fields)
    lat, lon = fields.pop("centre_lat", None) or lat, fields.pop("centre_lon", None) or lon
    centre = _position(lat, lon)
    return feature_of(None if None in centre else {"type": "Point", "coordinates": centre}, fields)


def _corners(value: object) -> list[Any] | None:
    """None if it is no list of objects, such as a score under the name `points`."""
    items = _list_in(value)
    if not items or not all(isinstance(item, dict) for item in items):
        if isinstance(value, str) and value.startswith("[") and not items:
            raise FenceError(f"Its corners are {quoted(value)}, which is not a whole list. Export it again.")
        return None
    named = [{_CORNER_KEYS.get(_word(key)): number for key, number in item.items()} for item in items]
    return [_position(corner.get("lat"), corner.get("lon")) for corner in named]


def _outline(corners: list[Any], fields: dict[str, Any]) -> dict[str, Any]:
    del fields["corners"]
    if any(isinstance(group, dict) for group in _list_in(fields.get("groups"))):
        fields["zone_groups"] = fields.pop("groups")  # in Geotab, they say who may see the zone
    if "line" in str(fields.get("geometryType")).lower():
        return feature_of({"type": "LineString", "coordinates": corners}, fields)
    ring = corners if corners[0] == corners[-1] else [*corners, corners[0]]
    return feature_of({"type": "Polygon", "coordinates": [ring]}, fields)


def _list_in(value: object) -> list[Any]:
    """A cell may spell it as JSON does, or with Python's quotes."""
    with suppress(ValueError, RecursionError):
        value = json.loads(value.replace("'", '"')) if isinstance(value, str) and value[:1] == "[" else value
    return value if isinstance(value, list) else []


def _refuse_bare_pairs(fields: dict[str, Any]) -> None:
    for key, value in fields.items():
        match _list_in(value):
            case [[int() | float(), int() | float()], [_, _], *_] if key not in ("geometry", "coordinates"):
                raise FenceError(
                    f"Its {quoted(key)} is a list of bare pairs of numbers, which is not read as a shape. Give "
                    'GeoJSON, with longitude first, or list its corners under vertices as {"lat": 48.1, "lon": 11.5}.'
                )


def _position(lat: object, lon: object) -> list[float | None]:
    try:
        centre = list(read_position(lat, lon))[::-1]
    except Refusal as refusal:
        raise FenceError(f"Its {refusal.detail}. Give decimal degrees.") from None
    if centre.count(None) == 1:
        raise FenceError(f"Its {'lon' if centre[0] is None else 'lat'} is missing. Give both.")
    return centre
