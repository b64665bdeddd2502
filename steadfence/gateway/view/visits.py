"""The view's visits, as the rows that `steadfence visits` gives."""

from typing import Any, NamedTuple

from state_schemas.codec import Decoder
from state_schemas.config import Appointment, Fence, Retune
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS, DAY_MS
from steadfence.gateway.view.custody import custody_of
from steadfence.gateway.view.database import Connection, Database, Row
from steadfence.gateway.view.events import events_of
from steadfence.visits.appointments import appointment_for
from steadfence.visits.billing import Billing
from steadfence.visits.fold import visits_of
from steadfence.visits.table import row_of
from steadfence.visits.visit import RECENT_FIXES, Visit

_decode_fence, _decode_settings = Decoder[Fence](Fence), Decoder[Retune](Retune)
_decode_appointment = Decoder[Appointment](Appointment)

_HEARD = """SELECT ts FROM tracks WHERE device_id = ?1 AND (?2 IS NULL OR person_id = ?2)
    UNION SELECT ts FROM devices WHERE device_id = ?1 AND (?2 IS NULL OR person_id = ?2) AND ts NOT NULL
    ORDER BY ts DESC LIMIT ?3"""

Place = tuple[int, str]
"""A visit's arrival and id, by which they are in order."""


class Asked(NamedTuple):
    filters: dict[str, str]
    """By column."""
    since: int
    until: int
    newest_first: bool
    reader: str | None = None
    """The person who asks, and who is shown only their own part of each visit."""


class Page(NamedTuple):
    rows: list[tuple[Any, ...]]
    metadata: list[dict[str, Any]]
    last: Place | None
    """None if no more follow."""


def page_of(database: Database, asked: Asked, after: Place | None, limit: int, now: int) -> Page:
    tests = [f"{column} = ?" for column in asked.filters] + ["starts_at >= ?", "starts_at < ?"]
    tests += [f"(starts_at, visit_id) {'<' if asked.newest_first else '>'} (?, ?)"] if after else []
    way = "DESC" if asked.newest_first else "ASC"
    query = (
        f"SELECT * FROM visits WHERE {' AND '.join(tests)} ORDER BY starts_at {way}, visit_id {way} LIMIT ?"
    )
    with database.reading() as view:
        found = view.execute(
            query, [*asked.filters.values(), asked.since, asked.until, *(after or ()), limit + 1]
        ).fetchall()
        settings = recent_settings(view, now)
        fences = [
            _decode_fence(record)
            for names in {(row["owner"], row["fence_id"]) for row in found}
            for (record,) in view.execute("SELECT record FROM fences WHERE owner = ? AND fence_id = ?", names)
        ]
        visits = [_visit(view, row, now, settings, asked.reader) for row in found[:limit]]
        for visit in visits:
            hear(view, visit, asked.reader)
            visit.appointment = _appointment(view, visit)
    billing, rows = Billing(fences, visits), []
    for visit in visits:
        note = None if visit.enter else "its ENTER is no longer kept, and only its time is known"
        share = visit.starts_at, visit.ends_at
        rows.append(row_of(visit, share, billing.of(visit, *share), None, note))
    last = (found[limit - 1]["starts_at"], found[limit - 1]["visit_id"]) if len(found) > limit else None
    return Page(rows, [visit.metadata for visit in visits], last)


def hear(view: Connection, visit: Visit, reader: str | None) -> None:
    if visit.status == "open":
        visit.hear(sorted(ts for (ts,) in view.execute(_HEARD, [visit.device_id, reader, RECENT_FIXES])))


def _appointment(view: Connection, visit: Visit) -> Appointment | None:
    own = view.execute("SELECT record FROM appointments WHERE device_id = ?", [visit.device_id]).fetchall()
    if not own:
        return None
    before = "SELECT max(ends_at) FROM visits WHERE device_id = ? AND fence_id = ? AND starts_at < ?"
    [(left_at,)] = view.execute(before, [visit.device_id, visit.fence_id, visit.starts_at])
    return appointment_for(visit, (_decode_appointment(record) for (record,) in own), left_at or ALWAYS)


def recent_settings(view: Connection, now: int) -> list[Settings]:
    recent = """SELECT record FROM settings
        WHERE starts_at >= (SELECT coalesce(max(starts_at), 0) FROM settings WHERE starts_at < ?)"""
    return [_decode_settings(record).settings for (record,) in view.execute(recent, [now - DAY_MS])]


def _visit(view: Connection, row: Row, now: int, settings: list[Settings], reader: str | None) -> Visit:
    events = events_of(view, row["visit_id"])
    own = [event for event in events if reader in (None, event.person_id)]
    visit = next(iter(visits_of(own, now, settings)), None) or _eventless(view, row, now)
    if reader and not visit.exit:
        since = visit.enter.latest if visit.enter else visit.starts_at
        if (until := min(custody_of(view, visit.device_id).left(reader, since), row["ends_at"])) < now:
            visit.status, visit.ends_at = "handed_over", max(until, visit.starts_at)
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
        visit_id=row["visit_id"],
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
