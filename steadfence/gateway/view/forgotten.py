"""Erases a person or a device from the view, and keeps what the topics still hold of them from coming back."""

from state_schemas.times import ALWAYS, to_iso
from steadfence.gateway.view.database import Connection

_OF_A_DEVICE = {
    "journal": "issued_at <= :at",
    "visits": "starts_at <= :at",
    "inside": "since <= :stamp",
    "devices": "seen_at <= :at",
    "tracks": "ts <= :at",
}
"""While the view is being built, it may already hold what the device did afterwards."""


def forgotten_at(view: Connection, device_id: str | None, *people: str | None) -> int:
    """The latest time at which one of them was."""
    if not view.execute("SELECT 1 FROM forgotten").fetchone():
        return ALWAYS
    subjects = [("device", device_id), *(("person", name) for name in people if name)]
    found = (
        view.execute("SELECT at FROM forgotten WHERE kind = ? AND id = ?", one).fetchone() for one in subjects
    )
    return max((int(row[0]) for row in found if row), default=ALWAYS)


def forget_device(view: Connection, device_id: str, at: int) -> None:
    if _note(view, "device", device_id, at):
        named = {"id": device_id, "at": at, "stamp": to_iso(at)}
        for table, before in _OF_A_DEVICE.items():
            view.execute(f"DELETE FROM {table} WHERE device_id = :id AND {before}", named)
        unplaced = "(person_id, ts, lat, lon, accuracy_m, received_at) = (NULL, NULL, NULL, NULL, NULL, NULL)"
        view.execute(f"UPDATE devices SET {unplaced} WHERE device_id = :id AND ts <= :at", named)


def forget_traces(view: Connection, device_id: str, until: int) -> None:
    """Its records that name no person, from a time when it was a forgotten person's. It may be another's by now."""
    if _note(view, "traces", device_id, until):
        view.execute(
            "DELETE FROM journal WHERE device_id = ? AND person_id IS NULL AND issued_at <= ?",
            [device_id, until],
        )


def is_a_trace(view: Connection, device_id: str | None, issued_at: int) -> bool:
    noted = "SELECT 1 FROM forgotten WHERE kind = 'traces' AND id = ? AND at >= ?"
    return view.execute(noted, [device_id, issued_at]).fetchone() is not None


def forget_person(view: Connection, person_id: str, at: int) -> None:
    _note(view, "person", person_id, at)
    theirs = """
        SELECT device_id FROM devices WHERE person_id = :id OR (device_id = :id AND person_id IS NULL)
        UNION SELECT device_id FROM roster LEFT JOIN devices USING (device_id)
            WHERE roster.person_id = :id AND devices.person_id IS NULL"""
    for (device_id,) in view.execute(theirs, {"id": person_id}).fetchall():
        forget_device(view, device_id, at)
    for rows in (
        "journal WHERE :id IN (person_id, friend_id, recipient, owner)",
        "visits WHERE person_id = :id",
        "inside WHERE person_id = :id",
        "near WHERE :id IN (person_id, friend_id)",
        "fences WHERE owner = :id",
        "links WHERE a = :id OR b = :id",
        "roster WHERE coalesce(person_id, device_id) = :id",
    ):
        view.execute(f"DELETE FROM {rows}", {"id": person_id})


def _note(view: Connection, kind: str, name: str, at: int) -> bool:
    """False if it was known."""
    noting = "INSERT INTO forgotten VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET at = excluded.at WHERE at < excluded.at"
    return view.execute(noting, [kind, name, at]).rowcount > 0
