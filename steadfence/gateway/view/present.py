"""What is so now, as the routes and the snapshot both give it."""

from typing import Any

from state_schemas.times import to_iso
from steadfence.gateway.view.database import Row

INSIDE = """
    SELECT device_id, name AS device_name, inside.person_id, fence_id, nullif(owner, '') AS owner,
        visit_id, since, cause
    FROM inside LEFT JOIN roster USING (device_id)"""
NEARBY = "SELECT person_id, friend_id, distance_m, ts FROM near WHERE is_near"
DEVICES = """
    SELECT device_id, name, coalesce(devices.person_id, roster.person_id) AS person_id,
        coalesce(signal, 'active') AS signal, ts, lat, lon, accuracy_m, received_at
    FROM devices LEFT JOIN roster USING (device_id)"""


def as_plain(row: Row) -> dict[str, Any]:
    return dict(zip(row.keys(), row, strict=True))


def as_device(row: Row | tuple[Any, ...]) -> dict[str, Any]:
    device_id, name, person_id, signal, ts, lat, lon, accuracy_m, received_at = row
    position = None if ts is None else {"ts": to_iso(ts), "lat": lat, "lon": lon, "accuracy_m": accuracy_m}
    heard_at = None if received_at is None else to_iso(received_at)
    names = {"device_id": device_id, "name": name, "person_id": person_id}
    return names | {"signal": signal if position else None, "position": position, "heard_at": heard_at}
