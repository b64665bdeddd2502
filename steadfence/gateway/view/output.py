"""Takes the job's output into the view.

It is read before it is committed, so after a crash some of it comes twice. The job then writes the very same
records, so the first of each can be trusted, and the second dropped.
"""

from hashlib import blake2b

import msgspec
from msgspec import Struct

from state_schemas.outputs import Event, Inside, Presence, Proximity
from state_schemas.times import NEVER, from_iso
from steadfence.gateway.view.database import Connection
from steadfence.gateway.view.forgotten import forget_device, forgotten_at, is_a_trace
from steadfence.gateway.view.items import JOURNALLED, Item
from steadfence.visits.fold import visits_of

_CLOSING_MS = 3_600_000
"""What the job says this long after a forget may still be about ending what was open."""


class _Names(Struct):
    """What any record may say of itself."""

    issued_at: str | None = None
    ts: str | None = None
    device_id: str | None = None
    person_id: str | None = None
    friend_id: str | None = None
    to: str | None = None
    fence_id: str | None = None
    owner: str | None = None
    visit_id: str | None = None
    cause: str | None = None
    reason: str | None = None
    state: str | None = None


_decode_names = msgspec.json.Decoder(_Names).decode
decode_event = msgspec.json.Decoder(Event).decode


def take_output(
    view: Connection, stream: str, partition: int, offset: int, value: bytes, now: int
) -> Item | None:
    """The item to pass on, if it is news. It raises `ValueError` for what the job did not write."""
    names = _decode_names(value)
    issued_at = from_iso(names.issued_at) if names.issued_at else now
    item = Item(
        stream, value.decode(), names.device_id, names.person_id, names.to, names.fence_id, names.owner
    )
    item.partition, item.offset = partition, offset
    forgotten = forgotten_at(
        view, names.device_id, names.person_id or names.device_id, names.friend_id, names.to, names.owner
    )
    is_closing = "forgotten" in (names.cause, names.reason) or names.cause == "unlinked"
    if is_closing and issued_at < forgotten + _CLOSING_MS:
        if names.device_id and names.cause == "forgotten":
            forget_device(view, names.device_id, forgotten)  # The log may no longer say that it was theirs.
        for table in ("journal", "visits"):
            view.execute(f"DELETE FROM {table} WHERE visit_id = ?", [names.visit_id])
        view.execute(
            "DELETE FROM near WHERE person_id = ? AND friend_id = ?", [names.person_id, names.friend_id]
        )
        return item  # It is told to whoever is listening, and not kept.
    if issued_at <= forgotten:
        return None
    if stream == "open":
        _take_open(view, names, value, issued_at)
        return None
    if stream not in JOURNALLED:
        return item
    if not names.person_id and is_a_trace(view, names.device_id, issued_at):
        return None
    digest = blake2b(value, digest_size=12, person=stream.encode()).digest()
    visit_id = names.visit_id if stream == "events" else None
    whose = [
        names.device_id,
        names.person_id,
        names.friend_id,
        names.to,
        names.fence_id,
        names.owner,
        visit_id,
    ]
    added = view.execute(
        "INSERT OR IGNORE INTO journal VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [stream, partition, offset, digest, issued_at, *whose, item.data],
    )
    if not added.rowcount:
        return None
    item.seq = added.lastrowid or 0
    if visit_id:
        _take_event(view, decode_event(value), issued_at)
    elif stream == "proximity":
        _take_pair(view, msgspec.json.decode(value, type=Proximity), issued_at)
    elif stream == "signal" and names.state:
        view.execute(
            """INSERT INTO devices (device_id, signal, signal_at, seen_at) VALUES (?1, ?2, ?3, ?3)
            ON CONFLICT DO UPDATE SET signal = ?2, signal_at = ?3""",
            [names.device_id, names.state, issued_at],
        )
    return item


def events_of(view: Connection, visit_id: str) -> list[Event]:
    return [
        decode_event(data)
        for (data,) in view.execute("SELECT data FROM journal WHERE visit_id = ?", [visit_id])
    ]


def _take_open(view: Connection, names: _Names, value: bytes, issued_at: int) -> None:
    """The two topics say the same, in either order. This one alone says it for ever."""
    if names.friend_id:
        _take_pair(view, msgspec.json.decode(value, type=Proximity), issued_at)
        return
    presence = msgspec.json.decode(value, type=Presence)
    if _is_newest(view, presence.device_id, presence.seq, issued_at):
        view.execute("DELETE FROM inside WHERE device_id = ?", [presence.device_id])
        # Those of which no event was ever seen will be added again, if they go on.
        view.execute(
            """DELETE FROM visits WHERE device_id = ? AND ends_at = ?
            AND NOT EXISTS (SELECT 1 FROM journal WHERE visit_id = visits.visit_id)""",
            [presence.device_id, NEVER],
        )
        for visit in presence.visits:
            if issued_at > forgotten_at(view, None, visit.person_id):
                _enter(view, presence.device_id, visit)
                names_of = [
                    visit.visit_id,
                    presence.device_id,
                    visit.person_id,
                    visit.fence_id,
                    visit.owner or "",
                ]
                row = [*names_of, from_iso(visit.since), NEVER]
                view.execute("INSERT OR IGNORE INTO visits VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def _take_event(view: Connection, event: Event, issued_at: int) -> None:
    names = [event.visit_id, event.device_id, event.person_id, event.fence_id, event.owner or ""]
    visit = next(iter(visits_of(events_of(view, event.visit_id), NEVER)), None)
    if visit is None:
        view.execute("DELETE FROM visits WHERE visit_id = ?", names[:1])
    else:
        row = [*names[:2], visit.person_id, *names[3:], visit.starts_at, visit.ends_at]
        view.execute("REPLACE INTO visits VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    if not _is_newest(view, event.device_id, event.seq + 1, issued_at):
        return
    if visit is None or (visit.exit and not visit.exit.provisional):
        view.execute(
            "DELETE FROM inside WHERE device_id = ? AND visit_id = ?", [event.device_id, event.visit_id]
        )
    elif event.type in ("geofence_enter", "geofence_enter_confirmed") and not event.provisional:
        inside = Inside(
            fence_id=event.fence_id,
            owner=event.owner,
            person_id=event.person_id,
            visit_id=event.visit_id,
            since=event.ts,
            cause=event.cause,
        )
        _enter(view, event.device_id, inside)


def _enter(view: Connection, device_id: str, visit: Inside) -> None:
    row = [
        visit.fence_id,
        visit.owner or "",
        device_id,
        visit.person_id,
        visit.visit_id,
        visit.since,
        visit.cause,
    ]
    view.execute("REPLACE INTO inside VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def _is_newest(view: Connection, device_id: str, seq: int, issued_at: int) -> bool:
    noted = view.execute(
        """INSERT INTO devices (device_id, inside_seq, seen_at) VALUES (?1, ?2, ?3)
        ON CONFLICT DO UPDATE SET inside_seq = ?2, seen_at = max(seen_at, ?3) WHERE coalesce(inside_seq, 0) <= ?2""",
        [device_id, seq, issued_at],
    )
    return noted.rowcount > 0


def _take_pair(view: Connection, event: Proximity, issued_at: int) -> None:
    view.execute(
        """INSERT INTO near VALUES (?1, ?2, ?3, ?4, ?5, ?6)
        ON CONFLICT DO UPDATE SET is_near = ?3, distance_m = ?4, ts = ?5, issued_at = ?6 WHERE issued_at <= ?6""",
        [
            event.person_id,
            event.friend_id,
            event.type != "friend_departed",
            event.distance_m,
            event.ts,
            issued_at,
        ],
    )
