"""Fences in a Shapefile or a GeoPackage, through GDAL, or in GeoParquet.

GDAL chooses a driver by a file's content, and some drivers open whatever file or address the content names.
So it sees only a checked copy, under a name of ours, in a folder that holds nothing else.
"""

import json
import sqlite3
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from shapely.errors import ShapelyError

from job.errors import UserError
from steadfence.readers.fence_formats.entries import ReadFeature, content_of, feature_of, require_size
from steadfence.readers.fence_formats.geojson import features_in
from steadfence.readers.fence_formats.projection import geometry_of, names_a_file
from steadfence.readers.geoparquet import shape_column
from udfs.fences.errors import FenceError, quoted
from udfs.fences.properties import SETTINGS, is_blank

COMPANIONS = {".shp": (".shp", ".shx", ".dbf", ".prj", ".cpg"), ".gpkg": (".gpkg", ".gpkg-wal")}
"""The endings of the files that make up one data set."""

_SHAPEFILE_CODE = (9994).to_bytes(4, "big")
_CUT_SETTINGS = {name[:10]: name for name in SETTINGS}
"""A Shapefile's field names end after ten characters."""


def read_geodata(name: str, files: Mapping[str, bytes]) -> list[ReadFeature]:
    """`files` holds the content of each of the companions that there are."""
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for ending, content in files.items():
            Path(folder, f"fences{ending}").write_bytes(content)
        try:
            if ".shp" in files:
                _check_shapefile(name, files)
                if ".cpg" not in files and (encoding := _encoding_of(files[".dbf"])):
                    Path(folder, "fences.cpg").write_text(encoding)
                return list(_layer(f"{folder}/fences.shp", None, _CUT_SETTINGS))
            return list(_geopackage(name, f"{folder}/fences.gpkg"))
        except (DataSourceError, DataLayerError, sqlite3.Error, ValueError, LookupError) as error:
            cause = str(error).replace(f"{folder}/", "")
            raise UserError(f"{name} cannot be read: {cause!r:.300}. Export it again.") from None
        except UnboundLocalError:  # how pyogrio fails on a coordinate system that is not UTF-8
            raise UserError(f"The coordinate system of {name} is not UTF-8 text. Export it again.") from None


def read_geoparquet(path: Path) -> Iterator[ReadFeature]:
    """With no column of shapes, its rows are read as a CSV's."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content_of(path)))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        require_size(str(path), sum(group.total_byte_size for group in groups))
        column, table = shape_column(path, file.schema_arrow), file.read()
        shapes = column.shapes(table[column.name].combine_chunks()) if column else []
        kept = [field.name for field in table.schema if not pa.types.is_binary(field.type)]
        rows = table.select([name for name in kept if not column or name != column.name]).to_pylist()
    except (pa.ArrowException, OSError, ShapelyError, ValueError, LookupError, TypeError) as error:
        raise UserError(f"Cannot read {path} as Parquet: {error!s:.300} Export it again.") from None
    rows = [{key: value for key, value in row.items() if not is_blank(value)} for row in rows]
    rows = json.loads(json.dumps(rows, default=str))  # times and decimals become text
    if not column:
        yield from features_in(path, rows)
        return
    for shape, properties in zip(shapes, rows, strict=True):
        try:
            yield ReadFeature(feature_of(geometry_of(shape, column.crs), properties))
        except FenceError as error:
            yield ReadFeature(feature_of(None, properties), fault=str(error))


def _check_shapefile(name: str, files: Mapping[str, bytes]) -> None:
    if not files[".shp"].startswith(_SHAPEFILE_CODE):
        raise UserError(f"{name} is not a Shapefile. Export it again.")
    if missing := [ending for ending in (".shx", ".dbf") if ending not in files]:
        raise UserError(f"{name} has no {' or '.join(missing)} beside it. Keep a Shapefile's files together.")
    # The index gives each shape's length in 16-bit words. One that repeats a shape could fill the memory.
    if 2 * int(np.frombuffer(files[".shx"][100:], ">u4")[1::2].sum()) > len(files[".shp"]):
        raise UserError(f"{name} is shorter than its .shx says. Copy or export it again.")
    _check_definition(name, files.get(".prj", b"").decode(errors="replace"))


def _encoding_of(table: bytes) -> str | None:
    """Text in another encoding is hardly ever valid UTF-8. None if the table's header names a code page."""
    try:
        table[int.from_bytes(table[8:10], "little") :].decode()
    except UnicodeDecodeError:
        return "1252" if table[29:30] in (b"\0", b"W") else None
    return "UTF-8"


def _check_definition(name: str, definition: str) -> None:
    if names_a_file(definition):
        raise UserError(
            f"The coordinate system of {name} names another file. Export it in WGS84 (EPSG:4326)."
        )


def _geopackage(name: str, path: str) -> Iterator[ReadFeature]:
    with closing(sqlite3.connect(path)) as database:
        # Views and virtual tables are programs, which can read other files or never end.
        database.executescript(
            "PRAGMA writable_schema = ON; DELETE FROM sqlite_master WHERE NOT (sql LIKE 'CREATE TABLE%' "
            "OR sql LIKE 'CREATE INDEX%' OR sql LIKE 'CREATE UNIQUE INDEX%')"
        )
    with closing(sqlite3.connect(path)) as database:
        for system in database.execute("SELECT * FROM gpkg_spatial_ref_sys"):
            for definition in system:
                _check_definition(name, str(definition))
        layers = database.execute(
            "SELECT table_name, lower(table_name) IN (SELECT lower(name) FROM sqlite_master) "
            "FROM gpkg_geometry_columns ORDER BY rowid"
        ).fetchall()
    for layer, is_table in layers:
        if is_table:
            yield from _layer(f"GPKG:{path}", layer, {})
        else:
            fault = f"The layer {quoted(layer)} is a view, which is never run. Export it as a table."
            yield ReadFeature(None, layer=str(layer), fault=fault)


def _layer(source: str, layer: str | None, renamed: Mapping[str, str]) -> Iterator[ReadFeature]:
    meta, fids, shapes, columns = pyogrio.raw.read(
        source, layer=layer, force_2d=True, return_fids=True, datetime_as_string=True
    )
    fields = {
        renamed.get(field.lower(), field): _values(column, kind)
        for field, kind, column in zip(meta["fields"], meta["dtypes"], columns, strict=True)
    }
    if layer and pyogrio.read_info(source, layer=layer)["fid_column"].lower() == "id":
        fields["id"] = fids.tolist()
    # A GeoPackage that has no coordinate system names a placeholder.
    crs = None if '["Undefined' in (meta["crs"] or "")[:20] else meta["crs"]
    for place, wkb in enumerate(shapes):
        properties = {field: values[place] for field, values in fields.items() if not is_blank(values[place])}
        try:
            shape = shapely.from_wkb(wkb, on_invalid="fix")
            yield ReadFeature(feature_of(geometry_of(shape, crs), properties), layer=layer or "")
        except FenceError as error:
            yield ReadFeature(feature_of(None, properties), layer=layer or "", fault=str(error))


def _values(column: Any, kind: str) -> list[Any]:
    """As JSON has them. A column of integers or flags that has a gap comes as floats."""
    cast: Callable[[Any], object] = bool if kind == "bool" else int if kind.startswith("int") else _plain
    return [None if isinstance(value, bytes) or is_blank(value) else cast(value) for value in column.tolist()]


def _plain(value: object) -> object:
    return value if isinstance(value, str | float) else str(value)
