"""Stretches of the fixes topic, as tables and as Parquet files that are named after the offsets that they cover."""

import os
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from job.kafka.reading import is_heartbeat, records_of
from job.kafka.registry import translator
from job.live_settings import KafkaSettings
from state_schemas.fixes import Fix
from state_schemas.outputs import Rejected
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, NEVER
from udfs.admission.messages import decode_message

_PIECE_ROWS, _BATCH_ROWS, _GROUP_ROWS = 1_000_000, 50_000, 16_384
_TIMES = ("ts", "received_at")
ROWS = pa.schema(
    {
        "device_id": pa.string(),
        "offset": pa.int64(),
        "ts": pa.int64(),
        **dict.fromkeys(("lat", "lon", "accuracy_m", "speed_mps", "heading_deg"), pa.float64()),
        "group": pa.string(),
        "received_at": pa.int64(),
        "person_id": pa.string(),
    }
)
"""Each device's rows are in the order of the log."""
_STORED = pa.schema(
    field.with_type(pa.timestamp("ms", "UTC")) if field.name in _TIMES else field for field in ROWS
)
_ENCODINGS = dict.fromkeys(("offset", *_TIMES), "DELTA_BINARY_PACKED") | dict.fromkeys(
    ("lat", "lon"), "BYTE_STREAM_SPLIT"
)


class Piece(NamedTuple):
    offsets: range
    rows: pa.Table
    first_logged_at: int
    """Heartbeats count too."""


def pieces_of(
    kafka: KafkaSettings,
    partition: int,
    offsets: range,
    reject: Callable[[Rejected], object] = lambda _: None,
    is_wanted: Callable[[str], bool] = lambda _: True,
) -> Iterator[Piece]:
    """The fixes of the devices that are wanted. A piece fits in memory, and ends with its day."""
    place, start, first_logged_at = f"{kafka.topic('fixes')}:{partition}", offsets.start, NEVER
    as_json = translator(kafka)
    tables: list[pa.Table] = []
    rows: list[tuple[object, ...]] = []

    def flush() -> None:
        columns = [list(column) for column in zip(*rows, strict=True)]
        tables.append(pa.table(columns, schema=ROWS) if rows else ROWS.empty_table())
        rows.clear()

    for record in records_of(kafka, "fixes", partition, offsets.start, offsets.stop):
        logged_at, offset = record.timestamp()[1], record.offset() or 0
        if logged_at // DAY_MS > first_logged_at // DAY_MS or len(tables) * _BATCH_ROWS >= _PIECE_ROWS:
            flush()
            yield Piece(range(start, offset), pa.concat_tables(tables), first_logged_at)
            start, first_logged_at, tables[:] = offset, NEVER, []
        first_logged_at = min(first_logged_at, logged_at)
        for result in (
            ()
            if is_heartbeat(record)
            else decode_message(as_json(record.value() or b""), logged_at, f"{place}:{offset}")
        ):
            if isinstance(result, Rejected):
                reject(result)
            elif is_wanted(result.device_id):
                rows += ((result.device_id, offset, *fix.as_row()[:-1]) for fix in result.fixes)
        if len(rows) >= _BATCH_ROWS:
            flush()
    if start < offsets.stop:
        flush()
        yield Piece(range(start, offsets.stop), pa.concat_tables(tables), first_logged_at)


def fixes_in(rows: pa.Table) -> Iterator[tuple[str, Fix]]:
    for batch in rows.to_batches(_BATCH_ROWS):
        fixes = map(Fix, *(batch[name].to_pylist() for name in ROWS.names[2:]))
        yield from zip(batch["device_id"].to_pylist(), fixes, strict=True)


class Segment(NamedTuple):
    partition: int
    start: int
    stop: int
    path: Path

    @classmethod
    def at(cls, folder: Path, partition: int, offsets: range) -> "Segment":
        name = f"{partition}-{offsets.start:015}-{offsets.stop:015}.parquet"
        return cls(partition, offsets.start, offsets.stop, folder / name)

    def write(self, rows: pa.Table) -> None:
        """In order of device, so that one device's fixes can be read without the rest, and take less room."""
        draft = self.path.with_name(f".{self.partition}.part")
        with draft.open("wb") as file:
            pq.write_table(
                rows.sort_by("device_id").cast(_STORED),
                file,
                _GROUP_ROWS,
                compression="zstd",
                use_dictionary=[name for name in ROWS.names if name not in _ENCODINGS],
                column_encoding=_ENCODINGS,
            )
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)

    def rows(self, device_ids: Collection[str] | None = None) -> Iterator[pa.Table]:
        ordered = sorted(one.encode(errors="replace") for one in device_ids or ())
        with pq.ParquetFile(self.path) as file:
            for number in range(file.num_row_groups):
                named = file.metadata.row_group(number).column(0).statistics
                if device_ids is not None and named and named.has_min_max:
                    place = bisect_left(ordered, named.min_raw)
                    if place == len(ordered) or ordered[place] > named.max_raw:
                        continue
                yield of_devices(file.read_row_group(number).cast(ROWS), device_ids)

    def whole(self) -> pa.Table:
        return pa.concat_tables([ROWS.empty_table(), *self.rows()])

    def extent(self, name: str) -> tuple[int, int]:
        """The least and the greatest of a column of times. With no rows, they are NEVER and BEGINNING_OF_TIME."""
        metadata, column = pq.read_metadata(self.path), ROWS.names.index(name)
        groups = (metadata.row_group(number) for number in range(metadata.num_row_groups))
        known = [group.column(column).statistics for group in groups if group.num_rows]
        return min((one.min_raw for one in known), default=NEVER), max(
            (one.max_raw for one in known), default=BEGINNING_OF_TIME
        )

    def last_received_at(self, before_offset: int) -> int:
        rows = pq.read_table(self.path, columns=["received_at"], filters=[("offset", "<", before_offset)])
        return int(rows["received_at"].cast(pa.int64()).to_numpy().max(initial=0))


def of_devices(rows: pa.Table, device_ids: Collection[str] | None) -> pa.Table:
    if device_ids is None:
        return rows
    return rows.filter(pc.is_in(rows["device_id"], pa.array(list(device_ids), pa.string())))


def segments_in(folder: Path, partition: int | None = None) -> list[Segment]:
    names = ((path.stem.split("-"), path) for path in folder.glob("*-*-*.parquet"))
    found = (
        Segment(int(number), int(start), int(stop), path)
        for (number, start, stop, *more), path in names
        if number.isdigit() and start.isdigit() and stop.isdigit() and not more
    )
    return sorted(one for one in found if partition in (None, one.partition))
