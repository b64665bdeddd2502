"""When a device was expected at a fence, and what came of it."""

from typing import NamedTuple

from state_schemas.outputs import Overdue
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, from_iso
from steadfence.fence_names import key_in
from steadfence.tables import Visit
from steadfence.tables.appointments import not_called_off
from steadfence.tables.folder import Folder


class Expectation(NamedTuple):
    appointment_id: str | None
    """None if it comes of the fence's `expected_hours`."""
    opens_at: int | None
    """None if the appointment is not in the data."""
    due_at: int
    events: list[Overdue]
    """That it was overdue, and each withdrawal of that, in order."""

    def is_met_by(self, visit: Visit) -> bool:
        opens_at = self.due_at if self.opens_at is None else self.opens_at
        return visit.starts_at <= self.due_at and (visit.exit is None or visit.ends_at >= opens_at)


def expectations(folder: Folder, device_id: str, fence_id: str, key: str) -> list[Expectation]:
    found: dict[tuple[str | None, int], Expectation] = {
        (one.id, one.due_at): Expectation(one.id, one.opens_at, one.due_at, [])
        for one in not_called_off(folder.inputs.config).get(device_id, ())
        if one.fence_id == fence_id
    }
    events = {one.id: one for one in folder.overdues() if one.device_id == device_id and key_in(one) == key}
    for event in sorted(events.values(), key=lambda one: one.seq):
        named, due_at = event.appointment_id, from_iso(event.ts)
        new = Expectation(named, None if named else due_at, due_at, [])
        found.setdefault((named, due_at), new).events.append(event)
    return sorted(found.values(), key=lambda one: one.due_at)


def around(visit: Visit, visits: list[Visit], folder: Folder) -> list[Expectation]:
    """Those that the visit met, and those of the day before for which it was the late arrival."""
    earlier = (one.starts_at for one in visits if one.starts_at < visit.starts_at)
    since = max(max(earlier, default=BEGINNING_OF_TIME), visit.starts_at - DAY_MS)
    return [
        one
        for one in expectations(folder, visit.device_id, visit.fence_id, visit.fence_key)
        if one.is_met_by(visit) or (one.events and since < one.due_at < visit.starts_at)
    ]
