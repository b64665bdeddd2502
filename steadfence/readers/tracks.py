"""Staged fixes again, one device at a time."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import pyarrow.parquet as pq

from state_schemas.fixes import Fix
from state_schemas.settings import Settings
from steadfence.inputs import FIX_FIELDS
from steadfence.readers.database import scratch_database

_IN_ORDER = """
    SELECT * FROM staged WHERE ts - received_at BETWEEN ? AND ?
    ORDER BY device_id, ts, accuracy_m NULLS LAST, received_at, lat, lon
"""


class FixesByDevice:
    """As in the job, a misdated fix is left out, and of two at one `ts` the more accurate wins."""

    def __init__(self, staged_fixes: Path, settings: Settings) -> None:
        self._path = staged_fixes.with_name("tracks.parquet")
        with scratch_database(staged_fixes.parent) as database:
            database.read_parquet(str(staged_fixes)).create_view("staged")
            limits_ms = [-settings.max_age_s * 1000, settings.max_ahead_s * 1000]
            database.sql(_IN_ORDER, params=limits_ms).to_parquet(str(self._path))
        self.rows: int = pq.read_metadata(self._path).num_rows

    def __call__(self) -> Iterator[tuple[str, list[Fix]]]:
        for device_id, rows in groupby(self._rows(), lambda row: row[0]):
            yield device_id, [next(same)[1] for _, same in groupby(rows, lambda row: row[1].ts)]

    def _rows(self) -> Iterator[tuple[str, Fix]]:
        with pq.ParquetFile(self._path) as file:
            for batch in file.iter_batches(batch_size=8192):
                columns = batch.to_pydict()
                fixes = map(Fix, *(columns[name] for name in FIX_FIELDS))
                yield from zip(columns["device_id"], fixes, strict=True)
