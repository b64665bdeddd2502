"""Takes the config topic into the view."""

import json

from state_schemas.codec import encode
from state_schemas.config import Appointment, Fence, Forget, Link, Listing, Logged, Retune
from state_schemas.times import NEVER
from steadfence.gateway.view.database import Connection
from steadfence.gateway.view.forgotten import forget_device, forget_person


def take_config(view: Connection, record: Logged, payload: bytes) -> None:
    match record:
        case Fence():
            _take_fence(view, record, payload)
        case Link(removed=True):
            view.execute("DELETE FROM links WHERE a = ? AND b = ?", [record.a, record.b])
        case Link():
            view.execute("REPLACE INTO links VALUES (?, ?, ?)", [record.a, record.b, encode(record)])
        case Listing(removed=True):
            view.execute("DELETE FROM roster WHERE device_id = ?", [record.device_id])
        case Listing():
            row = [record.device_id, record.name, record.person_id, encode(record)]
            view.execute("REPLACE INTO roster VALUES (?, ?, ?, ?)", row)
        case Appointment(removed=True):
            view.execute(
                "DELETE FROM appointments WHERE id = ? AND device_id = ?", [record.id, record.device_id]
            )
        case Appointment():
            view.execute(
                "REPLACE INTO appointments VALUES (?, ?, ?)", [record.id, record.device_id, encode(record)]
            )
        case Retune():
            view.execute("REPLACE INTO settings VALUES (?, ?)", [record.starts_at, encode(record)])
        case Forget(kind="person"):
            forget_person(view, record.id, record.starts_at)
        case Forget():
            forget_device(view, record.id, record.starts_at)
            for table in ("roster", "appointments"):
                view.execute(f"DELETE FROM {table} WHERE device_id = ?", [record.id])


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
