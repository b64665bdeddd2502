"""What is so now, as the routes and the snapshot both give it."""

from typing import Any

from state_schemas.times import NEVER, from_iso, to_iso
from steadfence.gateway.view.custody import custody_of
from steadfence.gateway.view.database import Connection, Row

INSIDE = """
    SELECT device_id, name AS device_name, inside.person_id, fence_id, nullif(owner, '') AS owner,
        visit_id, since, cause
    FROM inside LEFT JOIN roster USING (device_id)"""
NEARBY = "SELECT person_id, friend_id, distance_m, ts FROM near WHERE is_near"
DEVICES = """
    SELECT device_id, name, holder AS person_id, devices.person_id AS position_of,
        coalesce(signal, 'active') AS signal, ts, lat, lon, accuracy_m, received_at
    FROM devices LEFT JOIN roster USING (device_id)"""
UNHEARD = """
    SELECT device_id, name, person_id, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM roster
    WHERE NOT EXISTS (SELECT 1 FROM devices WHERE device_id = roster.device_id AND ts NOT NULL)"""
"""With the columns of `DEVICES`."""


def as_plain(row: Row) -> dict[str, Any]:
    return dict(zip(row.keys(), row, strict=True))


def is_still_theirs(view: Connection, visit: Row) -> bool:
    """Whether the person who began an open visit still has the device. If not, they may not know where it is."""
    return custody_of(view, visit["device_id"]).left(visit["person_id"], from_iso(visit["since"])) == NEVER


def as_device(row: Row | tuple[Any, ...]) -> dict[str, Any]:
    device_id, name, person_id, position_of, signal, ts, lat, lon, accuracy_m, received_at = row
    position = None if ts is None else {"ts": to_iso(ts), "lat": lat, "lon": lon, "accuracy_m": accuracy_m}
    if position and position_of != person_id:
        position["person_id"] = position_of
    heard_at = None if received_at is None else to_iso(received_at)
    names = {"device_id": device_id, "name": name, "person_id": person_id}
    return names | {"signal": signal if position else None, "position": position, "heard_at": heard_at}
