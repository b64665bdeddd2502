"""A family app: everyone has a home of their own, and it is the parent who is told."""

import pytest
from msgspec import json

from state_schemas.codec import Decoder
from state_schemas.config import Forget, Link, Listing
from state_schemas.own import Owner
from tests.device.test_weeks import logged
from tests.people.stages import People
from tests.stories.test_haulage import arriving
from tests.story import DAY, HOUR, Live, Replay, Trip, circle, config_of, ms
from udfs.people import owner


def home(whose, x=0, **more):
    return circle(x=x, name="home", owner=whose, **more)


def phone(whose, name=None):
    return Trip(name or f"{whose}-phone", person_id=whose)


def test_each_has_their_own_home_on_every_device_and_nobody_elses():
    trips = [phone("ann"), phone("ann", "watch"), phone("bob"), Trip("tag"), Trip("stranger")]
    fences = [home("ann", note="ann's"), home("bob", x=5000), home("tag", note="tag's")]
    people = People([arriving(100, trip) for trip in trips], fences, [Listing("tag", stands_in=True)])
    assert [
        (e.device_id, e.person_id, e.fence_id, e.owner, e.metadata["note"]) for e in people.stream("events")
    ] == [
        ("ann-phone", "ann", "home", "ann", "ann's"),
        ("watch", "ann", "home", "ann", "ann's"),
        ("tag", None, "home", "tag", "tag's"),
    ]
    assert [alert.to for alert in people.stream("alerts")] == ["ann", "tag"]


def test_a_private_place_and_a_shared_fence_may_have_one_id():
    run = Replay(arriving(100, phone("ann")), [home("ann"), circle(name="home")])
    assert sorted(event.owner or "" for event in run.events) == ["", "ann"]


def test_both_parents_are_told_and_both_hear_if_it_was_wrong():
    school = circle(name="school", people=["kid"], notify=["mum", "dad"], alert_on="dwell", dwell_s=600)
    trip = arriving(100, phone("kid")).drive(400, late=HOUR).park(400, late=HOUR)
    alerts = People([trip, arriving(100, phone("other"))], [school]).stream("alerts")
    assert [(alert.type, alert.to, alert.person_id) for alert in alerts] == [
        (kind, to, "kid") for kind in ("geofence_dwell", "geofence_dwell_corrected") for to in ("dad", "mum")
    ]
    assert [alert.retracts for alert in alerts[2:]] == [alert.id for alert in alerts[:2]]
    assert len({alert.id for alert in alerts}) == 4


@pytest.mark.parametrize("nobody", [{"people": []}, {"notify": []}, {"alert_on": []}])
def test_an_empty_list_is_nobody(nobody):
    assert People([arriving(100, phone("kid"))], [circle(**nobody)]).alerts == []


def test_edits_to_a_place_open_and_close_a_sleeping_phones_visits_at_once():
    fences = [home("ann", at=HOUR), home("ann", x=900, at=2 * HOUR), home("ann", at=3 * HOUR)]
    fences.append(home("ann", at=4 * HOUR, removed=True))
    run = Live(arriving(100, phone("ann")), logged(fences), 5 * HOUR, step_s=5)
    assert run.kinds == [
        "enter:fence_changed",
        "exit:fence_changed",
        "enter:fence_changed",
        "exit:fence_removed",
    ]
    assert (run.times, run.overdue) == ([HOUR, 2 * HOUR, 3 * HOUR, 4 * HOUR], [])
    assert [key for key in run.broadcast if "home" in key] == []


def test_the_roster_names_the_person_of_a_tracker_that_cannot():
    run = Replay(arriving(100, Trip("tag")), [home("gran")], config=[Listing("tag", person_id="gran")])
    assert [(event.person_id, event.owner) for event in run.events] == [("gran", "gran")]


def test_a_shared_cars_next_driver_and_the_last_learn_nothing_of_each_other():
    trip = arriving(100, Trip("car", person_id="ann")).wait(600).park(5000, person_id="bob")
    run = Replay(trip, [home("ann"), home("bob", x=5000)])
    assert [(e.type, e.person_id, e.owner) for e in run.events] == [
        ("geofence_enter", "ann", "ann"),
        ("geofence_exit", "ann", "ann"),
        ("geofence_enter", "bob", "bob"),
    ]
    assert run.events[1].lon == pytest.approx(5.0), "it must not say where Bob is"


@pytest.mark.parametrize("by_roster", [False, True])
def test_forgetting_a_person_ends_their_visits_and_erases_their_places(by_roster):
    named = {} if by_roster else {"person_id": "ann"}
    trip = arriving(100, Trip(**named))
    config = [Listing("van", "Ann's phone", person_id="ann")] * by_roster + [
        Forget("person", "ann", ms(HOUR))
    ]
    scheduled = ms(1), config_of([home("ann", at=DAY)])[1]
    log = [*logged([home("ann", street="Elm Road")], config), scheduled]
    soon = Live(trip, log, HOUR + 60, step_s=5)
    assert soon.kinds == ["enter", "exit:forgotten"]
    stored = b"".join([*soon.pages.values(), *soon.owners.values(), soon.stored or b""])
    assert b"Elm Road" not in stored and b"Ann's phone" not in stored

    later = Live(trip.wait(2 * DAY).park(0), log, 30 * DAY, step_s=DAY // 4)
    assert (later.kinds, later.stored, later.pages) == (soon.kinds, None, {})


def test_after_a_forget_new_places_reach_the_same_phone():
    trip = arriving(100, phone("ann")).wait(HOUR).park(0)
    log = logged([home("ann"), home("ann", at=2 * HOUR)], [Forget("person", "ann", ms(HOUR))])
    assert Live(trip, log, 3 * HOUR, step_s=30).kinds == ["enter", "exit:forgotten", "enter:fence_changed"]


def test_a_one_way_link_tells_only_the_parent():
    trips = [phone("mum").park(0), phone("kid").park(50)]
    people = People(trips, config=[Link("kid", "mum", told="mum")], until=60)
    assert (people.told("mum"), people.told("kid")) == (["nearby"], [])
    assert [alert.to for alert in people.stream("alerts")] == ["mum"]


def test_whoever_is_no_longer_told_is_not_left_with_a_friend_nearby():
    trips = [phone("mum").park(0), phone("kid").park(50)]
    people = People(
        trips, config=[Link("kid", "mum"), Link("kid", "mum", starts_at=ms(40), told="mum")], until=60
    )
    assert (people.told("kid")[-1], people.told("mum")[-1]) == ("departed:unlinked", "nearby")


def test_other_peoples_places_and_links_cost_a_device_nothing():
    trip = phone("ann").park(0, seconds=600)
    others = [home(f"person-{n}", at=n) for n in range(1, 600, 3)]
    links = [Link(f"person-{n}", f"person-{n + 1}", starts_at=ms(n)) for n in range(600)]
    alone, among = (
        Live(trip, logged([home("ann"), *more], also), 700, 1) for more, also in (([], []), (others, links))
    )
    assert (among.wakes, among.stored, among.pages, among.outputs) == (
        alone.wakes,
        alone.stored,
        alone.pages,
        alone.outputs,
    )
    assert b"person-" not in json.encode(among.events)


def test_a_place_past_the_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(owner, "MAX_PLACES", 2)
    run = Replay(Trip(), [circle(name=name, owner="ann") for name in "abca"])
    assert [rejected.detail[:9] for rejected in run.stream("rejected")] == ["fence 'c'"]
    assert len(Decoder(Owner)(run.owners["ann"]).holding.places) == 2
