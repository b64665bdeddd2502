"""Fixes from Parquet. A row's number stands where a text file has a line."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from job.errors import UserError
from steadfence.readers.batches import read_batches
from steadfence.readers.intake import Intake
from steadfence.readers.lines import unpacked
from steadfence.readers.reading import ReadOptions

_BATCH_ROWS = 65_536


def read_parquet(path: Path, intake: Intake, reading: ReadOptions) -> list[str]:
    """Gives the file's rows to `intake`, and says how it was read."""
    with unpacked(path) as plain:

        def batches(names: list[str]) -> Iterator[pa.RecordBatch]:
            with plain.open("rb") as file:
                yield from pq.ParquetFile(file).iter_batches(_BATCH_ROWS, columns=names)

        try:
            with plain.open("rb") as file:
                names = pq.read_schema(file).names
            return ["Parquet", *read_batches(path, names, batches, intake, reading)]
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise UserError(f"Cannot read {path} as Parquet: {error} Export it again.") from None
