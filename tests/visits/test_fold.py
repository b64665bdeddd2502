import random

import pytest
from pytest import approx

from state_schemas.config import Forget
from state_schemas.settings import Settings
from state_schemas.times import from_iso
from steadfence.tables import visits_of
from tests.story import DAY, HOUR, Replay, Trip, circle, ms
from tests.visits.stories import TOWN, detour, errand, hostile, through_a_tunnel


def test_a_visit_is_open_then_revisable_then_final():
    enter, leaving = events = Replay(errand(), [circle(name="depot", customer="Acme")]).events
    [visit] = visits_of([enter], ms(100))
    assert (visit.status, visit.departure, visit.length_s) == ("open", None, approx(30, abs=0.02))
    [visit] = visits_of(events, ms(DAY))
    assert (visit.status, visit.length_s) == ("revisable", leaving.duration_s)
    assert (visit.visit_id, visit.metadata) == (enter.visit_id, {"customer": "Acme"})
    assert visits_of(events, ms(DAY + 2 * HOUR))[0].status == "final"
    statuses = [visits_of(events, ms(hours * HOUR), [Settings(backlog_s=60)])[0].status for hours in (4, 6)]
    assert statuses == ["revisable", "final"], (
        "the fixes behind an exit may turn out to be strays for five hours"
    )


def test_a_confirmation_brings_the_better_time():
    enter, confirmed, _ = events = Replay(through_a_tunnel(), [TOWN]).events
    assert visits_of([enter], ms(60))[0].provisional
    [visit] = visits_of(events, ms(HOUR))
    assert visit.arrival == from_iso(confirmed.ts) < from_iso(enter.ts) - 1000
    assert (visit.enter.event_id, visit.provisional) == (enter.id, False)


def test_a_withdrawn_enter_leaves_no_visit():
    events = Replay(detour(), [circle(150)]).events
    assert len(visits_of(events[:2], ms(HOUR))) == 1
    assert visits_of(events, ms(HOUR)) == visits_of(events[2:], ms(HOUR)) == []


def test_a_withdrawn_exit_opens_the_visit_again():
    trip = Trip().fix(950).drive(1900, speed=25).wait(18).park(1940).drive(2200).park(2200)
    events = Replay(trip, [TOWN]).events
    stages = [visits_of(events[:count], ms(HOUR))[0] for count in (2, 3, 4)]
    assert [(visit.status, visit.provisional, visit.corrections) for visit in stages] == [
        ("revisable", True, 0),
        ("open", False, 1),
        ("revisable", False, 1),
    ]
    [alone] = visits_of(events[2:3], ms(HOUR))
    assert (alone.status, alone.arrival, alone.length_s) == ("open", None, None)


def test_an_exit_without_its_enter_states_the_arrival():
    enter, leaving = Replay(errand(), [circle()]).events
    [visit] = visits_of([leaving], ms(HOUR))
    assert (visit.enter, visit.arrival) == (None, from_iso(enter.ts))


def test_the_visit_of_a_forgotten_device_is_final_at_once():
    events = Replay(Trip().park(0), [circle()], config=[Forget("device", "van", ms(60))]).events
    [visit] = visits_of(events, ms(70))
    assert (visit.exit.cause, visit.status) == ("forgotten", "final")


@pytest.mark.parametrize("seed", range(25))
def test_visits_are_the_standing_events_in_any_order_and_final_ones_never_change(seed):
    settings = Settings(backlog_s=400)
    *_, replay = hostile(seed, settings=settings)
    events, visits = replay.events, visits_of(replay.events, replay.ends_at, [settings])
    edges = [edge for visit in visits for edge in (visit.enter, visit.dwell, visit.exit) if edge]
    assert sorted(edge.event_id for edge in edges) == sorted(event.id for event in replay.standing)
    assert (
        visits_of(random.Random(seed).sample(events * 2, len(events) * 2), replay.ends_at, [settings])
        == visits
    )
    for count, event in enumerate(events):
        so_far = visits_of(events[:count], from_iso(event.issued_at) - 1, [settings])
        assert all(visit in visits for visit in so_far if visit.status == "final")
