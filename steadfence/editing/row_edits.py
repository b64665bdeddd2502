"""Plans edits to the live job's links, roster and appointments: only what differs is written."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

from job.errors import UserError
from job.kafka.config_log import ConfigLog
from state_schemas.config import Appointment, Link, Listing, Row
from state_schemas.settings import Settings
from state_schemas.times import to_iso
from steadfence.editing.fence_edits import read_schedule
from steadfence.editing.fleet import Fleet
from steadfence.editing.standing import Standing
from steadfence.readers.appointments import FenceFor
from udfs.config.messages import Message, appointment_message, link_message, listing_message
from udfs.fences.errors import quoted

_Key = TypeVar("_Key")


class RowPlan(NamedTuple):
    edits: list[tuple[str, Row]]
    """Each record, after a word for what it does."""
    unchanged: int

    @property
    def messages(self) -> list[Message]:
        return [message_of(record) for _, record in self.edits]


def plan_links(standing: Standing, links: Iterable[Link]) -> RowPlan:
    return _plan(standing.links, {(link.a, link.b): link for link in links})


def plan_roster(standing: Standing, listings: Iterable[Listing], prune: bool = False) -> RowPlan:
    wanted = {row.device_id: row for row in listings}
    lacking = [name for name in standing.roster if prune and name not in wanted]
    return _plan(standing.roster, wanted | {name: Listing(name, removed=True) for name in lacking})


def plan_appointments(standing: Standing, appointments: Iterable[Appointment]) -> RowPlan:
    """The job knows one by its device too, so an id that moves is first taken from the device that had it."""
    wanted = {(one.id, one.device_id): one for one in appointments}
    ids = {name for name, _ in wanted}
    moved = [names for names in standing.appointments if names[0] in ids and names not in wanted]
    return _plan(
        standing.appointments, {names: Appointment(*names, removed=True) for names in moved} | wanted
    )


def plan_unlisting(standing: Standing, device_ids: list[str]) -> RowPlan:
    _require(device_ids, standing.roster, "device {} in the roster", "devices")
    return plan_roster(standing, [Listing(name, removed=True) for name in device_ids])


def plan_cancelling(standing: Standing, ids: list[str]) -> RowPlan:
    _require(ids, [name for name, _ in standing.appointments], "appointment {}", "appointments")
    wanted = set(ids)
    removals = (Appointment(*names, removed=True) for names in standing.appointments if names[0] in wanted)
    return plan_appointments(standing, removals)


def fences_of(log: ConfigLog, settings: Settings, standing: Standing, device_ids: Iterable[str]) -> FenceFor:
    """Those that are in force or yet to start, as these devices see them."""
    fleet = Fleet(standing.roster.values())
    schedule = read_schedule(log, settings, {one for name in device_ids for one in fleet.people_of(name)})
    fences = {
        key: fence
        for key in schedule.ids()
        for fence in (schedule.at(key, schedule.now), *schedule.changes(key).values())
        if fence
    }
    return partial(fleet.fence_for, fences)


def described(record: Row) -> str:
    if isinstance(record, Link):
        pair = f"{record.a} and {record.b}"
        if record.removed:
            return pair
        return (
            f"{pair}: near_m {record.near_m:.12g}, far_m {record.far_m:.12g}, "
            f"cooldown_s {record.cooldown_s:.12g}, moved_s {record.moved_s:.12g}"
        ) + (f", one_way: only {record.told} is told" if record.told else "")
    if isinstance(record, Listing):
        own = {"name": record.name, "group": "; ".join(sorted(record.groups)), "person_id": record.person_id}
        pairs = [*(pair for pair in own.items() if pair[1]), *record.metadata.items()]
        return record.device_id + ": " * bool(pairs) + ", ".join(f"{name} {value}" for name, value in pairs)
    window = f" at {record.fence_id} from {to_iso(record.opens_at)} by {to_iso(record.due_at)}"
    return f"{record.id}: {record.device_id}{'' if record.removed else window}"


def _plan(standing: Mapping[_Key, Row], wanted: Mapping[_Key, Row]) -> RowPlan:
    edits = [
        ("remove" if record.removed else "change" if key in standing else "add", record)
        for key, record in wanted.items()
        if standing.get(key) != (None if record.removed else record)
    ]
    return RowPlan(edits, len(wanted) - len(edits))


def _require(names: Iterable[str], known: Iterable[str], what: str, command: str) -> None:
    if unknown := sorted(set(names).difference(known)):
        raise UserError(
            f"There is no {what.format(', '.join(map(quoted, unknown)))}, so nothing was removed. "
            f"`steadfence {command} list` shows the ids."
        )


def message_of(record: Row) -> Message:
    if isinstance(record, Link):
        return link_message(record)
    return listing_message(record) if isinstance(record, Listing) else appointment_message(record)
