"""What the live job published, and the input behind it, as a folder like the one that `run` writes."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from job.errors import UserError
from job.kafka.config_log import ConfigLog, Entry
from job.kafka.logged_config import edits_in, releases_in
from job.kafka.reading import committed_offsets, earliest_offsets, offsets_after, records_of
from job.kafka.topics import partitions_of
from job.live_settings import KafkaSettings
from state_schemas.config import Fence, Forget, Listing
from state_schemas.fixes import Fix
from state_schemas.outputs import Event, Overdue, RuleEvent, StopEvent
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, NEVER, from_iso
from steadfence.audit.erasing import without_erased
from steadfence.audit.segments import ROWS, fixes_in
from steadfence.erased import Erased
from steadfence.inputs import FIX_FIELDS, Inputs
from steadfence.keeping import store
from steadfence.keeping.fixes import kept_fixes
from steadfence.keeping.published import Scope, published, scope_of
from steadfence.streams import AnyRecord, records_in
from steadfence.tables import visits_of
from udfs.config.messages import TYPES

_OF_A_DEVICE = ("device", "appointment")
_LEAD_IN_MS = 3_600_000
"""Fixes are copied from this long before they are wanted, for the way in and the device's usual rate."""


class Export:
    """What is forgotten is left out. With a `person_id`, so is all that was recorded while a device was not theirs."""

    def __init__(
        self, kafka: KafkaSettings, history: Path | None, folder: Path, person_id: str | None = None
    ) -> None:
        self._kafka, self._history, self._folder, self._person_id = kafka, history, folder, person_id
        began_s, committed = time.monotonic(), _committed_until(kafka)
        self.log, self.inputs = ConfigLog(kafka), Inputs(folder)
        has_forgets = any(isinstance(one, Forget) for one in edits_in(self.log.entries("forget", "release")))
        self.erased = Erased(
            edits_in(self.log.entries("device", "forget", "release")) if has_forgets or person_id else ()
        )
        self.ends_at = min(committed, self.log.now() - round((time.monotonic() - began_s) * 1000))
        """The job had published all that was due by then, when the copy began."""
        self.inputs.folder.mkdir(exist_ok=True)

    def copy_records(self, scope: Scope | str) -> None:
        """The scope may be the id of an event or visit."""
        with store.reading(self._history) as history, ExitStack() as stack:
            scope = scope_of(history, scope) if isinstance(scope, str) else scope
            files = {
                name: stack.enter_context((self._folder / f"{name}.jsonl").open("wb"))
                for name in store.STREAMS
            }
            for record in self._shown(published(self._kafka, history, scope)):
                files[record.stream].write(msgspec.json.encode(record) + b"\n")

    def _shown(self, records: Iterable[AnyRecord]) -> Iterator[AnyRecord]:
        left = map(self.erased.left_of, records)
        return (record for record in left if record and self._person_id in (None, record.person_id))

    def copy_fixes(self, tables: Iterable[pa.Table]) -> None:
        columns = ["device_id", *FIX_FIELDS]
        with pq.ParquetWriter(self.inputs.fixes_path, ROWS.empty_table().select(columns).schema) as writer:
            for rows in tables:
                if self._person_id:
                    shown = (_is_shown(self.erased, self._person_id, *one) for one in fixes_in(rows))
                    rows = rows.filter(pa.array(shown, pa.bool_()))
                else:
                    rows = without_erased(rows, self.erased)
                if len(rows):
                    writer.write_table(rows.select(columns))


def export(
    kafka: KafkaSettings,
    folder: Path,
    scope: Scope | None = None,
    wanted: str | None = None,
    is_question: bool = False,
    person_id: str | None = None,
    history: Path | None = None,
) -> None:
    """It has the records and fixes of the scope or, given the id of an event or visit, those of that visit.

    For a question about one device, it has the fixes from the start of any visit that went on when the scope began.
    Of private places, it has only those of the people whom these visits are about.
    """
    copy, events, scope = Export(kafka, history, folder, person_id), folder / "events.jsonl", scope or Scope()
    copy.copy_records(wanted or scope)
    (since, until, device_ids), ends_at, device_id = scope, copy.ends_at, None
    people: set[str | None]
    if is_question:
        [device_id] = device_ids or ()
        visits = visits_of(records_in(events, Event), NEVER)
        since = min([since, *(one.enter.earliest for one in visits if one.enter and one.ends_at >= since)])
        until = _end_of_all_begun(folder, until)
        people = {visit.owner for visit in visits} | {visit.person_id for visit in visits}
    elif wanted is None:
        people, until = _owners_since(events, since), _end_of_all_begun(folder, until)
    elif own := _events_of(events, wanted):
        device_id, since = own[0].device_id, from_iso(min(event.ts_earliest for event in own))
        people = {own[0].owner, *(event.person_id for event in own)}
        if person_id:
            # The fix that named them may be older than all that are copied.
            copy.erased.custody(device_id).note(from_iso(own[0].ts_latest), person_id)
        if not any(visit.status == "open" for visit in visits_of(own, NEVER)):
            until = max(from_iso(max(one.ts_latest, one.decided_at)) for one in own) + DAY_MS
    elif other := _other_event(events, wanted):
        device_id, people = other.device_id, {other.owner}
        since = until = from_iso(other.issued_at)
    else:
        raise UserError(
            f"No event or visit that is kept has the id {wanted!r}. Give a whole `id` or `visit_id`. "
            "If it has expired, `steadfence replay` can make a folder that holds it."
        )
    with kept_fixes(kafka, history) as kept:
        copy.copy_fixes(
            kept.rows(since - _LEAD_IN_MS, until, ends_at, [device_id] if device_id else device_ids)
        )
    if person_id and device_id and until == NEVER:
        ends_at = min(ends_at, copy.erased.custody(device_id).left(person_id, from_iso(own[-1].ts_latest)))
    if is_question:
        # A place that the device never entered is named by none of its events.
        people.update(
            pq.read_table(copy.inputs.fixes_path, columns=["person_id"])["person_id"].unique().to_pylist()
        )
        rows_of_roster = (
            one for one in edits_in(_entries(copy.log, set(), device_id)) if isinstance(one, Listing)
        )
        people.update(one.person_id for one in rows_of_roster if one.device_id == device_id)
    owners = {*filter(None, people)}
    entries = list(_entries(copy.log, owners, device_id))
    edits = (
        one
        for one in edits_in(entries)
        if not (isinstance(one, Fence) and one.owner and one.owner not in owners)
    )
    copy.inputs.save(edits, ends_at, releases_in(entries))


def _end_of_all_begun(folder: Path, until: int) -> int:
    """A day after the last visit or stop that began before then has ended."""
    if until == NEVER:
        return NEVER
    starts: dict[str, int] = {}
    ends: dict[str, int] = {}
    records: Iterator[Event | StopEvent] = chain(
        records_in(folder / "events.jsonl", Event), records_in(folder / "stops.jsonl", StopEvent)
    )
    for one in records:
        name, ts = one.visit_id if isinstance(one, Event) else one.stop_id, from_iso(one.ts)
        starts[name] = min(ts, starts.get(name, NEVER))
        if one.type.startswith(
            ("geofence_exit", "geofence_enter_corrected", "stop_ended", "stop_began_corrected")
        ):
            ends[name] = max(ts, ends.get(name, BEGINNING_OF_TIME))
    return min(
        max([until, *(ends.get(name, NEVER) for name, start in starts.items() if start < until)]) + DAY_MS,
        NEVER,
    )


def _other_event(events: Path, wanted: str) -> Overdue | RuleEvent | None:
    found: Iterator[Overdue | RuleEvent] = chain(
        records_in(events, Overdue, wanted), records_in(events, RuleEvent, wanted)
    )
    return next((one for one in found if one.id == wanted), None)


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


def _events_of(path: Path, wanted: str) -> list[Event]:
    """Those of the visit that the id names, in order."""
    for named in records_in(path, Event, wanted):
        if wanted in (named.id, named.visit_id):
            own = (
                event for event in records_in(path, Event, named.visit_id) if event.visit_id == named.visit_id
            )
            return sorted(own, key=lambda event: event.seq)
    return []
