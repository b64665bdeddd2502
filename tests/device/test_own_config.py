"""The worlds of weeks again, with private places, a roster, hours, appointments and links in them."""

import random

import pytest

from state_schemas.config import Appointment, Link, Listing
from state_schemas.times import from_iso
from tests.device.test_weeks import WEEKS_S, logged, world
from tests.story import DAY, HOUR, Live, assert_promises, ms

PEOPLE = ["ann", "bob", None]


def owned_world(seed):
    (trip, fences, others), rng = world(seed), random.Random(-seed)
    owners = {f"f{n}": rng.choice([None, *PEOPLE]) for n in range(4)}
    for fence in fences:
        terms = rng.choice(
            [{}, {"hours": "Mo-Fr 22:00-06:00"}, {"expected_hours": "09:00-10:00", "devices": ["van"]}]
        )
        fence["properties"] |= terms | {"owner": owners[fence["id"]], "tz": "Europe/London"}
    if seed % 2:
        for fix in trip.fixes:
            fix.person_id = None
    for order, at in enumerate(sorted(ms(rng.randrange(WEEKS_S)) for _ in range(24))):
        opens_at = at + rng.choice([-DAY, 0, HOUR, 3 * DAY]) * 1000
        window = opens_at, opens_at + rng.choice([0, HOUR, 2 * DAY]) * 1000
        groups, person, removed = (
            frozenset({rng.choice(["north", "south"])}),
            rng.choice(PEOPLE[:2]),
            rng.random() < 0.2,
        )
        appointment = Appointment(
            f"job-{rng.randrange(9)}", "van", rng.choice(list(owners)), *window, removed, at
        )
        listing = Listing("van", None, groups, rng.choice([person, None]), {}, removed, at, order)
        others.append(
            rng.choice([appointment, appointment, listing, listing, Link(person, "cy", starts_at=at)])
        )
    return trip, logged(fences, others), others


@pytest.mark.parametrize("seed", [*range(30), 142, 349])
def test_the_output_does_not_depend_on_when_the_config_came(seed):
    trip, log, _ = owned_world(seed)
    until = WEEKS_S + DAY
    at_once = Live(trip, log, until, step_s=until)
    assert Live(trip, log, until, step_s=2 * HOUR, restore_every=50).outputs == at_once.outputs
    assert_promises(at_once.events)
    events = at_once.stream("events")
    assert len({event.id for event in events}) == len(events)
    assert all(event.owner in (None, event.person_id) for event in events)


@pytest.mark.parametrize("seed", range(20))
def test_an_overdue_event_stands_just_where_no_visit_meets_its_appointment(seed):
    trip, fences, _ = world(seed)
    rng = random.Random(seed)
    starts = [ms(rng.randrange(WEEKS_S - 9 * DAY)) for _ in range(30)]
    made = [
        Appointment(str(n), "van", f"f{n % 3}", at, at + n * 3_600_000, starts_at=ms(0))
        for n, at in enumerate(starts)
    ]
    run = Live(trip, logged(fences, made), WEEKS_S + DAY, step_s=DAY)
    withdrawn = {event.retracts for event in run.overdues}
    standing = [e.appointment_id for e in run.overdues if not (e.retracts or e.id in withdrawn)]
    no_fence = [one.record for one in run.stream("rejected") if one.reason == "bad_appointment"]
    missed = [
        one.id
        for one in made
        if not any(f'"id":"{one.id}"' in record for record in no_fence)
        and not any(
            fence == one.fence_id and ms(entered) <= one.due_at and ms(min(left, 1e9)) >= one.opens_at
            for fence, entered, left in run.visits
        )
    ]
    assert sorted(standing) == sorted(missed)
    assert all(from_iso(event.ts) <= from_iso(event.issued_at) for event in run.overdues)
