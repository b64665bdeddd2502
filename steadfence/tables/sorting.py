"""More rows than fit in memory, put in order on disk."""

import shutil
import weakref
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from job.errors import UserError
from steadfence.readers.database import scratch_database

_BATCH_ROWS = 10_000
_MEMORY_MB = 192


class Sorted:
    """It takes all the batches at once. Its files go when it does."""

    def __init__(self, batches: Iterable[pa.RecordBatch], schema: pa.Schema, order: str) -> None:
        folder = Path(mkdtemp(prefix="steadfence-"))
        weakref.finalize(self, shutil.rmtree, folder)
        given, self._path = folder / "given.parquet", folder / "sorted.arrows"
        try:
            with pq.ParquetWriter(given, schema) as writer:
                for batch in batches:
                    writer.write_batch(batch, _BATCH_ROWS)
        except OSError as error:
            raise UserError(f"Cannot work in {folder}: {error}. Free some space, or set TMPDIR.") from None
        with scratch_database(folder) as database:
            database.execute(f"SET memory_limit = '{_MEMORY_MB}MB'; SET threads = 1")
            reader = database.read_parquet(str(given)).order(order).to_arrow_reader(_BATCH_ROWS)
            options = pa.ipc.IpcWriteOptions(compression="lz4")
            with pa.ipc.new_stream(str(self._path), reader.schema, options=options) as stream:
                for batch in reader:
                    stream.write_batch(batch)
        given.unlink()

    def batches(self) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(self._path)) as file:
            yield from pa.ipc.open_stream(file)

    def rows(self, *names: str) -> Iterator[tuple[Any, ...]]:
        for batch in self.batches():
            yield from zip(*(batch[name].to_pylist() for name in names), strict=True)


def in_batches(rows: Iterator[tuple[Any, ...]], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    while batch := list(islice(rows, _BATCH_ROWS)):
        yield pa.record_batch(list(zip(*batch, strict=True)), schema=schema)
