"""Stretches of the fixes topic as Parquet files, each named after the partition and offsets that it covers."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from job.kafka.reading import is_heartbeat, records_of
from job.live_settings import KafkaSettings
from state_schemas.fixes import Fix
from state_schemas.outputs import Rejected
from state_schemas.times import NEVER
from udfs.admission.messages import decode_message

_GROUP_ROWS = 100_000
_TIME = pa.timestamp("ms", "UTC")
_SCHEMA = pa.schema(
    {
        "device_id": pa.string(),
        "offset": pa.int64(),
        "ts": _TIME,
        **dict.fromkeys(("lat", "lon", "accuracy_m", "speed_mps", "heading_deg"), pa.float64()),
        "group": pa.string(),
        "received_at": _TIME,
        "person_id": pa.string(),
    }
)


class Segment(NamedTuple):
    partition: int
    start: int
    stop: int
    path: Path

    def last_received_at(self, before_offset: int) -> int:
        rows = pq.read_table(self.path, columns=["received_at"], filters=[("offset", "<", before_offset)])
        return int(rows["received_at"].cast(pa.int64()).to_numpy().max(initial=0))

    def rows(self, start: int, until: int) -> Iterator[pa.Table]:
        """From an offset up to a receipt time, with times as integers."""
        for batch in pq.ParquetFile(self.path).iter_batches(_GROUP_ROWS):
            rows = pa.table(
                {
                    name: column.cast(pa.int64()) if column.type == _TIME else column
                    for name, column in zip(batch.column_names, batch.columns, strict=True)
                }
            )
            yield rows.filter(
                (rows["offset"].to_numpy() >= start) & (rows["received_at"].to_numpy() <= until)
            )

    def keep(self, is_kept: Callable[[str, Fix], bool]) -> int:
        """Takes the other fixes out of the file, and counts them."""
        draft, dropped = self.path.with_name(f".{self.partition}.part"), 0
        with pq.ParquetWriter(draft, _SCHEMA, compression="zstd") as writer:
            for rows in self.rows(0, NEVER):
                fixes = map(Fix, *(rows[name].to_pylist() for name in _SCHEMA.names[2:]))
                kept = rows.filter(pa.array(map(is_kept, rows["device_id"].to_pylist(), fixes), pa.bool_()))
                dropped += len(rows) - len(kept)
                writer.write_table(kept.cast(_SCHEMA))
        draft.replace(self.path) if dropped else draft.unlink()
        return dropped


class Copied(NamedTuple):
    segment: Segment
    fixes: int
    first_logged_at: int
    """Heartbeats count too."""


def segments_in(folder: Path, partition: int) -> list[Segment]:
    names = ((path.stem.split("-"), path) for path in folder.glob(f"{partition}-*-*.parquet"))
    return sorted(
        Segment(partition, int(start), int(stop), path)
        for (_, start, stop, *more), path in names
        if start.isdigit() and stop.isdigit() and not more
    )


def copy_segment(
    kafka: KafkaSettings,
    partition: int,
    offsets: range,
    folder: Path,
    reject: Callable[[Rejected], object],
    device_id: str | None = None,
) -> Copied:
    """Given a device, it keeps only that one's fixes. The file gets its name once it is whole."""
    path = folder / f"{partition}-{offsets.start:015}-{offsets.stop:015}.parquet"
    draft, place = folder / f".{partition}.part", f"{kafka.topic('fixes')}:{partition}"
    rows: list[tuple[object, ...]] = []
    count, first_logged_at = 0, NEVER
    with pq.ParquetWriter(draft, _SCHEMA, compression="zstd") as writer:
        for record in records_of(kafka, "fixes", partition, offsets.start, offsets.stop):
            logged_at, offset = record.timestamp()[1], record.offset()
            first_logged_at = min(first_logged_at, logged_at)
            if is_heartbeat(record):
                continue
            for result in decode_message(record.value(), logged_at, f"{place}:{offset}"):
                if isinstance(result, Rejected):
                    reject(result)
                elif device_id in (None, result.device_id):
                    rows += ((result.device_id, offset, *fix.as_row()[:-1]) for fix in result.fixes)
            if len(rows) >= _GROUP_ROWS:
                count += _flush(rows, writer)
        count += _flush(rows, writer)
    draft.replace(path)
    return Copied(Segment(partition, offsets.start, offsets.stop, path), count, first_logged_at)


def _flush(rows: list[tuple[object, ...]], writer: pq.ParquetWriter) -> int:
    if count := len(rows):
        writer.write_table(pa.table([list(column) for column in zip(*rows, strict=True)], schema=_SCHEMA))
        rows.clear()
    return count
