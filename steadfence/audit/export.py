"""What the live job published, and the input behind it, as a folder like the one that `run` writes."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import pyarrow.parquet as pq
from confluent_kafka import OFFSET_BEGINNING

from job.errors import UserError
from job.kafka.config_log import ConfigLog
from job.kafka.logged_config import edits_in, releases_in
from job.kafka.reading import committed_offsets, earliest_offsets, offsets_after, records_of
from job.kafka.topics import partitions_of
from job.live_settings import KafkaSettings
from state_schemas.outputs import Event, Rejected
from state_schemas.times import ALWAYS, NEVER, from_iso
from steadfence.audit.segments import copy_segment
from steadfence.inputs import FIX_FIELDS, Inputs
from steadfence.readers.intake import SCHEMA

_LEAD_IN_MS = 3_600_000
"""Fixes are copied from this long before they are wanted, for the way in and the device's usual rate."""


def export(kafka: KafkaSettings, folder: Path, since: int = ALWAYS, wanted: str | None = None) -> None:
    """It has the fixes from `since` on or, given the id of an event or visit, just those of that visit."""
    log = ConfigLog(kafka)
    entries = list(log.entries())
    ends_at = until = _committed_until(kafka, log.now())
    own: list[Event] = []
    for kind in (Event, Rejected):
        with (folder / f"{kind.stream}.jsonl").open("wb") as file:
            file.writelines(msgspec.json.encode(record) + b"\n" for record in _published(kafka, kind))
    if wanted is not None:
        if not (own := _events_of(folder / "events.jsonl", wanted)):
            raise UserError(
                f"No event or visit in {kafka.topic('events')} has the id {wanted!r}. Give a whole `id` or "
                "`visit_id`. If it has expired, `steadfence replay` can make a folder that holds it."
            )
        since = from_iso(min(event.ts_earliest for event in own))
        if own[-1].type in ("geofence_exit", "geofence_exit_confirmed"):
            until = from_iso(own[-1].issued_at) + _LEAD_IN_MS
    inputs = Inputs(folder)
    inputs.save(edits_in(entries), ends_at, releases_in(entries))
    starts, stops = offsets_after(kafka, "fixes", since - _LEAD_IN_MS), offsets_after(kafka, "fixes", until)
    columns = ["device_id", *FIX_FIELDS]
    with pq.ParquetWriter(inputs.fixes_path, SCHEMA.empty_table().select(columns).schema) as writer:
        for number, start in starts.items():
            offsets, device_id = range(start, stops[number]), own[0].device_id if own else None
            segment = copy_segment(kafka, number, offsets, folder, lambda _: None, device_id).segment
            for rows in segment.rows(start, ends_at):
                writer.write_table(rows.select(columns))
            segment.path.unlink()


def _committed_until(kafka: KafkaSettings, now: int) -> int:
    """A job that is stopped or behind has published nothing of the fixes past its last checkpoint."""
    if not partitions_of(kafka, "events") or not partitions_of(kafka, "fixes"):
        raise UserError(
            f"Kafka at {kafka.brokers} has no topics of a job named {kafka.prefix}. "
            "Give the live job's --settings, or a folder of results."
        )
    committed, ends = committed_offsets(kafka), offsets_after(kafka, "fixes", NEVER)
    for number, earliest in earliest_offsets(kafka, "fixes").items():
        start = max(committed.get(number, 0), earliest)
        if unread := next(records_of(kafka, "fixes", number, start, ends[number]), None):
            now = min(now, unread.timestamp()[1] - 1)
    return now


def _published(kafka: KafkaSettings, kind: type[Event] | type[Rejected]) -> Iterator[object]:
    decode = msgspec.json.Decoder(kind).decode
    for number in partitions_of(kafka, kind.stream):
        for record in records_of(kafka, kind.stream, number, OFFSET_BEGINNING):
            try:
                yield decode(record.value() or b"")
            except ValueError as error:
                place = f"{record.topic()}:{number}:{record.offset()}"
                raise UserError(f"The job did not write the record at {place}: {error}.") from None


def _events_of(path: Path, wanted: str) -> list[Event]:
    """Those of the visit that the id names, in order."""

    def holding(text: str) -> list[Event]:
        with path.open("rb") as lines:
            needle = text.encode(errors="replace")
            return [msgspec.json.decode(line, type=Event) for line in lines if needle in line]

    for named in holding(wanted):
        if wanted in (named.id, named.visit_id):
            own = (event for event in holding(named.visit_id) if event.visit_id == named.visit_id)
            return sorted(own, key=lambda event: event.seq)
    return []
