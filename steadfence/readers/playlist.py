"""Files of fixes, in the order in which they were received."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from pathlib import Path

import msgspec
from duckdb import DuckDBPyConnection

from state_schemas.fixes import Fix
from state_schemas.outputs import Rejected
from state_schemas.record import replace
from steadfence.inputs import FIX_FIELDS
from steadfence.readers.database import scratch_database
from steadfence.readers.intake import Intake
from steadfence.readers.reading import ReadOptions
from steadfence.readers.staging import read_all

_REJECTS_SHOWN = 5


class Playlist:
    def __init__(self, database: DuckDBPyConnection, notes: list[str]) -> None:
        self._database, self.notes = database, notes
        spread = "SELECT count(*), coalesce(min(received_at), 0), coalesce(max(received_at), 0) FROM fixes"
        [(self.count, self._first, last)] = database.execute(spread).fetchall()
        self.length = timedelta(seconds=round((last - self._first) / 1000))

    def count_before(self, ts: int) -> int:
        return int(self._database.execute("SELECT count(*) FROM fixes WHERE ts < ?", [ts]).fetchall()[0][0])

    def fixes(self) -> Iterator[tuple[str, Fix]]:
        columns = ", ".join(f'"{name}"' for name in FIX_FIELDS)
        self._database.execute(
            f"SELECT device_id, {columns} FROM fixes ORDER BY received_at, source, line, arrival"
        )
        while rows := self._database.fetchmany(10_000):
            yield from ((device_id, Fix(*fields)) for device_id, *fields in rows)

    def from_now(self) -> Iterator[tuple[str, Fix]]:
        """Now is when the first is asked for."""
        shift = None
        for device_id, fix in self.fixes():
            shift = time.time_ns() // 1_000_000 - self._first if shift is None else shift
            yield (
                device_id,
                replace(fix, ts=fix.ts + shift, received_at=fix.received_at + shift),
            )


@contextmanager
def playlist_of(paths: list[Path], folder: Path, reading: ReadOptions) -> Iterator[Playlist]:
    with scratch_database(folder) as database, (folder / "rejected.jsonl").open("w+b") as rejections:
        intake = Intake(database, rejections, time.time_ns() // 1_000_000)
        notes = read_all(paths, database, intake, reading)
        rejections.seek(0)
        for line in islice(rejections, _REJECTS_SHOWN):
            rejected = msgspec.json.decode(line, type=Rejected)
            notes.append(f"{rejected.origin} is left out: {rejected.detail}")
        if intake.rejected > _REJECTS_SHOWN:
            notes.append(f"{intake.rejected - _REJECTS_SHOWN:,} more rows are left out.")
        yield Playlist(database, notes)
