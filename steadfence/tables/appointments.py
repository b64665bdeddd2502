"""Which appointment a visit was for."""

from collections.abc import Iterable

from state_schemas.config import Appointment
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, NEVER
from steadfence.tables.visit import Visit


def not_called_off(config: Iterable[object]) -> dict[str, list[Appointment]]:
    """By device. An edit takes the place of an appointment only until that falls due."""
    edits = sorted(
        (one for one in config if isinstance(one, Appointment)), key=lambda one: (one.starts_at, one.order)
    )
    kept, edited_at = dict[str, list[Appointment]](), dict[tuple[str, str], int]()
    for one in reversed(edits):
        if not one.removed and edited_at.get((one.device_id, one.id), NEVER) > max(one.due_at, one.starts_at):
            kept.setdefault(one.device_id, []).append(one)
        edited_at[one.device_id, one.id] = one.starts_at
    return {device_id: own[::-1] for device_id, own in kept.items()}


def appointment_for(
    visit: Visit, appointments: Iterable[Appointment], left_before_at: int
) -> Appointment | None:
    """An appointment goes to the first visit that lasts into its window or begins within a day after it.

    `left_before_at` is when the device's visit before this one to the same fence ended. If several appointments go to
    one visit, it is for the first that it met, or else for the one that it missed by least.
    """
    # A visit that goes on is an early arrival only if it has begun within a day of the window.
    ends_at = visit.departure or max(visit.ends_at, visit.starts_at + DAY_MS)
    own = [
        one
        for one in appointments
        if one.fence_id == visit.fence_id
        and left_before_at < one.opens_at <= ends_at
        and visit.starts_at < one.due_at + DAY_MS
    ]
    return min(
        own,
        key=lambda one: (one.due_at < visit.starts_at, abs(one.due_at - visit.starts_at), one.id),
        default=None,
    )


def assign(visits: Iterable[Visit], appointments: list[Appointment]) -> None:
    """Takes one device's visits, in order of arrival, and its appointments."""
    left_at: dict[str, int] = {}
    for visit in visits if appointments else ():
        visit.appointment = appointment_for(
            visit, appointments, left_at.get(visit.fence_id, BEGINNING_OF_TIME)
        )
        left_at[visit.fence_id] = visit.ends_at
