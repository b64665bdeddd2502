import pytest

from state_schemas.config import Forget
from tests.people.stages import People
from tests.story import DAY, HOUR, Trip, circle, ms, removal


def visits(*waits_s, **who):
    """One visit, and another after each wait."""
    trip = Trip(**who).park(300)
    for wait_s in (*waits_s, 20):
        trip.drive(0).park(0).drive(300).park(300).park(300, seconds=wait_s, every=20)
    return trip


def test_a_return_within_the_hour_is_a_new_event_and_no_new_alert():
    people = People([visits(2400, 1400)], [circle()])
    assert len(people.stream("events")) == 6
    assert people.alerts == ["enter", "exit"] * 2
    assert [alert.event_id for alert in people.stream("alerts")[2:]] == [
        e.id for e in people.stream("events")[4:]
    ]
    assert [wanted.in_past_hour for wanted in people.wanted] == [1, 1, 2, 2, 2, 2]


@pytest.mark.parametrize(("rules", "count"), [({"policy": "safety"}, 4), ({"cooldown_s": 60}, 4), ({}, 2)])
def test_a_fence_sets_its_cooldown_and_safety_has_none(rules, count):
    assert len(People([visits(100)], [circle(**rules)]).alerts) == count


def test_each_fence_has_its_own_cooldown():
    assert People([visits()], [circle(), circle(60, name="inner")]).alerts == [
        "enter",
        "enter",
        "exit",
        "exit",
    ]


def test_a_persons_devices_share_one_alert_and_strangers_do_not():
    phone, watch = (visits(device_id=name, person_id="region") for name in ("phone", "watch"))
    people = People([phone, watch, visits()], [circle()])
    assert [(a.person_id, a.device_id) for a in people.stream("alerts", type="geofence_enter")] == [
        ("region", "phone"),
        (None, "van"),
    ]


def test_first_sight_and_edits_do_not_alert():
    fences = [circle(), removal(at=60), circle(name="new", at=30, dwell_s=10)]
    people = People([Trip().park(0)], fences)
    assert (len(people.stream("events")), people.alerts) == (4, [])


@pytest.mark.parametrize(("reappears_m", "alerts"), [(-1625, ["enter"]), (-2060, [])])
def test_a_provisional_event_alerts_only_once_confirmed(reappears_m, alerts):
    people = People([Trip().fix(-3050).drive(-2100, speed=25).wait(18).park(reappears_m)], [circle(2000)])
    provisional, resolution = people.stream("events")
    assert people.alerts == alerts
    assert all(
        (a.event_id, a.issued_at) == (provisional.id, resolution.issued_at) for a in people.stream("alerts")
    )


def test_a_retracted_alert_is_followed_by_a_retraction_and_frees_its_cooldown():
    trip = Trip().park(0).wait(700).park(20_000).wait(400).park(0, seconds=700, every=10)
    people = People([trip], [circle(dwell_s=600, devices=["van"])])
    dwell, retraction, again = (alert for alert in people.stream("alerts") if "dwell" in alert.type)
    assert (retraction.type, retraction.retracts, again.type) == (
        "geofence_dwell_corrected",
        dwell.id,
        dwell.type,
    )


def test_a_backlog_of_many_arrivals_buzzes_once():
    trip = visits(HOUR, HOUR)
    for fix in trip.fixes:
        fix.received_at = ms(3 * HOUR)
    assert People([trip], [circle()]).alerts == ["enter", "exit"]


def test_cooldowns_are_dropped_in_time_and_when_the_person_is_forgotten():
    trips = [visits(person_id="region")]
    assert People(trips, [circle()]).left
    assert People(trips, [circle()], until=2 * DAY).left == {}
    assert People(trips, [circle()], [Forget("person", "region", ms(500))]).left == {}
