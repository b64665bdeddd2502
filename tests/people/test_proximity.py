import math
import random
from itertools import pairwise

import msgspec
import pytest

from state_schemas.config import Forget, Link
from state_schemas.times import to_iso
from tests.people.stages import People
from tests.story import HOUR, Trip, circle, ms, phone_of, seconds
from udfs.device.addressed import Addressed
from udfs.device.notices import POLL_MS

LINK = Link("home", "rider")


def at_home(seconds=HOUR):
    return phone_of("home").park(0, seconds=seconds, every=30)


def rider(*stops, **who):
    """Each stop is a distance and how many minutes are spent there."""
    trip = Trip(**{"device_id": "rider", "person_id": "rider"} | who)
    for x, minutes in stops:
        trip.park(x, seconds=60 * minutes, every=30)
    return trip


def test_an_hours_ride_along_the_line_is_one_alert():
    trip = phone_of("rider")
    for n in range(120):
        radius_m, angle = 5000 + 200 * math.sin(n), n / 40
        trip.fix(radius_m * math.cos(angle), radius_m * math.sin(angle), after=30)
    people = People([at_home(), trip], config=[LINK], until=HOUR)
    assert people.told("home") == people.told("rider") == ["nearby"]
    assert [(a.person_id, a.friend_id) for a in people.stream("alerts")] == [
        ("home", "rider"),
        ("rider", "home"),
    ]


def test_leaving_and_returning_within_the_hour_is_two_events_and_one_alert():
    people = People(
        [at_home(), rider((4500, 5), (5900, 5), (6200, 5), (5100, 5), (4900, 40))], config=[LINK], until=HOUR
    )
    assert people.told("home") == ["nearby", "departed", "nearby"]
    assert [seconds(e.ts) for e in people.stream("proximity", person_id="home", type="friend_departed")] == [
        630
    ]
    assert len(people.stream("alerts", person_id="home")) == 1


def test_a_friend_who_goes_silent_expires_and_is_not_called_far_away():
    people = People([at_home(), rider((1000, 5))], config=[LINK])
    assert people.told("home") == ["nearby", "departed:expired"]
    departed = people.stream("proximity", person_id="home")[-1]
    assert (seconds(departed.ts), departed.distance_m) == (300 + 600, None)


def test_a_stale_position_makes_nobody_nearby():
    gone_quiet, arrives_later = rider((1000, 5)), phone_of("home").wait(901).park(0)
    assert People([gone_quiet, arrives_later], config=[LINK]).told("home") == []
    assert People([at_home(), phone_of("rider").park(1000, late=700)], config=[LINK]).told("home") == []


def test_estimates_and_wild_fixes_make_nobody_nearby():
    heading_in = phone_of("rider").fix(6000).drive(5100, speed=30)
    people = People([at_home(), heading_in], config=[LINK])
    assert (bool(people.stream("synthetic")), people.told("home")) == (True, [])
    assert (
        People([at_home(), phone_of("rider").park(9000).fix(10).park(9000)], config=[LINK]).told("home") == []
    )


def test_a_vague_position_makes_nobody_nearby():
    assert People([at_home(), rider((4000, 5), accuracy_m=3000.0)], config=[LINK]).told("home") == []


def test_the_distance_is_kept_current_rounded_and_rate_limited():
    people = People(
        [at_home(), phone_of("rider").park(4000, seconds=30).drive(1230).park(1230)], config=[LINK], until=600
    )
    events = people.stream("proximity", person_id="home")
    assert (events[0].distance_m, events[-1].distance_m) == (4000, 1200)
    assert all(seconds(b.issued_at) - seconds(a.issued_at) >= 60 for a, b in pairwise(events))
    assert not {"lat", "lon"} & msgspec.to_builtins(events[0]).keys()


def test_a_link_has_its_own_distances_and_cooldown():
    link = Link("home", "rider", near_m=300, far_m=500, cooldown_s=60)
    people = People([at_home(), rider((400, 2), (200, 2), (600, 2), (200, 2))], config=[link], until=480)
    assert people.told("home") == ["nearby", "departed", "nearby"]
    assert len(people.stream("alerts", person_id="home")) == 2


def phone_at_home_and_watch_out():
    noise, phone = random.Random(3), Trip("phone", person_id="rider", accuracy_m=4.0)
    for n in range(240):
        phone.fix(400 if n % 50 == 49 else noise.gauss(0, 15), after=30)
    watch = Trip("watch", person_id="rider", accuracy_m=20.0).park(0, seconds=300, every=20)
    return phone, watch.drive(9000, every=20).park(9000, seconds=HOUR, every=20)


def test_a_phone_left_at_home_does_not_drag_its_owner_back_even_when_the_watch_dies():
    people = People([at_home(2 * HOUR), *phone_at_home_and_watch_out()], config=[LINK], until=2 * HOUR)
    assert people.told("home") == ["nearby", "departed"]


def test_two_devices_that_never_move_do_not_flap():
    devices = [
        rider((x, 60), device_id=name, person_id="rider") for name, x in (("phone", 100), ("tablet", 9000))
    ]
    assert People([at_home(), *devices], config=[LINK], until=HOUR).told("home") == ["nearby"]


def test_one_of_two_devices_in_one_place_keeps_the_position_fresh():
    devices = [
        rider((100, minutes), device_id=name, person_id="rider") for name, minutes in (("a", 5), ("b", 60))
    ]
    assert People([at_home(), *devices], config=[LINK], until=HOUR).told("home") == ["nearby"]


def test_people_who_are_not_linked_never_learn_of_each_other_and_cost_nothing():
    people = People([at_home(), rider((100, 5)), rider((50, 5), device_id="stranger")], config=[LINK])
    assert {(e.person_id, e.friend_id) for e in people.stream("proximity")} == {
        ("home", "rider"),
        ("rider", "home"),
    }
    assert not [
        output for output in people.outputs if isinstance(output, Addressed) and output.key == "stranger"
    ]


def test_linking_tells_only_of_what_follows_and_unlinking_departs_at_once():
    config = [
        Link("home", "rider", starts_at=ms(100)),
        Link("home", "rider", removed=True, starts_at=ms(400)),
    ]
    people = People([at_home(), rider((100, 60))], config=config, until=None)
    assert people.told("rider") == ["nearby", "departed:unlinked"]
    assert [seconds(event.ts) for event in people.stream("proximity", person_id="rider")] == [120, 400]
    assert people.left == {}


def test_forgetting_a_person_leaves_nothing_of_them():
    trips = [at_home(), rider((100, 5), device_id="phone", person_id="rider")]
    people = People(trips, [circle(500)], [LINK, Forget("person", "rider", ms(400))], until=500)
    assert people.told("home") == ["nearby", "departed:unlinked"]
    assert people.stream("events", device_id="phone")[-1].cause == "forgotten"
    assert {key for _, key in people.left} == {"home"}


def test_forgetting_a_device_withdraws_its_position():
    people = People(
        [at_home(), rider((100, 5))], config=[LINK, Forget("device", "rider", ms(400))], until=500
    )
    assert people.told("home") == ["nearby", "departed:expired"]
    assert people.stream("proximity")[-1].issued_at > to_iso(ms(400) + POLL_MS)


def test_a_forgotten_device_that_reports_on_keeps_its_new_position():
    people = People(
        [at_home(), rider((100, 20))], config=[LINK, Forget("device", "rider", ms(400))], until=1000
    )
    assert people.told("home") == ["nearby"]


@pytest.mark.parametrize("seed", range(5))
def test_neither_the_order_of_arrival_nor_the_watermark_changes_anything(seed):
    def run(seed):
        trips = [at_home(), *phone_at_home_and_watch_out(), rider((7000, 5), (3000, 20), device_id="third")]
        people = People(
            trips, [circle(1000)], [LINK, Link("rider", "third"), Link("home", "third")], seed=seed
        )
        return people.stream("proximity"), people.stream("alerts")

    assert run(seed) == run(None)
