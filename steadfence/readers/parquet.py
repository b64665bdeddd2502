"""Fixes from Parquet. A row's number stands where a text file has a line."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from pyproj.exceptions import ProjError
from shapely.errors import ShapelyError

from job.errors import UserError
from steadfence.readers.batches import read_batches
from steadfence.readers.fence_formats.projection import way_from
from steadfence.readers.geoparquet import ShapeColumn, shape_column
from steadfence.readers.intake import Intake
from steadfence.readers.lines import unpacked
from steadfence.readers.reading import ReadOptions
from udfs.admission.names import meaning_of

_BATCH_ROWS = 65_536


def read_parquet(path: Path, intake: Intake, reading: ReadOptions) -> list[str]:
    """Gives the file's rows to `intake`, and says how it was read."""
    with unpacked(path) as plain:

        def batches(names: list[str]) -> Iterator[pa.RecordBatch]:
            stored = [name for name in names if name not in axes]
            with plain.open("rb") as file:
                if not column or stored == names:
                    yield from pq.ParquetFile(file).iter_batches(_BATCH_ROWS, columns=names)
                    return
                for batch in pq.ParquetFile(file).iter_batches(_BATCH_ROWS, columns=[*stored, column.name]):
                    arrays = [*batch.columns, *_lon_lat(path, column, batch[column.name])]
                    yield pa.record_batch(arrays, names=[*batch.schema.names, *axes])

        try:
            with plain.open("rb") as file:
                schema = pq.read_schema(file)
            named = {meaning.column for meaning in map(meaning_of, schema.names) if meaning}
            column = None if {"lat", "lon"} & {*named, *reading.columns} else shape_column(path, schema)
            axes = ["lon", "lat"] if column else []
            names = [name for name in schema.names if not column or name != column.name] + axes
            return [
                "GeoParquet" if column else "Parquet",
                *read_batches(path, names, batches, intake, reading),
            ]
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise UserError(f"Cannot read {path} as Parquet: {error} Export it again.") from None


def _lon_lat(path: Path, column: ShapeColumn, cells: pa.Array) -> list[pa.Array]:
    try:
        points = np.asarray(column.shapes(cells), dtype=object)
        if (shapely.get_type_id(points) > shapely.GeometryType.POINT).any():
            raise UserError(
                f"{path} holds shapes, not points with times. If they are fences, name it after --fences."
            )
        points[shapely.is_empty(points)] = None
        axes = shapely.get_x(points), shapely.get_y(points)
        if column.crs:
            axes = way_from(column.crs)[0].transform(*(axis.tolist() for axis in axes))
    except (ProjError, ShapelyError, ValueError, LookupError, TypeError) as error:
        raise UserError(f"Cannot read the points of {path}: {error!s:.200}. Export them in WGS84.") from None
    return [pa.array(axis, mask=shapely.is_missing(points)) for axis in axes]
