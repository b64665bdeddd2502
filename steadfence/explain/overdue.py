"""Why a device was reported overdue. It never says where the device was instead, which may be private."""

from collections.abc import Iterator
from datetime import tzinfo
from math import ceil

from state_schemas.config import Fence
from state_schemas.outputs import Overdue
from state_schemas.times import from_iso
from steadfence.explain.account import Telling, title_of
from steadfence.explain.appointments import Expectation, expectations
from steadfence.explain.fence_words import shape_words
from steadfence.explain.spelling import lasting, to_the_second, when
from steadfence.explain.terms_words import expected_words
from steadfence.fence_names import key_in
from steadfence.tables import Visit, visits_of
from steadfence.tables.folder import Folder


def overdue_account(folder: Folder, wanted: str, zone: tzinfo) -> Telling | None:
    """None if no overdue event has that id."""
    named = next((one for one in folder.overdues() if wanted in (one.id, one.retracts)), None)
    if named is None:
        return None
    device_id, key = named.device_id, key_in(named)
    expected = next(
        one for one in expectations(folder, device_id, named.fence_id, key) if named in one.events
    )
    pair = (event for event in folder.events() if event.device_id == device_id and key_in(event) == key)
    telling = Telling(title_of(named), f"overdue event {named.retracts or named.id}", named.owner)
    telling.summary = list(_summary(expected, visits_of(pair, folder.ends_at), folder.ends_at, zone))
    telling.fence = list(_fence(folder, named))
    telling.events = [
        (one.id, when(from_iso(one.issued_at), zone), _said(one, zone)) for one in expected.events
    ]
    return telling


def _summary(expected: Expectation, visits: list[Visit], ends_at: int, zone: tzinfo) -> Iterator[str]:
    yield expected_words(expected, zone)
    if expected.events[-1].retracts:
        yield "The device turned out to have been there in time, so the event was withdrawn."
    else:
        yield "The device was not seen inside in time, so it was overdue."
    before = [visit for visit in visits if visit.starts_at <= expected.due_at]
    if met := next(filter(expected.is_met_by, before), None):
        yield f"Visit {met.visit_id} began at {to_the_second(met.starts_at, zone)}."
        return
    for visit in before[-1:]:
        yield f"It had last left at {to_the_second(visit.ends_at, zone)}, in visit {visit.visit_id}."
    if after := next((visit for visit in visits if visit.starts_at > expected.due_at), None):
        late = lasting(ceil((after.starts_at - expected.due_at) / 1000))
        came = "was first seen inside" if after.enter and after.enter.cause == "initial" else "arrived"
        yield f"It {came} {late} late, at {to_the_second(after.starts_at, zone)}, in visit {after.visit_id}."
    elif not expected.events[-1].retracts:
        yield f"It had not arrived by {when(ends_at, zone)}, when the data ends."


def _fence(folder: Folder, event: Overdue) -> Iterator[str]:
    fences, wanted = (one for one in folder.inputs.config if isinstance(one, Fence)), event.fence_version
    if fence := next((one for one in fences if one.version == wanted and one.key == key_in(event)), None):
        yield f"Version {wanted} was {shape_words(fence.parts)}."
        if event.appointment_id is None:
            yield f"It expects this device during {fence.terms.expected_hours}, in {fence.terms.tz}."
    else:
        yield f"Version {wanted} is not in the data."


def _said(event: Overdue, zone: tzinfo) -> str:
    if event.retracts:
        return "It was withdrawn: fixes showed that the device had arrived in time."
    if event.last_heard_at is None:
        return "The device was reported overdue. No fix of it was known."
    return (
        f"The device was reported overdue. Its newest fix was of {when(from_iso(event.last_heard_at), zone)}."
    )
