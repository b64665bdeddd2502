"""Takes the job's output into the view.

It is read before it is committed, so after a crash some of it comes twice. The job then writes the very same
records, so the first of each can be trusted, and the second dropped.
"""

from hashlib import blake2b

import msgspec
from msgspec import Struct

from state_schemas.outputs import Event, Inside, Presence, Proximity, Rejected
from state_schemas.times import BEGINNING_OF_TIME, NEVER, from_iso
from steadfence.erased import is_before, nameless_exit
from steadfence.gateway.view.custody import custody_of
from steadfence.gateway.view.database import Connection
from steadfence.gateway.view.events import decode_event, enter_of, fold_visit
from steadfence.gateway.view.forgotten import forget_device, forget_visit, forgotten_at, is_noted, learn_whose
from steadfence.gateway.view.items import JOURNALLED, Item
from steadfence.streams import REJUDGED
from udfs.admission.withholding import blanked
from udfs.custody import recipient_of

_REDATED = "geofence_enter_confirmed"


class _Names(Struct):
    """What any record may say of itself."""

    type: str | None = None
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
_decode_rejected = msgspec.json.Decoder(Rejected).decode


def take_output(
    view: Connection, stream: str, partition: int, offset: int, value: bytes, now: int
) -> Item | None:
    """The item to pass on, if it is news. It raises `ValueError` for what the job did not write."""
    names = _decode_names(value)
    issued_at = from_iso(names.issued_at) if names.issued_at else now
    recipient = recipient_of(names.to, names.person_id, names.device_id)
    item = Item(
        stream, value.decode(), names.device_id, names.person_id, recipient, names.fence_id, names.owner
    )
    item.partition, item.offset = partition, offset
    digest = blake2b(value, digest_size=12, person=stream.encode()).digest()
    if _is_erased(view, stream, names, issued_at):
        left = stream == "events" and names.visit_id and _left_of(view, decode_event(value))
        if not left:
            is_closing = "forgotten" in (names.cause, names.reason) or names.cause == "unlinked"
            return _closed(view, names, item) if is_closing and stream != "open" else None
        value = msgspec.json.encode(left)
        item.data, item.person_id = value.decode(), None
    if stream == "rejected" and (kept := blanked(whole := _decode_rejected(value))) != whole:
        item.data = msgspec.json.encode(kept).decode()
    if stream == "open":
        _take_open(view, names, value, issued_at)
        return None
    if stream not in JOURNALLED:
        return item
    visit_id = names.visit_id if stream == "events" else None
    whose = [
        item.device_id,
        item.person_id,
        names.friend_id,
        item.recipient,
        item.fence_id,
        item.owner,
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
    elif stream == REJUDGED and names.type == _REDATED:
        _show_rejudged_arrival(view, names.device_id, names.visit_id)
    elif stream == "proximity":
        _take_pair(view, msgspec.json.decode(value, type=Proximity), issued_at)
    elif stream == "signal" and names.state:
        view.execute(
            """INSERT INTO devices (device_id, signal, signal_at, seen_at) VALUES (?1, ?2, ?3, ?3)
            ON CONFLICT DO UPDATE SET signal = ?2, signal_at = ?3""",
            [names.device_id, names.state, issued_at],
        )
    return item


def _is_erased(view: Connection, stream: str, names: _Names, issued_at: int) -> bool:
    device_id, ts = names.device_id, from_iso(names.ts) if names.ts else None
    if not view.execute("SELECT 1 FROM forgotten").fetchone():
        return False
    person_id = names.person_id
    if device_id and not person_id and stream != "open":
        if names.cause == "forgotten" and ts == forgotten_at(view, None, device_id):
            forget_device(view, device_id, ts)  # The job took it for the person of that id.
        if names.visit_id and is_noted(view, "visit", names.visit_id):
            return True
        person_id = None if names.visit_id else custody_of(view, device_id).at(issued_at)
    recipient = recipient_of(names.to, names.person_id, device_id)
    at = forgotten_at(view, device_id, person_id, names.friend_id, recipient, names.owner)
    ending = "forgotten" if names.cause == "unlinked" else names.cause
    return is_before(at, issued_at, ts, ending)


def _left_of(view: Connection, event: Event) -> Event | None:
    if event.type == "geofence_enter":
        forget_visit(view, event.visit_id, from_iso(event.issued_at))
    return nameless_exit(event, enter_of(view, event.visit_id))


def _closed(view: Connection, names: _Names, item: Item) -> Item:
    """What ends a forgotten visit or pair is told to whoever is listening, and not kept."""
    view.execute("DELETE FROM near WHERE person_id = ? AND friend_id = ?", [names.person_id, names.friend_id])
    at = forgotten_at(view, None, names.person_id)
    item.is_forgotten = at > BEGINNING_OF_TIME and is_before(
        at, NEVER, from_iso(names.ts) if names.ts else None, "forgotten"
    )
    if item.is_forgotten and names.device_id and names.person_id:
        learn_whose(view, names.device_id, names.person_id, at)
    return item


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
            if from_iso(visit.since) >= forgotten_at(view, None, visit.person_id):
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
    visit = fold_visit(view, event.visit_id)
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
    _show_rejudged_arrival(view, device_id, visit.visit_id)


def _show_rejudged_arrival(view: Connection, device_id: str | None, visit_id: str | None) -> None:
    """`rejudge` may have moved the start of an open visit. The job does not know, and goes on giving its own."""
    newest = """SELECT json_extract(data, '$.ts'), json_extract(data, '$.cause') FROM journal
        WHERE device_id = ? AND stream = ? AND json_extract(data, '$.visit_id') = ? AND json_extract(data, '$.type') = ?
        ORDER BY seq DESC"""
    if found := view.execute(newest, [device_id, REJUDGED, visit_id, _REDATED]).fetchone():
        moving = "UPDATE inside SET since = ?, cause = ? WHERE device_id = ? AND visit_id = ?"
        view.execute(moving, [*found, device_id, visit_id])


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
