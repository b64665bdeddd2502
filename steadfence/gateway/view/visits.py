"""The history's visits, as the rows that `steadfence visits` gives."""

from itertools import islice
from typing import Any, NamedTuple

from state_schemas.codec import Decoder
from state_schemas.config import Appointment, Fence, Retune
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, NEVER
from steadfence.gateway.view.custody import custody_of
from steadfence.gateway.view.database import Connection, Row
from steadfence.keeping.spans import events_in
from steadfence.keeping.store import span_named
from steadfence.tables.appointments import appointment_for, not_called_off
from steadfence.tables.billing import Billing
from steadfence.tables.fold import visits_of
from steadfence.tables.table import row_of
from steadfence.tables.visit import RECENT_FIXES, Visit

_decode_fence, _decode_settings = Decoder[Fence](Fence), Decoder[Retune](Retune)
_decode_appointment = Decoder[Appointment](Appointment)

_HEARD = """SELECT ts FROM tracks WHERE device_id = ?1 AND (?2 IS NULL OR person_id = ?2)
    UNION SELECT ts FROM devices WHERE device_id = ?1 AND (?2 IS NULL OR person_id = ?2) AND ts NOT NULL
    ORDER BY ts DESC LIMIT ?3"""
_NAMES = "device_id, person_id, fence_id, owner, starts_at, ends_at"
_INDEXES = {"device_id": "spans_device", "person_id": "spans_person", "fence_id": "spans_fence"}
"""The best first. With no figures on the data, SQLite would go through all the period's visits."""

Place = tuple[int, str]
"""A visit's arrival and id, by which they are in order."""


class Asked(NamedTuple):
    filters: dict[str, str]
    """By column."""
    since: int
    until: int
    newest_first: bool = False
    reader: str | None = None
    """The person who asks, and who is shown only their own part of each visit."""
    reaching: int = BEGINNING_OF_TIME
    """A visit that ended before this is left out."""


class Page(NamedTuple):
    rows: list[tuple[Any, ...]]
    metadata: list[dict[str, Any]]
    last: Place | None
    """None if no more follow."""


def page_of(view: Connection, asked: Asked, after: Place | None, limit: int, now: int) -> Page:
    found, settings = _found(view, asked, after, limit + 1), recent_settings(view, now)
    fences = [
        _decode_fence(record)
        for names in {(row["owner"], row["fence_id"]) for row in found}
        for (record,) in view.execute("SELECT record FROM fences WHERE owner = ? AND fence_id = ?", names)
    ]
    visits = [_visit(view, row, now, settings, asked.reader) for row in found[:limit]]
    billing, rows = Billing(fences, visits), []
    for visit in visits:
        visit.appointment = _appointment(view, visit)
        note = None if visit.enter else "its ENTER is no longer kept, and only its time is known"
        share = visit.starts_at, visit.ends_at
        rows.append(row_of(visit, share, billing.of(visit, *share), None, note))
    last = (found[limit - 1]["starts_at"], found[limit - 1]["id"]) if len(found) > limit else None
    return Page(rows, [visit.metadata for visit in visits], last)


def first_visits(
    view: Connection, asked: Asked, most: int, now: int, settings: list[Settings]
) -> list[Visit]:
    return [_visit(view, row, now, settings, asked.reader) for row in _found(view, asked, None, most)]


def _found(view: Connection, asked: Asked, after: Place | None, most: int) -> list[Row]:
    """Those in the history, and those that began before it did and go on."""
    since, until, way = asked.since, asked.until, "DESC" if asked.newest_first else "ASC"
    if after:
        since, until = (
            (since, min(until, after[0] + 1)) if asked.newest_first else (max(since, after[0]), until)
        )
    tests = [f"{column} = ?" for column in asked.filters] + [
        "starts_at >= ?",
        "starts_at < ?",
        "ends_at >= ?",
    ]
    tests += [f"(starts_at, id) {'<' if asked.newest_first else '>'} (?, ?)"] if after else []
    rest = f"{' AND '.join(tests)} ORDER BY starts_at {way}, id {way}"
    values = [*asked.filters.values(), since, until, asked.reaching, *(after or ())]
    index = next((index for column, index in _INDEXES.items() if column in asked.filters), "spans_start")
    kept = f"SELECT id, {_NAMES}, records FROM spans INDEXED BY {index} WHERE kind = 'visit' AND stands"
    found = view.execute(f"{kept} AND {rest} LIMIT {most}", values).fetchall()
    going_on = f"SELECT visit_id AS id, {_NAMES}, NULL AS records FROM visits WHERE ends_at = {NEVER}"
    eventless = "NOT EXISTS (SELECT 1 FROM journal WHERE visit_id = visits.visit_id)"
    others = view.execute(f"{going_on} AND {eventless} AND {rest}", values)
    found += islice((row for row in others if not span_named(view, "visit", row["id"])), most)
    return sorted(found, key=lambda row: (row["starts_at"], row["id"]), reverse=asked.newest_first)[:most]


def hear(view: Connection, visit: Visit, reader: str | None) -> None:
    if visit.status == "open":
        visit.hear(sorted(ts for (ts,) in view.execute(_HEARD, [visit.device_id, reader, RECENT_FIXES])))


def _appointment(view: Connection, visit: Visit) -> Appointment | None:
    near = "SELECT id FROM bookings WHERE device_id = ?1 AND fence_id = ?2 AND due_at > ?3 AND opens_at <= ?4"
    edits = view.execute(
        f"SELECT record FROM bookings WHERE device_id = ?1 AND id IN ({near}) ORDER BY rowid",
        [visit.device_id, visit.fence_id, visit.starts_at - DAY_MS, visit.ends_at + DAY_MS],
    )
    if not (own := not_called_off(_decode_appointment(record) for (record,) in edits).get(visit.device_id)):
        return None
    before = """SELECT ends_at FROM spans INDEXED BY spans_device
        WHERE device_id = ? AND kind = 'visit' AND fence_id = ? AND stands AND starts_at < ? ORDER BY starts_at DESC"""
    left = view.execute(before, [visit.device_id, visit.fence_id, visit.starts_at]).fetchone()
    return appointment_for(visit, own, left[0] if left else BEGINNING_OF_TIME)


def recent_settings(view: Connection, now: int) -> list[Settings]:
    recent = """SELECT record FROM settings
        WHERE starts_at >= (SELECT coalesce(max(starts_at), 0) FROM settings WHERE starts_at < ?)"""
    return [_decode_settings(record).settings for (record,) in view.execute(recent, [now - DAY_MS])]


def _visit(view: Connection, row: Row, now: int, settings: list[Settings], reader: str | None) -> Visit:
    own = (
        [event for event in events_in(row["records"]) if reader in (None, event.person_id)]
        if row["records"]
        else []
    )
    visit = next(iter(visits_of(own, now, settings)), None) or _eventless(view, row, now)
    if reader and not visit.exit:
        since = visit.enter.latest if visit.enter else visit.starts_at
        if (until := min(custody_of(view, visit.device_id).left(reader, since), row["ends_at"])) < now:
            visit.status, visit.ends_at = "handed_over", max(until, visit.starts_at)
    hear(view, visit, reader)
    return visit


def _eventless(view: Connection, row: Row, now: int) -> Visit:
    """One that began before all that the topics hold, and goes on."""
    drawn = (
        "SELECT record FROM fences WHERE owner = ? AND fence_id = ? AND ends_at > ? AND features IS NOT NULL"
    )
    stored = view.execute(
        f"{drawn} ORDER BY starts_at", [row["owner"], row["fence_id"], row["starts_at"]]
    ).fetchone()
    fence = _decode_fence(stored[0]) if stored else Fence("", "")
    return Visit(
        visit_id=row["id"],
        device_id=row["device_id"],
        person_id=row["person_id"],
        fence_id=row["fence_id"],
        fence_version=fence.version,
        metadata=fence.metadata,
        enter=None,
        dwell=None,
        exit=None,
        arrival=row["starts_at"],
        starts_at=row["starts_at"],
        ends_at=max(now, row["starts_at"]),
        status="open",
        corrections=0,
        owner=row["owner"] or None,
    )
