"""Where every format's reader puts its rows: usable ones in the table `fixes`, the rest in a file."""

from collections.abc import Mapping
from typing import BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from state_schemas.fixes import Fix
from state_schemas.times import to_iso
from udfs.admission.messages import as_text
from udfs.admission.rules import admit, rejection
from udfs.admission.values import Refusal, Spelling

MAX_AHEAD_MS = 300_000
_HELD_ROWS = 50_000

SCHEMA = pa.schema(
    {
        "device_id": pa.string(),
        "line": pa.int64(),
        "ts": pa.int64(),
        "lat": pa.float64(),
        "lon": pa.float64(),
        "accuracy_m": pa.float64(),
        "speed_mps": pa.float64(),
        "heading_deg": pa.float64(),
        "group": pa.string(),
        "received_at": pa.int64(),
        "person_id": pa.string(),
    }
)
"""`fixes` also has `source`, the file's place among the files, and `arrival`, which orders a line's fixes."""


class Intake:
    def __init__(self, database: DuckDBPyConnection, rejected: BinaryIO, now_ms: int) -> None:
        self.latest_receipt = now_ms + MAX_AHEAD_MS
        self.names: list[str] = []
        self.usable = 0
        self.rejected = 0
        self._database = database
        self._rejections = rejected
        self._held: list[tuple[str, int, Fix]] = []
        database.from_arrow(self._placed(SCHEMA.empty_table())).create("fixes")

    def begin(self, name: str) -> None:
        """The rows that follow come from this file."""
        self.flush()
        self.names.append(name)

    def offer(self, line: int, record: bytes, fields: Mapping[str, object], spelling: Spelling) -> None:
        try:
            device_id, fix = admit(dict(fields), None, "", spelling)
            if fix.received_at > self.latest_receipt:
                raise Refusal("future", f"it is dated {to_iso(fix.received_at)}, which is still to come")
        except Refusal as refusal:
            self.reject(line, record, refusal, fields.get("device_id"))
            return
        self._held.append((device_id, line, fix))
        if len(self._held) >= _HELD_ROWS:
            self.flush()

    def reject(self, line: int, record: bytes, refusal: Refusal, device_id: object = None) -> None:
        rejected = rejection(refusal, as_text(record), f"{self.names[-1]}:{line}", device_id)
        self._rejections.write(msgspec.json.encode(rejected) + b"\n")
        self.rejected += 1

    def add(self, admitted: pa.Table) -> None:
        self._database.from_arrow(self._placed(admitted)).insert_into("fixes")
        self.usable += len(admitted)

    def flush(self) -> None:
        if self._held:
            devices, lines, fixes = zip(*self._held, strict=True)
            columns = zip(*(fix.as_row() for fix in fixes), strict=True)
            named = dict(zip(Fix.__struct_fields__, columns, strict=True), device_id=devices, line=lines)
            self._held = []
            self.add(pa.table(named, SCHEMA))

    def _placed(self, rows: pa.Table) -> pa.Table:
        source = np.full(len(rows), len(self.names) - 1, np.int32)
        arrival = np.arange(self.usable, self.usable + len(rows), dtype=np.int64)
        return rows.append_column("source", pa.array(source)).append_column("arrival", pa.array(arrival))
