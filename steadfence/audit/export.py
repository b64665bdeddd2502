"""What the live job published, and the input behind it, as a folder like the one that `run` writes."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import msgspec
import pyarrow.parquet as pq
from confluent_kafka import OFFSET_BEGINNING

from job.errors import UserError
from job.kafka.config_log import ConfigLog, Entry
from job.kafka.logged_config import edits_in, releases_in
from job.kafka.reading import committed_offsets, earliest_offsets, offsets_after, records_of
from job.kafka.topics import partitions_of
from job.live_settings import KafkaSettings
from state_schemas.config import Fence, Forget, Listing
from state_schemas.fixes import Fix
from state_schemas.outputs import Event, Overdue, Rejected, RuleEvent, StopEvent
from state_schemas.times import ALWAYS, NEVER, from_iso
from steadfence.audit.segments import copy_segment
from steadfence.erased import Erased
from steadfence.inputs import FIX_FIELDS, Inputs
from steadfence.readers.intake import SCHEMA
from steadfence.streams import AnyEvent, event_in, records_in
from steadfence.visits import visits_of
from udfs.config.messages import TYPES

Exported = AnyEvent | Rejected | StopEvent

_DECODERS: dict[str, Callable[[bytes], Exported]] = {
    "events": event_in,
    "rejected": msgspec.json.Decoder(Rejected).decode,
    "stops": msgspec.json.Decoder(StopEvent).decode,
}
_OF_A_DEVICE = ("device", "appointment")
_LEAD_IN_MS = 3_600_000
"""Fixes are copied from this long before they are wanted, for the way in and the device's usual rate."""


def export(
    kafka: KafkaSettings,
    folder: Path,
    since: int = ALWAYS,
    wanted: str | None = None,
    device_id: str | None = None,
    person_id: str | None = None,
) -> None:
    """It has the fixes from `since` on or, given the id of an event or visit, just those of that visit.

    Given a device, it has only that one's fixes, and from the start of any visit that went on at `since`.
    Of private places, it has only those of the people whom these visits are about.
    What is forgotten is left out. With a `person_id`, so is all that was recorded while the device was not theirs.
    """
    began_s, committed, until = time.monotonic(), _committed_until(kafka), NEVER
    log, inputs = ConfigLog(kafka), Inputs(folder)
    forgets = [one for one in edits_in(log.entries("forget", "release")) if isinstance(one, Forget)]
    erased = Erased(edits_in(log.entries("device", "forget", "release")) if forgets or person_id else ())
    for stream, decode in _DECODERS.items():
        records = (_left_of(record, erased) for record in _published(kafka, stream, decode))
        with (folder / f"{stream}.jsonl").open("wb") as file:
            file.writelines(
                msgspec.json.encode(record) + b"\n"
                for record in records
                if record and person_id in (None, record.person_id)
            )
    events = folder / "events.jsonl"
    people: set[str | None]
    is_asked = device_id is not None
    if is_asked:
        visits = visits_of((one for one in records_in(events, Event) if one.device_id == device_id), NEVER)
        since = min([since, *(one.enter.earliest for one in visits if one.enter and one.ends_at >= since)])
        people = {visit.owner for visit in visits} | {visit.person_id for visit in visits}
    elif wanted is None:
        people = _owners_since(events, since)
    elif own := _events_of(events, wanted):
        device_id, since = own[0].device_id, from_iso(min(event.ts_earliest for event in own))
        people = {own[0].owner, *(event.person_id for event in own)}
        if person_id:
            # The fix that named them may be older than all that are copied.
            erased.custody(device_id).note(from_iso(own[0].ts_latest), person_id)
        if own[-1].type in ("geofence_exit", "geofence_exit_confirmed"):
            until = from_iso(own[-1].issued_at) + _LEAD_IN_MS
    elif other := _other_event(events, wanted):
        device_id, people = other.device_id, {other.owner}
        since = until = from_iso(other.issued_at)
    else:
        raise UserError(
            f"No event or visit in {kafka.topic('events')} has the id {wanted!r}. Give a whole `id` or "
            "`visit_id`. If it has expired, `steadfence replay` can make a folder that holds it."
        )
    inputs.folder.mkdir(exist_ok=True)
    # The events are as they were when the copy began.
    ends_at = min(committed, log.now() - round((time.monotonic() - began_s) * 1000))
    starts, stops = (
        offsets_after(kafka, "fixes", since - _LEAD_IN_MS),
        offsets_after(kafka, "fixes", min(until, ends_at)),
    )
    columns = ["device_id", *FIX_FIELDS]
    with pq.ParquetWriter(inputs.fixes_path, SCHEMA.empty_table().select(columns).schema) as writer:
        for number, start in starts.items():
            offsets = range(start, stops[number])
            segment = copy_segment(kafka, number, offsets, folder, lambda _: None, device_id).segment
            if forgets or person_id:
                segment.keep(partial(_is_shown, erased, person_id))
            for rows in segment.rows(start, ends_at):
                writer.write_table(rows.select(columns))
            segment.path.unlink()
    if person_id and device_id and until == NEVER:
        ends_at = min(ends_at, erased.custody(device_id).left(person_id, from_iso(own[-1].ts_latest)))
    if is_asked:
        # A place that the device never entered is named by none of its events.
        people.update(
            pq.read_table(inputs.fixes_path, columns=["person_id"])["person_id"].unique().to_pylist()
        )
        rows_of_roster = (
            one for one in edits_in(_entries(log, set(), device_id)) if isinstance(one, Listing)
        )
        people.update(one.person_id for one in rows_of_roster if one.device_id == device_id)
    owners = {*filter(None, people)}
    entries = list(_entries(log, owners, device_id))
    edits = (
        one
        for one in edits_in(entries)
        if not (isinstance(one, Fence) and one.owner and one.owner not in owners)
    )
    inputs.save(edits, ends_at, releases_in(entries))


def _other_event(events: Path, wanted: str) -> Overdue | RuleEvent | None:
    found: Iterator[Overdue | RuleEvent] = chain(
        records_in(events, Overdue, wanted), records_in(events, RuleEvent, wanted)
    )
    return next((one for one in found if one.id == wanted), None)


def _left_of(record: Exported, erased: Erased) -> Exported | None:
    if isinstance(record, Event):
        return erased.left_of(record)
    return None if erased.has(record) else record


def _is_shown(erased: Erased, person_id: str | None, device_id: str, fix: Fix) -> bool:
    if erased.has_fix(device_id, fix):
        return False
    return person_id in (
        None,
        fix.person_id or erased.custody(device_id).shown_at(min(fix.ts, fix.received_at)),
    )


def _owners_since(events: Path, since: int) -> set[str | None]:
    """Those whose private places may have had a visit since then. It holds only the visits that go on."""
    owners: set[str | None] = set()
    going_on: dict[str, str | None] = {}
    for event in records_in(events, Event, '"owner"'):
        going_on[event.visit_id] = event.owner
        if from_iso(event.ts_latest) >= since:
            owners.add(event.owner)
        if event.type in ("geofence_exit", "geofence_exit_confirmed", "geofence_enter_corrected"):
            del going_on[event.visit_id]
    return owners.union(going_on.values())


def _entries(log: ConfigLog, owners: set[str], device_id: str | None) -> Iterator[Entry]:
    """All that is shared, these owners' places, and that device's rows. With no device, all appointments."""
    types = TYPES.keys() - {"link", "invitation", "pause", *(() if device_id else ("device",))}
    keys, spelled = tuple(f"{name}:".encode() for name in _OF_A_DEVICE), json.dumps(device_id).encode()
    for entry in log.entries(*types, owners=owners):
        payload = entry.payload or b""
        is_pushed = (
            (entry.key or b"").startswith(keys) and payload.startswith(b'{"type":"') and payload.isascii()
        )
        if not (is_pushed and device_id) or spelled in payload:
            yield entry


def _committed_until(kafka: KafkaSettings) -> int:
    """A job that is stopped or behind has published nothing of the fixes past its last checkpoint."""
    if not partitions_of(kafka, "events") or not partitions_of(kafka, "fixes"):
        raise UserError(
            f"Kafka at {kafka.brokers} has no topics of a job named {kafka.prefix}. "
            "Give the live job's --settings, or a folder of results."
        )
    until = NEVER
    committed, ends = committed_offsets(kafka), offsets_after(kafka, "fixes", NEVER)
    for number, earliest in earliest_offsets(kafka, "fixes").items():
        start = max(committed.get(number, 0), earliest)
        if unread := next(records_of(kafka, "fixes", number, start, ends[number]), None):
            until = min(until, unread.timestamp()[1] - 1)
    return until


def _published(kafka: KafkaSettings, stream: str, decode: Callable[[bytes], Exported]) -> Iterator[Exported]:
    for number in partitions_of(kafka, stream):
        for record in records_of(kafka, stream, number, OFFSET_BEGINNING):
            try:
                yield decode(record.value() or b"")
            except ValueError as error:
                place = f"{record.topic()}:{number}:{record.offset()}"
                raise UserError(f"The job did not write the record at {place}: {error}.") from None


def _events_of(path: Path, wanted: str) -> list[Event]:
    """Those of the visit that the id names, in order."""
    for named in records_in(path, Event, wanted):
        if wanted in (named.id, named.visit_id):
            own = (
                event for event in records_in(path, Event, named.visit_id) if event.visit_id == named.visit_id
            )
            return sorted(own, key=lambda event: event.seq)
    return []
