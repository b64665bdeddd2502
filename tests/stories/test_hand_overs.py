"""A device changes hands, and two people with one id are not the same."""

import pytest

from state_schemas.config import Forget, Link, Listing
from tests.device.test_weeks import logged
from tests.people.stages import People
from tests.stories.test_family import home
from tests.stories.test_haulage import arriving
from tests.story import DAY, HOUR, Live, Replay, Trip, circle, ms


def given_to(person_id, at, **more):
    return Listing("van", person_id=person_id, starts_at=ms(at), **more)


def told(run):
    return [(event.type.removeprefix("geofence_"), event.fence_id, event.person_id) for event in run.events]


def nameless(trip, after):
    for fix in trip.fixes:
        fix.person_id = fix.person_id if fix.ts < ms(after) else None
    return trip


def test_the_roster_takes_a_device_from_the_person_whom_its_earlier_fixes_named():
    trip = nameless(Trip(person_id="ann").park(900, seconds=100).drive(0).park(0), after=50)
    run = Replay(trip, [circle(), home("ann"), home("bob")], config=[given_to("bob", 60)])
    assert told(run) == [("enter", "home", "bob"), ("enter", "depot", "bob")]
    assert [event.owner for event in run.events] == ["bob", None]


def test_the_next_holder_learns_nothing_of_where_the_last_one_left_it():
    fences = [circle(dwell_s=2 * HOUR), home("bob"), circle(name="new", at=3 * HOUR)]
    trip = arriving(100, Trip()).wait(4 * HOUR).park(9000)
    config = [given_to("ann", 0), given_to("bob", HOUR, name="Bob's")]
    run = Replay(trip, fences, 5 * HOUR, config=config)
    assert told(run)[0] == ("enter", "depot", "ann")
    assert [person_id for _, _, person_id in told(run)[1:]] == [None] * 4
    assert all(one.ts >= "2024-05-06T12" for one in run.stream("signal") if one.person_id == "bob")


def test_a_visit_is_one_visit_when_the_driver_changes_and_each_has_their_own_part():
    trip = arriving(100, Trip(person_id="dan")).park(0, person_id="dora").drive(900, person_id="dora")
    enter, leaving = Replay(trip, [circle()]).events
    assert (enter.person_id, enter.handed_over, leaving.person_id, leaving.handed_over) == (
        "dan",
        False,
        "dora",
        True,
    )
    assert enter.visit_id == leaving.visit_id


def test_a_backlog_is_whose_it_was_at_the_time():
    trip = (
        Trip().park(900).drive(0, late=HOUR).park(0, late=HOUR).drive(900, late=HOUR).park(900, seconds=600)
    )
    run = Replay(trip, [circle()], config=[given_to("ann", 0), given_to("bob", 400)])
    assert told(run) == [("enter", "depot", "ann"), ("exit", "depot", "ann")]


def test_a_late_fix_that_names_a_third_driver_gives_only_its_own_time_to_them():
    trip = Trip(person_id="dan").park(900)
    trip.drive(0, late=200, person_id="eve").park(0, late=200, person_id="eve").drive(
        900, late=200, person_id="eve"
    )
    trip.park(900, seconds=400).drive(0, person_id=None).park(0, person_id=None)
    assert [person_id for *_, person_id in told(Replay(trip, [circle()]))] == ["eve", "eve", "dan"]


def test_a_correction_reaches_whoever_had_the_event():
    trip = arriving(100, Trip()).drive(400, late=HOUR).park(400, late=HOUR)
    run = Replay(
        trip, [circle(dwell_s=600)], config=[given_to("ann", 0), given_to("bob", 1800, name="Bob's")]
    )
    assert ("dwell_corrected", "depot", "ann") in told(run)
    assert {(event.person_id, event.device_name) for event in run.events} == {("ann", None)}


@pytest.mark.parametrize("first", [{"person_id": "ann"}, {}])
def test_forgetting_the_last_holder_leaves_the_next_one_alone(first):
    trip = nameless(arriving(100, Trip(**first)).park(0, seconds=HOUR, every=60).drive(900), after=200)
    config = [*[given_to("ann", 0)] * (not first), given_to("bob", 600), Forget("person", "ann", ms(1200))]
    run = Live(trip, logged([circle()], config), 2 * HOUR, step_s=20)
    assert told(run) == [("enter", "depot", "ann"), ("exit", "depot", "bob")]
    assert (run.kinds, run.stream("rejected")) == (["enter", "exit"], [])
    assert [[visit.person_id for visit in one.visits] for one in run.stream("open")] == [["ann"], [None], []]
    later = Live(
        trip.wait(14 * DAY).park(0, person_id=None), logged([circle()], config), 16 * DAY, step_s=HOUR
    )
    assert b"ann" not in b"".join([later.stored, *later.pages.values(), *later.owners.values()])


def test_forgetting_someone_who_was_given_a_device_and_never_used_it_leaves_the_last_holders_visit():
    config = [given_to("ann", 0), given_to("bob", 600), Forget("person", "bob", ms(1200))]
    assert Live(arriving(100, Trip()), logged([circle()], config), HOUR, step_s=20).kinds == ["enter"]


def test_a_device_is_not_the_person_with_its_id():
    fences = [home("42"), circle(name="club", people=["42"]), circle()]
    config = [Link("42", "bob"), Forget("person", "42", ms(HOUR))]
    people = People(
        [arriving(100, Trip("42")), Trip("phone", person_id="bob").park(0, seconds=200)], fences, config
    )
    assert {(one.fence_id, one.cause) for one in people.stream("events", device_id="42")} == {
        ("depot", "crossing")
    }
    assert people.stream("proximity") == []


@pytest.mark.parametrize(
    ("kind", "alerted"), [("device", ["42", "phone", "42"]), ("person", ["42", "phone", "phone"])]
)
def test_a_device_and_a_person_with_one_id_have_cooldowns_of_their_own(kind, alerted):
    def twice(start, trip):
        return arriving(start, trip).drive(900).park(900, seconds=600).drive(0).park(0)

    trips = [twice(100, Trip("42")), twice(110, Trip("phone", person_id="42"))]
    people = People(trips, [circle(alert_on="enter")], [Forget(kind, "42", ms(400))])
    assert [alert.device_id for alert in people.stream("alerts")] == alerted


@pytest.mark.parametrize(
    ("named", "config", "days"),
    [
        ({}, [], 9),
        ({"person_id": "ann"}, [Forget("device", "van", ms(HOUR))], 14),
        ({"person_id": "ann"}, [], 373),
    ],
)
def test_no_stage_keeps_the_id_of_a_device_that_is_forgotten_or_evicted(named, config, days):
    run = Live(Trip(**named).park(900), logged([home("ann")], config), days * DAY, step_s=DAY)
    assert (run.stored, run.pages) == (None, {})
    assert list(run.owners) == ["ann"] and b"van" not in run.owners["ann"]


def test_a_device_that_the_roster_gives_out_still_gets_new_places_after_a_year():
    log = logged([circle(), home("ann", at=380 * DAY)], [given_to("ann", 0)])
    assert told(Live(arriving(100, Trip()), log, 381 * DAY, step_s=DAY))[-1] == ("enter", "home", "ann")


def test_a_device_that_was_taken_back_does_not_return_to_her_when_the_rows_are_old():
    trip = nameless(Trip(person_id="ann").park(0).wait(20 * DAY).park(0).drive(900), after=100)
    rows = [given_to("bob", HOUR), given_to(None, 2 * HOUR)]
    run = Live(trip, logged([circle()], rows), 21 * DAY, step_s=HOUR)
    assert told(run) == [("enter", "depot", "ann"), ("exit", "depot", None)]
