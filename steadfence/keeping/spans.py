"""The history's rows. A *span* is one thing that happened, such as a visit, with all the records that tell of it."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import msgspec

from state_schemas.outputs import Event, Overdue, Rejected, RuleEvent, StopEvent
from state_schemas.times import NEVER, from_iso
from steadfence.streams import AnyRecord, Rejudging, record_in
from steadfence.tables.fold import visits_of
from steadfence.tables.refused import CAME_LATE, times_of
from steadfence.tables.stops import stops_of
from udfs.naming import name_of

Kind = Literal["visit", "stop", "notice", "late", "misdated", "rejudging"]
"""A notice is an event that is of no visit. A `late` or `misdated` fix is one that the job did not judge."""
OF_FIXES: tuple[Kind, ...] = ("late", "misdated")

# Stored records were compressed against these very bytes, so they can never change.
_COMMON = (
    b'{"reason":"too_old","detail":"","origin":"steadfence.fixes:0:","record":"{\\"ts\\":\\"\\",\\"received_at\\":'
    b'{"id":"","seq":1,"type":"stop_began","stop_id":"","type":"stop_ended","arrival":"","fence_ids":[],"trip_m":'
    b'"device_name":"","person_id":"","duration_s":,"distance_m":,"type":"geofence_exit",'
    b'{"id":"","seq":1,"type":"geofence_enter","device_id":"","fence_id":"","fence_version":"","visit_id":"",'
    b'"ts":"20.000Z","ts_earliest":"20.000Z","ts_latest":"20.000Z","decided_at":"20.000Z","issued_at":"20Z",'
    b'"cause":"crossing","provisional":false,"lat":,"lon":,"evidence":{"settled_by":"vote","votes":"111",'
    b'"depth_m":,"threshold_m":,"sigma_m":},"metadata":{"name":""}}\n'
)
_encode_lines = msgspec.json.Encoder().encode_lines


class Span(NamedTuple):
    """The columns by which it is found."""

    device_id: str | None
    person_id: str | None
    fence_id: str | None
    owner: str | None
    starts_at: int
    ends_at: int
    stands: bool


def key_of(record: AnyRecord) -> tuple[Kind, str] | None:
    """The kind and id of the record's span. None for a rejection that bears on no visit."""
    match record:
        case Event():
            return "visit", record.visit_id
        case StopEvent():
            return "stop", record.stop_id
        case Overdue() | RuleEvent():
            return "notice", record.retracts or record.id
        case Rejudging():
            return "rejudging", record.id
    kind: Kind = "late" if record.reason in CAME_LATE else "misdated"
    return (kind, name_of(record.origin, record.record)) if times_of(record) else None


def span_of(records: Sequence[AnyRecord]) -> Span:
    first = records[0]
    if isinstance(first, Rejected):
        ts, received_at = times_of(first) or (0, 0)
        return Span(first.device_id, first.person_id, None, None, ts, received_at, True)
    if isinstance(first, Rejudging):
        return Span(
            first.device_id, first.person_id, None, None, from_iso(first.since), from_iso(first.ts), True
        )
    times = [from_iso(one.ts) for one in records if not isinstance(one, Rejected)]
    span = Span(first.device_id, first.person_id, None, None, min(times), max(times), True)
    if isinstance(first, Event):
        span = span._replace(fence_id=first.fence_id, owner=first.owner or "")
        standing = visits_of((one for one in records if isinstance(one, Event)), NEVER)
    elif isinstance(first, StopEvent):
        standing = [
            one.span for one in stops_of((one for one in records if isinstance(one, StopEvent)), NEVER, 0)
        ]
    else:
        return span
    for one in standing:
        return span._replace(person_id=one.person_id, starts_at=one.starts_at, ends_at=one.ends_at)
    return span._replace(stands=False)


def packed(records: Iterable[AnyRecord]) -> bytes:
    packer = zlib.compressobj(wbits=-15, memLevel=4, zdict=_COMMON)
    return packer.compress(_encode_lines(records)) + packer.flush()


def unpacked(stored: bytes) -> list[AnyRecord]:
    return list(map(record_in, zlib.decompressobj(-15, _COMMON).decompress(stored).splitlines()))


def events_in(stored: bytes) -> list[Event]:
    return [one for one in unpacked(stored) if isinstance(one, Event)]
