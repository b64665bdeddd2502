"""Fences in CSV and its kin: a row is a circle, a WKT shape or a Traccar area."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from math import isclose
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from job.errors import UserError
from steadfence.readers.database import scratch_database
from steadfence.readers.fence_formats.entries import ReadFeature, feature_of, require_size
from steadfence.readers.fence_formats.wkt import NAME_TRACCAR, named_traccar, traccar_feature, wkt_feature
from steadfence.readers.header import Columns, Header, find_header
from steadfence.readers.layout import SIDE_NAMES
from steadfence.readers.lines import MAX_LINE_CHARS, OtherContent, numbered_lines, require_file
from steadfence.readers.rows import fault_in, typed_rows
from steadfence.readers.workbook import read_workbook
from udfs.admission.degrees import SIDES, read_position
from udfs.admission.names import squashed
from udfs.admission.values import Refusal, read_number
from udfs.fences.errors import FenceError
from udfs.fences.parse import id_of
from udfs.fences.properties import SETTINGS, SIZES, number_of

_UNITS_M = {"m": 1, "metres": 1, "meters": 1, "km": 1000, "ft": 0.3048, "feet": 0.3048}
_UNITS_M |= {"mi": 1609.344, "miles": 1609.344}
_NAMES = {name: name for name in (*SETTINGS, "id", "name", "lat", "lon", "wkt", "traccar_area")}
_NAMES |= {"fence_id": "id", "latitude": "lat"} | dict.fromkeys(("lng", "long", "longitude"), "lon")
_NAMES |= dict.fromkeys(("geometry", "geom", "the_geom", "wkt_geom", "polygon"), "wkt")
_NAMES |= {f"{size}_{unit}": f"{size}_m" for size in ("radius", "width") for unit in _UNITS_M}
_NUMBERS = [name for name in SETTINGS if name.endswith(("_m", "_s", "_p", "_n"))]


def read_table(path: Path) -> list[ReadFeature]:
    require_file(path)
    require_size(str(path), path.stat().st_size)
    if not any(text.strip() for _, text in numbered_lines(path)):
        raise UserError(f"{path} is empty. It needs a header with lat, lon and radius_m, or with wkt.")
    header = _header(path)
    usual = csv.field_size_limit(MAX_LINE_CHARS)  # a city's outline is one cell
    try:
        return _without_total(list(_entries(path, header)))
    finally:
        csv.field_size_limit(usual)


def read_sheets(path: Path) -> list[ReadFeature]:
    require_file(path)
    sheets = read_workbook(path, lambda table, _: read_table(table))
    return [entry._replace(layer=title) for title, entries in sheets.items() for entry in entries or ()]


def row_feature(row: dict[str, Any]) -> dict[str, Any] | None:
    """A JSON object whose keys are a table's columns, or None if they are not."""
    fields = {_NAMES.get(_word(key), key): value for key, value in row.items()}
    if not isinstance(fields.get("wkt"), str) and ("wkt" in fields or not fields.keys() >= {"lat", "lon"}):
        return None
    for key, value in row.items():
        if _NAMES.get(_word(key)) in SIZES and type(size := number_of(value)) in (int, float):
            fields[_NAMES[_word(key)]] = size * _UNITS_M[_word(key).rpartition("_")[2]]
    return _feature(fields)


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


def _header(path: Path) -> Header:
    traccar = named_traccar(path)
    with scratch_database(Path(gettempdir())) as database:
        header = find_header(path, database, Columns((), partial(_column_for, traccar=traccar), "fence"))
    places, where = header.places.keys(), f"{path}:{header.line}"
    if traccar and "wkt" in places:
        raise UserError(
            f"{where}: the file is named for Traccar, which has latitude first, but WKT has longitude first. "
            "Rename the column to area if it is Traccar's, or else rename the file."
        )
    if not places & {"wkt", "traccar_area"} and not places >= {"lat", "lon", "radius_m"}:
        missing = ", ".join(name for name in ("lat", "lon", "radius_m") if name not in places)
        hint = f" {NAME_TRACCAR}" if "area" in map(_word, header.names) else ""
        raise OtherContent(
            f"{where} has no column {missing}: it has {header.names!r:.300}. Name the columns lat, lon and "
            f"radius_m (or radius_km, radius_ft, radius_mi) for circles, or wkt for shapes.{hint}"
        )
    return header


def _entries(path: Path, header: Header) -> Iterator[ReadFeature]:
    columns = {place: column for column, place in header.places.items()}
    names = [columns.get(place, name) for place, name in enumerate(header.names)]
    needed = (
        max(place for place, name in columns.items() if name in ("lat", "lon", "wkt", "traccar_area")) + 1
    )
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
        unit_m = _UNITS_M.get(_word(heading).rpartition("_")[2], 1)
        numbers[name] = None if number is None else number * unit_m
    return numbers


def _feature(fields: dict[str, Any]) -> dict[str, Any]:
    lat, lon = fields.pop("lat", None), fields.pop("lon", None)
    if "wkt" in fields:
        return wkt_feature(fields.pop("wkt"), fields)
    if "traccar_area" in fields:
        return traccar_feature(fields.pop("traccar_area"), fields)
    try:
        centre = list(read_position(lat, lon))[::-1]
    except Refusal as refusal:
        raise FenceError(f"Its {refusal.detail}. Give decimal degrees.") from None
    if centre.count(None) == 1:
        raise FenceError(f"Its {'lon' if centre[0] is None else 'lat'} is missing. Give both.")
    return feature_of(None if None in centre else {"type": "Point", "coordinates": centre}, fields)
