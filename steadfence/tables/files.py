"""A table of visits as CSV or Parquet."""

import csv
from collections.abc import Callable, Iterable, Iterator
from datetime import tzinfo
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from steadfence.tables.cells import as_cell
from steadfence.tables.period import local_iso
from steadfence.tables.table import Kind
from steadfence.tables.totals import Rows

_BATCH_ROWS = 20_000


class Writable(Protocol):
    def write(self, text: str, /) -> object: ...


def write_csv(table: Rows, zone: tzinfo, file: Writable) -> None:
    csv.writer(file).writerow(map(as_cell, table.columns))
    write_rows(table.columns, table.rows(), zone, file)


def write_rows(
    columns: dict[str, Kind], rows: Iterable[tuple[Any, ...]], zone: tzinfo, file: Writable
) -> None:
    guarded = lru_cache(maxsize=65_536)(as_cell)
    spellings: dict[Kind, Callable[[Any], object]] = {
        "text": lambda value: guarded(value) if isinstance(value, str) else value,
        "time": partial(local_iso, zone=zone),
        "seconds": float,
        "count": int,
        "degrees": float,
        "flag": lambda value: "true" if value else "false",
    }
    spell, writer = [spellings[kind] for kind in columns.values()], csv.writer(file)
    writer.writerows(
        [None if value is None else how(value) for how, value in zip(spell, row, strict=True)] for row in rows
    )


def write_parquet(table: Rows, zone: tzinfo, path: Path) -> None:
    batches = as_arrow(table, zone)
    with path.open("wb") as file, pq.ParquetWriter(file, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def as_arrow(table: Rows, zone: tzinfo) -> pa.RecordBatchReader:
    types = {
        "text": pa.string(),
        "time": pa.timestamp("ms", pa.lib.tzinfo_to_string(zone)),
        "seconds": pa.float64(),
        "count": pa.int64(),
        "degrees": pa.float64(),
        "flag": pa.bool_(),
    }
    schema, rows = pa.schema({name: types[kind] for name, kind in table.columns.items()}), table.rows()

    def batches() -> Iterator[pa.RecordBatch]:
        while batch := list(islice(rows, _BATCH_ROWS)):
            columns = [
                [None if value is None else str(value) for value in column] if kind == "text" else column
                for kind, column in zip(table.columns.values(), zip(*batch, strict=True), strict=True)
            ]
            yield pa.record_batch(columns, schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())
