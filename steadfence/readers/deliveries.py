"""The table `fixes` as the file that Flink reads: a line for each device in each window of receipt time.

A record costs Flink far more than a fix costs the tracker, so a device's fixes travel together. Windows keep
the devices in step, so that event time moves on and little is held. The fixes themselves lie in a binary file
beside it, since text is slow to pass between Java and Python.
"""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from state_schemas.codec import encode
from state_schemas.fixes import Delivery, Fix
from steadfence.readers.overlap import Earlier

WINDOW_ROWS = 20_000
WINDOW_ROWS_PER_DEVICE = 200
DELIVERY_FIXES = 500
_BATCH_ROWS = 50_000

_Row = tuple[Any, ...]
"""A `Fix` is stored as its fields in order, and so is a `Delivery`. So neither need be made here."""
_RECEIVED_AT = Fix.__struct_fields__.index("received_at")


def write_deliveries(
    database: DuckDBPyConnection,
    names: list[str],
    last_receipt: int,
    target: Path,
    earlier: Earlier | None = None,
) -> None:
    starts = _window_starts(database)
    ends = {start: following - 1 for start, following in pairwise([*starts, last_receipt + 1])}
    with target.open("wb") as index, target.with_suffix(".bin").open("wb") as contents:
        for device_id in earlier.devices if earlier else ():
            assert earlier
            size = contents.write(encode(Delivery(device_id, [])))
            index.write(
                msgspec.json.encode((earlier.ends_at + 1, device_id, contents.tell() - size, size)) + b"\n"
            )
        for start, device_id, fixes, following in _device_runs(database, starts, names):
            complete_until = following[_RECEIVED_AT] - 1 if following else ends[start]
            size = contents.write(encode((device_id, fixes, complete_until)))
            index.write(msgspec.json.encode((start, device_id, contents.tell() - size, size)) + b"\n")
    _write_claims(database, target.with_suffix(".claims"))


def _write_claims(database: DuckDBPyConnection, target: Path) -> None:
    """Lines of many `[owner, device, time]`: whose places each device may need, and until when."""
    database.execute(
        "SELECT person_id, device_id, max(received_at) FROM fixes WHERE person_id NOT NULL GROUP BY ALL"
    )
    with target.open("wb") as claims:
        while batch := database.fetchmany(DELIVERY_FIXES):
            claims.write(msgspec.json.encode(batch) + b"\n")


def _window_starts(database: DuckDBPyConnection) -> list[int]:
    starts: list[int] = []
    devices: set[int] = set()
    rows, previous, wanted = 0, -1, 0
    query = "SELECT received_at, hash(device_id) FROM fixes ORDER BY received_at"
    for batch in database.sql(query).to_arrow_reader(_BATCH_ROWS):
        receipts, hashes = (column.to_numpy() for column in batch.columns)
        # A window is weighed only where the receipt time changes: the order within one time is not fixed.
        changes = np.flatnonzero(np.diff(receipts, prepend=previous))
        counted = 0
        while (next_change := changes.searchsorted(counted + wanted - rows)) < len(changes):
            cut = int(changes[next_change])
            devices.update(hashes[counted:cut].tolist())
            rows, counted = rows + cut - counted, cut
            wanted = max(wanted, WINDOW_ROWS_PER_DEVICE * len(devices))
            if rows >= wanted:
                starts.append(int(receipts[cut]))
                devices, rows, wanted = set(), 0, WINDOW_ROWS
        devices.update(hashes[counted:].tolist())
        rows, previous = rows + len(receipts) - counted, receipts[-1]
    return starts


def _device_runs(
    database: DuckDBPyConnection, starts: list[int], names: list[str]
) -> Iterator[tuple[int, str, list[_Row], _Row | None]]:
    """Each delivery's window, device and fixes, and that device's next fix if it is in the same window."""
    database.register("windows", pa.table({"start": pa.array(starts, pa.int64())}))
    columns = ", ".join(f'"{name}"' for name in Fix.__struct_fields__ if name != "origin")
    query = f"""
        SELECT start, device_id, source, line, {columns}
        FROM fixes ASOF JOIN windows ON received_at >= start
        ORDER BY start, device_id, received_at, source, line, arrival
    """
    files = pa.array(names, pa.string())
    key: tuple[int, str] | None = None
    held: list[_Row] = []
    for batch in database.sql(query).to_arrow_reader(_BATCH_ROWS):
        start, device_id, source, line, *fields = batch.columns
        origin = pc.binary_join_element_wise(files.take(source), line.cast(pa.string()), ":")
        fixes = list(zip(*map(_values, [*fields, origin]), strict=True))
        changed = pc.or_(pc.not_equal(start[1:], start[:-1]), pc.not_equal(device_id[1:], device_id[:-1]))
        for first, stop in pairwise([0, *(np.flatnonzero(changed.to_numpy(False)) + 1).tolist(), len(fixes)]):
            current = start[first].as_py(), device_id[first].as_py()
            if key and key != current:
                yield *key, held, None
                held = []
            key = current
            held += fixes[first:stop]
            while len(held) > DELIVERY_FIXES:
                yield *key, held[:DELIVERY_FIXES], held[DELIVERY_FIXES]
                del held[:DELIVERY_FIXES]
    if key:
        yield *key, held, None


def _values(column: pa.Array) -> list[Any]:
    """As `to_pylist`, which is ten times slower."""
    if column.null_count == len(column):
        return [None] * len(column)
    values = column.to_numpy(zero_copy_only=False)
    if column.null_count:
        values = values.astype(object)
        values[column.is_null().to_numpy(zero_copy_only=False)] = None
    return list(values.tolist())
