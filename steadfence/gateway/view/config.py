"""Takes the config topic into the view."""

import json

from state_schemas.codec import encode
from state_schemas.config import Appointment, Fence, Forget, Invitation, Link, Listing, Logged, Pause, Retune
from state_schemas.times import NEVER
from steadfence.gateway.view.custody import add_listed, custody_of, note_holder
from steadfence.gateway.view.database import Connection
from steadfence.gateway.view.forgotten import forget_device, forget_person
from udfs.custody import tenure_of

_COUNTED: dict[type, str] = {
    Fence: "fences",
    Listing: "roster",
    Appointment: "appointments",
    Forget: "forgets",
}


def take_config(view: Connection, record: Logged, payload: bytes) -> None:
    if kind := _COUNTED.get(type(record)):
        view.execute(
            "INSERT INTO revisions VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1", [kind]
        )
    match record:
        case Fence():
            _take_fence(view, record, payload)
        case Link():
            _take_link(view, record)
        case Invitation(link=link, by=by):
            row = [by, link.b if by == link.a else link.a, encode(link)]
            view.execute("REPLACE INTO invitations VALUES (?, ?, ?)", row)
        case Pause(paused=True):
            view.execute("INSERT OR IGNORE INTO pauses VALUES (?, ?)", [record.person_id, record.starts_at])
        case Pause():
            view.execute("DELETE FROM pauses WHERE person_id = ?", [record.person_id])
        case Listing():
            _take_listing(view, record)
        case Appointment():
            _take_appointment(view, record)
        case Retune():
            view.execute("REPLACE INTO settings VALUES (?, ?)", [record.starts_at, encode(record)])
        case Forget(kind="person"):
            forget_person(view, record)
        case Forget():
            forget_device(view, record.id, record.starts_at)
            for table in ("roster", "appointments", "bookings"):
                view.execute(f"DELETE FROM {table} WHERE device_id = ?", [record.id])


def _take_appointment(view: Connection, one: Appointment) -> None:
    view.execute("DELETE FROM appointments WHERE id = ? AND device_id = ?", [one.id, one.device_id])
    if not one.removed:
        view.execute("INSERT INTO appointments VALUES (?, ?, ?)", [one.id, one.device_id, encode(one)])
    times = "SELECT min(opens_at), max(due_at) FROM bookings WHERE device_id = ? AND id = ?"
    # A removal has no times of its own, and is kept for as long as what it removed.
    own = (
        view.execute(times, [one.device_id, one.id]).fetchone() if one.removed else (one.opens_at, one.due_at)
    )
    view.execute(
        "INSERT INTO bookings VALUES (?, ?, ?, ?, ?, ?, ?)",
        [one.device_id, one.id, one.fence_id, *(time or 0 for time in own), one.starts_at, encode(one)],
    )


def _take_link(view: Connection, link: Link) -> None:
    """Whatever is logged of a link settles the invitations between the two."""
    pair = [link.a, link.b]
    view.execute("DELETE FROM invitations WHERE sender IN (?1, ?2) AND recipient IN (?1, ?2)", pair)
    view.execute("DELETE FROM links WHERE a = ? AND b = ?", pair)
    if not link.removed:
        view.execute("INSERT INTO links VALUES (?, ?, ?)", [*pair, encode(link)])


def _take_listing(view: Connection, row: Listing) -> None:
    view.execute("DELETE FROM roster WHERE device_id = ?", [row.device_id])
    if not row.removed:
        view.execute(
            "INSERT INTO roster VALUES (?, ?, ?, ?)", [row.device_id, row.name, row.person_id, encode(row)]
        )
    add_listed(view, row.device_id, tenure_of(row))
    note_holder(view, row.device_id, custody_of(view, row.device_id))


def _take_fence(view: Connection, fence: Fence, payload: bytes) -> None:
    features, box = None, list[float | None]([None] * 4)
    if fence.parts:
        message = json.loads(payload, parse_constant=lambda _: None)  # No browser would read NaN.
        features = json.dumps(message["features"] if message["type"] == "fence" else [message])
        box = [pick(box[side] for box in fence.boxes) for side, pick in enumerate((min, min, max, max))]
    names = [fence.owner or "", fence.id]
    later = "SELECT min(starts_at) FROM fences WHERE owner = ? AND fence_id = ? AND starts_at > ?"
    ends_at = view.execute(later, [*names, fence.starts_at]).fetchone()[0] or NEVER
    view.execute(
        "UPDATE fences SET ends_at = ?3 WHERE owner = ?1 AND fence_id = ?2 AND starts_at < ?3 AND ends_at > ?3",
        [*names, fence.starts_at],
    )
    row = [*names, fence.starts_at, ends_at, *box, features, encode(fence)]
    view.execute("REPLACE INTO fences VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
