"""Keeps what `udfs.custody` needs to say whose a device is. The rule itself is there, and the job uses it too."""

from sqlite3 import Connection

from msgspec.structs import astuple

from state_schemas.own import Tenure
from udfs.custody import Custody, device_digest, handovers_in


def custody_of(view: Connection, device_id: str) -> Custody:
    found: tuple[list[Tenure], list[Tenure]] = [], []
    for is_listed, *fields in view.execute(
        "SELECT is_listed, since, person_id, named_on FROM tenures WHERE device_id IN (?, ?) ORDER BY since, rowid",
        [device_id, by_digest(device_digest(device_id))],
    ):
        found[is_listed].append(Tenure(*fields))
    forgotten = "SELECT id, at FROM forgotten WHERE kind = 'person' AND id = ?"
    people = {one.person_id for own in found for one in own if one.person_id}
    times = {name: [at] for person_id in people for name, at in view.execute(forgotten, [person_id])}
    return Custody(found[0], handovers_in(found[1]), lambda person_id: times.get(person_id, ()))


def by_digest(digest: str) -> str:
    """Stands for a device whose row was erased. No id begins with a space."""
    return f" {digest}"


def add_listed(view: Connection, device_id: str, tenure: Tenure) -> None:
    view.execute("INSERT INTO tenures VALUES (?, TRUE, ?, ?, ?)", [device_id, *astuple(tenure)])


def save_heard(view: Connection, device_id: str, heard: list[Tenure]) -> None:
    view.execute("DELETE FROM tenures WHERE device_id = ? AND NOT is_listed", [device_id])
    view.executemany(
        "INSERT INTO tenures VALUES (?, FALSE, ?, ?, ?)", [(device_id, *astuple(one)) for one in heard]
    )


def note_holder(view: Connection, device_id: str, custody: Custody) -> None:
    """For the lists of devices, which cannot ask about each."""
    view.execute(
        "UPDATE devices SET holder = ? WHERE device_id = ?", [custody.at(custody.changed_at()), device_id]
    )
