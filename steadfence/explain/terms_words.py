"""Why the fence applied, what is billed, and who was expected. No person is named."""

from collections.abc import Iterator
from datetime import tzinfo
from math import ceil

from state_schemas.config import Terms
from steadfence.explain.appointments import Expectation
from steadfence.explain.case import Case
from steadfence.explain.spelling import lasting, to_the_second, when
from steadfence.tables import Visit
from udfs.fences.hours import Span

_SPANS_SHOWN = 7


def hours_words(terms: Terms) -> str:
    return f"Its hours are {terms.hours}, in {terms.tz}." if terms.hours else "It counts at all hours."


def audience_words(case: Case, at: int) -> Iterator[str]:
    fence, device_id = case.catalog.drawn_at(case.fence_key, at).fence, case.device_id
    fix = next((fix for fix in reversed(case.fixes) if fix.ts <= at), None)
    listing = case.catalog.listing_at(at)
    source = ""
    person_id = case.catalog.person_for(device_id, fix, at) if fix else case.events[0].person_id
    if fix and fix.person_id:
        source = (
            ", as the roster says" if listing and listing.person_id == fix.person_id else ", as its fixes say"
        )
    if fence.owner and fence.owner == case.catalog.stand_in(device_id, at):
        yield "It is the device's own private place."
    elif fence.owner:
        yield f"It is a private place, and the device is its owner's{source}."
    groups = [fix.group] if fix and fix.group else sorted(listing.groups) if listing else []
    listed = {group.casefold() for group in fence.groups or ()}
    if device_id in (fence.devices or ()):
        yield "It lists this device."
    elif person_id in (fence.people or ()):
        yield f"It lists the person whose device this is{source}."
    elif fix and (group := next((one for one in groups if one.casefold() in listed), None)):
        says = "its fixes say" if fix.group else "the roster says"
        yield f"It lists the group {group}, which the device is in, as {says}."


def billing_words(case: Case, visit: Visit, zone: tzinfo) -> Iterator[str]:
    bill = case.billing.of(visit, visit.starts_at, visit.ends_at)
    booked = visit.appointment if visit.appointment and visit.appointment.opens_at > visit.starts_at else None
    if not (bill and (case.billing.has_terms or booked)):
        return
    spans = _joined(case.billing.spans(visit, visit.starts_at, visit.ends_at))
    if not spans:
        yield "None of it was within the fence's hours."
    elif spans == [(visit.starts_at, visit.ends_at)]:
        yield "All of it was within the fence's hours."
    else:
        shown = [
            f"from {to_the_second(start, zone)} to {to_the_second(end, zone)}"
            for start, end in spans[:_SPANS_SHOWN]
        ]
        more = f", and {len(spans) - len(shown):,} more" if len(spans) > len(shown) else ""
        yield f"Within the fence's hours it lasted {lasting(round(bill.in_hours_s))}: {', '.join(shown)}{more}."
    if booked:
        opened = to_the_second(booked.opens_at, zone)
        yield f"It came early, so its time counts from {opened}, when appointment {booked.id} opened."
    free = f"The first {lasting(free_s)} of that is free. " if (free_s := case.billing.free_s(visit)) else ""
    yield f"{free if spans else ''}Billable{'' if visit.exit else ' so far'}: {lasting(round(bill.billable_s))}."


def expected_words(expected: Expectation, zone: tzinfo) -> str:
    due = when(expected.due_at, zone)
    if expected.appointment_id is None:
        return f"The fence's expected hours began at {due}."
    if expected.opens_at is None:
        return f"Appointment {expected.appointment_id} was due by {due}."
    return f"Appointment {expected.appointment_id} was from {when(expected.opens_at, zone)} to {due}."


def appointment_words(case: Case, visit: Visit, zone: tzinfo) -> Iterator[str]:
    for expected in case.expectations:
        yield expected_words(expected, zone)
        if expected.is_met_by(visit):
            yield "This visit was in time."
        else:
            yield f"This visit began {lasting(ceil((visit.starts_at - expected.due_at) / 1000))} late."
        if expected.events:
            last = expected.events[-1]
            withdrawn = ", which was withdrawn" if last.retracts else ""
            yield f"The device was reported overdue in event {last.retracts or last.id}{withdrawn}."


def _joined(spans: Iterator[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in spans:
        joined.append((joined.pop()[0] if joined and joined[-1][1] == start else start, end))
    return joined
