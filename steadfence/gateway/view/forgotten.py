"""Erases a person or a device from the view, and keeps what the topics still hold of them from coming back.

Besides `person` and `device`, the table `forgotten` has two kinds. A `visit` is one whose ENTER was erased. An
`unlisted` person was forgotten by a record that does not say which devices the roster had given them.
"""

import msgspec

from state_schemas.config import Forget
from state_schemas.own import Tenure
from state_schemas.times import BEGINNING_OF_TIME, to_iso
from steadfence.erased import nameless_exit
from steadfence.gateway.view.custody import add_listed, by_digest, custody_of, note_holder
from steadfence.gateway.view.database import Connection
from steadfence.gateway.view.events import decode_event, enter_of, fold_visit
from udfs.custody import Custody

_UNPLACED = "(person_id, ts, lat, lon, accuracy_m, received_at) = (NULL, NULL, NULL, NULL, NULL, NULL)"
_OF_A_DEVICE = {
    "journal": "issued_at <= :at",
    "visits": "starts_at <= :at",
    "inside": "since <= :stamp",
    "devices": "seen_at <= :at",
    "tracks": "ts <= :at",
    "tenures": "since <= :at",
}
"""While the view is being built, it may already hold what the device did afterwards."""


def forgotten_at(view: Connection, device_id: str | None, *people: str | None) -> int:
    """The latest time at which one of them was."""
    if not view.execute("SELECT 1 FROM forgotten").fetchone():
        return BEGINNING_OF_TIME
    subjects = [("device", device_id), *(("person", name) for name in people if name)]
    found = (
        view.execute("SELECT at FROM forgotten WHERE kind = ? AND id = ?", one).fetchone() for one in subjects
    )
    return max((int(row[0]) for row in found if row), default=BEGINNING_OF_TIME)


def is_noted(view: Connection, kind: str, name: str | None) -> bool:
    return (
        view.execute("SELECT 1 FROM forgotten WHERE kind = ? AND id = ?", [kind, name]).fetchone() is not None
    )


def forget_device(view: Connection, device_id: str, at: int) -> None:
    if _note(view, "device", device_id, at):
        named = {"id": device_id, "at": at, "stamp": to_iso(at)}
        for table, before in _OF_A_DEVICE.items():
            view.execute(f"DELETE FROM {table} WHERE device_id = :id AND {before}", named)
        view.execute(f"UPDATE devices SET {_UNPLACED} WHERE device_id = :id AND ts <= :at", named)
        # A row that was erased when its person was forgotten is known only by a digest, and ends here too.
        add_listed(view, device_id, Tenure(at, None))


def forget_visit(view: Connection, visit_id: str, at: int) -> None:
    _note(view, "visit", visit_id, at)


def forget_person(view: Connection, forget: Forget) -> None:
    """It erases what was recorded while a device was theirs, and leaves the rest of that device's record."""
    named = {"id": forget.id}
    _note(view, "person", forget.id, forget.starts_at)
    if forget.held is None:
        _note(view, "unlisted", forget.id, forget.starts_at)
    for digest, since in forget.held or ():
        add_listed(view, by_digest(digest), Tenure(since, forget.id))
    _erase_events(view, forget.id, forget.starts_at)
    theirs = """SELECT device_id FROM tenures WHERE person_id = :id
        UNION SELECT device_id FROM journal WHERE person_id = :id AND device_id NOT NULL"""
    for (device_id,) in view.execute(theirs, named).fetchall():
        view.execute("DELETE FROM tracks WHERE device_id = ? AND person_id = ?", [device_id, forget.id])
        erase_unstamped(view, device_id, custody := custody_of(view, device_id))
        note_holder(view, device_id, custody)
    for rows in (
        "journal WHERE :id IN (person_id, friend_id, recipient, owner)",
        "devices WHERE person_id = :id",
        "visits WHERE person_id = :id",
        "inside WHERE person_id = :id",
        "near WHERE :id IN (person_id, friend_id)",
        "fences WHERE owner = :id",
        "links WHERE a = :id OR b = :id",
        "invitations WHERE sender = :id OR recipient = :id",
        "pauses WHERE person_id = :id",
        "roster WHERE person_id = :id",
    ):
        view.execute(f"DELETE FROM {rows}", named)


def erase_unstamped(view: Connection, device_id: str, custody: Custody) -> None:
    """Erases the records that name nobody, from the times at which the device was a forgotten person's.

    A message that could not be read is one such. So is much of what release 0.2.0 wrote.
    """
    times = {
        person_id: at
        for person_id in custody.people()
        if (at := forgotten_at(view, None, person_id)) > BEGINNING_OF_TIME
    }
    unstamped = (
        "SELECT seq, issued_at FROM journal WHERE device_id = ? AND person_id IS NULL AND visit_id IS NULL"
    )
    for seq, issued_at in view.execute(unstamped, [device_id]).fetchall() if times else ():
        if issued_at < times.get(custody.at(issued_at) or "", BEGINNING_OF_TIME):
            view.execute("DELETE FROM journal WHERE seq = ?", [seq])


def learn_whose(view: Connection, device_id: str, person_id: str, at: int) -> None:
    """The job has ended this person's visit as forgotten. If the log no longer says that it was theirs, this does."""
    if is_noted(view, "unlisted", person_id) and person_id not in custody_of(view, device_id).people():
        add_listed(view, device_id, Tenure(BEGINNING_OF_TIME, person_id))
        nobodys, values = "device_id = ? AND person_id IS NULL AND ts < ?", [device_id, at]
        view.execute(f"DELETE FROM tracks WHERE {nobodys}", values)
        view.execute(f"DELETE FROM devices WHERE {nobodys}", values)
        erase_unstamped(view, device_id, custody_of(view, device_id))


def _erase_events(view: Connection, person_id: str, at: int) -> None:
    """A visit that another person began or ended goes on without this one's part."""
    theirs = "SELECT DISTINCT visit_id FROM journal WHERE person_id = ? AND visit_id NOT NULL"
    for (visit_id,) in view.execute(theirs, [person_id]).fetchall():
        if (enter := enter_of(view, visit_id)) and enter.person_id == person_id:
            enter = None
            forget_visit(view, visit_id, at)
            view.execute("DELETE FROM journal WHERE visit_id = ? AND person_id IS NULL", [visit_id])
        own = "SELECT seq, data FROM journal WHERE visit_id = ? AND person_id = ?"
        for seq, data in view.execute(own, [visit_id, person_id]).fetchall():
            if left := nameless_exit(decode_event(data), enter):
                values = [msgspec.json.encode(left).decode(), seq]
                view.execute("UPDATE journal SET person_id = NULL, data = ? WHERE seq = ?", values)
            else:
                view.execute("DELETE FROM journal WHERE seq = ?", [seq])
        fold_visit(view, visit_id)


def _note(view: Connection, kind: str, name: str, at: int) -> bool:
    """False if it was known."""
    noting = "INSERT INTO forgotten VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET at = excluded.at WHERE at < excluded.at"
    return view.execute(noting, [kind, name, at]).rowcount > 0
