"""A dispatcher's day: where each truck stopped, how far it went, and which rules it broke."""

import random

import pytest
from pytest import approx

from state_schemas.config import Forget, Listing
from state_schemas.outputs import RuleEvent
from state_schemas.record import replace
from state_schemas.settings import Settings
from steadfence.tables.stops import stops_of, trips_of
from tests.device import wander
from tests.device.test_weeks import logged
from tests.history.test_late_equals_on_time import with_backlogs
from tests.people.stages import People
from tests.story import DAY, HOUR, START, Live, Replay, Trip, circle, ms, seconds


def stretches(job, made_of=stops_of):
    return made_of(job.stream("stops"), ms(10 * DAY), 0)


def stops(job):
    """Each one's arrival, departure and fences."""
    spans = [(one.span.starts_at, one.span.departure, one.fence_ids) for one in stretches(job)]
    return [((a - START) / 1000, b and (b - START) / 1000, fences) for a, b, fences in spans]


def near(second):
    return approx(second, abs=15)


def rules(job):
    """The events of rules, as `speeding` or `speeding_corrected`."""
    return [event.type.partition("_")[2] for event in told(job)]


def told(job):
    return [event for event in job.stream("events") if isinstance(event, RuleEvent)]


def delay(trip, since, until, by):
    """The fixes of that time are uploaded together, later."""
    for fix in trip.fixes:
        if ms(since) < fix.ts < ms(until):
            fix.received_at = ms(by)
    return trip


# Stops and trips


def round_trip(**usual):
    """Ten minutes at the depot, 6 km to a lay-by for twenty, a light on the way back, and the depot again."""
    trip = Trip(scatter_m=3, **usual).fix(0, after=0).park(0, seconds=600, every=10).drive(6000, every=10)
    trip.park(6000, seconds=1200, every=10).drive(3000, every=10).park(3000, seconds=90, every=10)
    return trip.drive(0, every=10).park(0, seconds=600, every=10)


def test_a_day_is_stops_in_a_fence_or_not_and_the_trips_between_them():
    job = Replay(round_trip(), [circle()])
    assert stops(job) == [
        (0, near(600), ["depot"]),
        (near(1200), near(2400), []),
        (near(3090), None, ["depot"]),
    ]
    out, back = (trip.own for trip in stretches(job, trips_of))
    assert (out, back) == (("depot", None, approx(6000, rel=0.01)), (None, "depot", approx(6000, rel=0.01)))


def test_a_visit_says_how_far_the_truck_drove_inside():
    [leave] = [event for event in Replay(round_trip(), [circle(1000, x=6000)]).events if event.duration_s]
    assert leave.distance_m == approx(2000, rel=0.03)


def test_a_stop_in_a_silence_is_where_and_when_its_visit_is():
    trip = Trip(speed_mps=12.0).fix(-9000, after=0).drive(-900, speed=12, every=135).wait(9 * HOUR)
    job = Replay(trip.fix(0, speed_mps=0.0).drive(3000, every=60), [circle()], until=10 * HOUR)
    [(_, entered, left)], [(came, went, fences)] = job.visits, stops(job)
    assert (came, went, fences) == (near(entered + 8), near(left - 8), ["depot"])


@pytest.mark.parametrize("seed", range(3))
def test_a_parked_phone_travels_nowhere_however_its_fixes_stray(seed):
    trip = Trip(seed=seed, accuracy_m=20.0, scatter_m=13).park(0, seconds=2 * HOUR, every=20)
    trip.park(1500, seconds=40, every=20, scatter_m=0).park(0, seconds=HOUR, every=20)
    job = Replay(trip, [])
    assert (len(stops(job)), stretches(job, trips_of)) == (1, [])


def test_a_false_fix_on_the_road_adds_no_distance():
    trip = round_trip()
    trip.fixes[90].lat += 0.006
    assert stretches(Replay(trip, []), trips_of)[0].own[2] == approx(6000, rel=0.01)


def test_a_backlog_puts_a_stop_where_there_seemed_to_be_none():
    late = Replay(delay(round_trip(), 700, 3000, by=3800), [circle()])
    assert stops(late) == stops(Replay(round_trip(), [circle()]))
    assert "backlog" in {record.reason for record in late.stream("stops")}


@pytest.mark.parametrize("seed", range(20))
def test_late_fixes_leave_the_stops_that_prompt_ones_do(seed):
    prompt, late, fences = with_backlogs(seed)
    settings = Settings(stop_s=30)
    jobs = [Replay(trip, fences, settings=settings) for trip in (prompt, late)]
    assert [(one.span.starts_at, one.span.departure) for one in stretches(jobs[0])] == [
        (one.span.starts_at, one.span.departure) for one in stretches(jobs[1])
    ]
    records = jobs[1].stream("stops")
    withdrawn = [record.retracts for record in records if record.retracts]
    assert len(set(withdrawn)) == len(withdrawn) and set(withdrawn) <= {record.id for record in records}


def test_a_stop_ends_as_the_truck_changes_hands_and_no_trip_joins_two_drivers():
    trip = (
        Trip(person_id="dan").park(0, seconds=600, every=60).park(0, seconds=600, every=60, person_id="dora")
    )
    job = Replay(
        trip.drive(3000, every=60, person_id="dora").park(3000, seconds=600, every=60, person_id="dora"), []
    )
    assert next((one.span.person_id, one.span.departure) for one in stretches(job)) == ("dan", ms(600))
    assert [one.span.person_id for one in stretches(job, trips_of)] == ["dora"]


def test_nothing_is_said_of_a_stop_once_its_driver_is_forgotten():
    trip = Trip(person_id="dan").park(0, seconds=600, every=60)
    job = Replay(trip, [], until=9 * DAY, config=[Forget("person", "dan", ms(700))])
    assert [record.type for record in job.stream("stops")] == ["stop_began"]


# Speeding

YARD = circle(1000, speed_limit_kmh=30)


def through_the_yard(*speeds, tells=True, every=5):
    trip = Trip(scatter_m=1).fix(-900, after=0)
    for kmh in speeds:
        trip.fix(trip.x + kmh / 3.6 * every, after=every, **({"speed_mps": kmh / 3.6} if tells else {}))
    return trip


@pytest.mark.parametrize("tells", [True, False])
def test_each_spell_of_speeding_is_told_once_with_its_peak(tells):
    speeds = [20] * 3 + [45, 50, 54, 54, 50, 29, 40, 40] + [20] * 4 + [38] * 5 + [20] * 3
    job = People([through_the_yard(*speeds, tells=tells)], [YARD])
    assert [event.peak_kmh for event in told(job)] == approx([54, 38], abs=0.1 if tells else 3)
    assert [alert.peak_kmh for alert in job.stream("alerts")] == [event.peak_kmh for event in told(job)]


def test_one_wild_speed_is_no_speeding_and_no_peak():
    trip = through_the_yard(*[20] * 6, *[40] * 6)
    trip.fixes[3].speed_mps = trip.fixes[9].speed_mps = 50.0
    assert [event.peak_kmh for event in told(Replay(trip, [YARD]))] == [40]


@pytest.mark.parametrize("every", [1, 5, 30])
@pytest.mark.parametrize(("east", "north"), [(0, 0.002), (0.003, 0), (-0.003, 0)])
def test_nor_is_one_wild_position(every, east, north):
    trip = through_the_yard(*[20] * 10, tells=False, every=every)
    trip.fixes[5] = replace(trip.fixes[5], lat=trip.fixes[5].lat + north, lon=trip.fixes[5].lon + east)
    assert rules(Replay(trip, [YARD])) == []


def test_the_road_outside_has_no_limit():
    assert rules(Replay(Trip(speed_mps=25.0).fix(-3000, 1100).drive(3000, 1100, speed=25), [YARD])) == []


def test_late_fixes_that_show_no_two_in_a_row_over_the_limit_withdraw_it():
    trip = through_the_yard(20, 20, 40, 20, 40, 20, 20)
    trip.fixes[4].received_at += 600_000
    job = People([trip], [YARD])
    assert rules(job) == job.alerts == ["speeding", "speeding_corrected"]


# A full yard


def calls(name, arrives, leaves, **usual):
    trip = Trip(name, **usual).wait(arrives - 21).fix(-300).drive(0, every=5)
    return trip.park(0, seconds=leaves - arrives - 20, every=60).drive(400, every=5)


def crowded(job):
    return [(event.type[9:], event.device_id, seconds(event.ts)) for event in told(job)]


@pytest.mark.parametrize("seed", [None, 1, 2])
def test_the_truck_that_is_one_too_many_is_told_of_once_until_there_is_room_again(seed):
    times = {
        "a": (100, 3000),
        "b": (200, 1000),
        "c": (300, 1100),
        "d": (400, 900),
        "e": (2000, 2600),
        "f": (2100, 2600),
    }
    job = People(
        [calls(name, *stay) for name, stay in times.items()],
        [circle(max_inside=2, alert_on="crowded")],
        seed=seed,
    )
    assert crowded(job) == [("crowded", "c", near(300)), ("crowded", "f", near(2100))]
    assert [(alert.type, alert.inside) for alert in job.stream("alerts")] == [("geofence_crowded", 3)] * 2


def test_it_is_withdrawn_when_another_turns_out_to_have_left_before():
    gone = delay(calls("a", 100, 1000), 900, 2000, by=3000)
    job = People([gone, calls("b", 1500, 2500)], [circle(max_inside=1, alert_on="crowded")])
    assert rules(job) == job.alerts == ["crowded", "crowded_corrected"]


def test_a_backlog_can_show_that_it_was_full_an_hour_ago():
    job = People(
        [calls("a", 100, 1000), delay(calls("b", 500, 800), 0, 2000, by=4000)], [circle(max_inside=1)]
    )
    assert crowded(job) == [("crowded", "b", near(500))]


def test_a_limit_that_is_set_later_counts_those_who_are_already_inside():
    asleep = Trip("a").park(0, seconds=60, every=10)
    job = People([asleep, calls("b", 2000, 2600)], [circle(), circle(at=1000, max_inside=1)])
    assert crowded(job) == [("crowded", "b", near(2000))]


def test_nothing_is_kept_of_a_yard_that_has_emptied():
    job = People([calls("a", 100, 1000), calls("b", 500, 800)], [circle(max_inside=1)], until=None)
    assert job.left == {}


# Long stops

HALF_AN_HOUR = Settings(max_stop_s=1800)


def rests(x, seconds, every=60):
    return Trip(scatter_m=2).fix(x - 3000, after=0).drive(x, every=60).park(x, seconds=seconds, every=every)


def test_a_long_stop_in_a_lay_by_is_told_as_it_passes_the_limit_even_if_the_tracker_sleeps():
    job = People([rests(5000, 120)], [circle()], settings=HALF_AN_HOUR)
    [event] = told(job)
    assert (event.type, seconds(event.since), seconds(event.issued_at)) == ("device_stopped", 300, near(2100))
    assert job.alerts == ["device_stopped"]


@pytest.mark.parametrize(
    "trip", [rests(0, 2 * HOUR), rests(5000, 1500).drive(9000, every=60)], ids=["in a fence", "short"]
)
def test_no_other_is(trip):
    assert rules(Replay(trip, [circle()], until=trip.t, settings=HALF_AN_HOUR)) == []


def test_the_roster_sets_a_trucks_own_limit():
    job = Replay(rests(5000, 900), [], settings=HALF_AN_HOUR, config=[Listing("van", max_stop_s=600.0)])
    assert [event.limit_s for event in told(job)] == [600]


def test_it_is_withdrawn_if_the_truck_had_driven_on_unheard():
    trip = delay(rests(5000, 600).drive(45_000, every=60), 800, 4000, by=4000)
    job = People([trip], [], until=trip.t, settings=HALF_AN_HOUR)
    assert job.alerts == ["device_stopped", "device_stopped_corrected"]


# Silence

AN_HOUR = Settings(silent_s=HOUR)


def test_a_tracker_that_dies_in_the_yard_is_told_of_once_for_each_silence():
    trip = Trip().park(0, seconds=600, every=60).wait(3 * HOUR).park(0, seconds=600, every=60)
    job = People([trip], [circle()], until=3 * DAY, settings=AN_HOUR)
    assert [(event.type, seconds(event.ts)) for event in told(job)] == [
        ("device_silent", 600 + HOUR),
        ("device_silent", trip.t + HOUR),
    ]
    assert job.alerts == ["device_silent"] * 2


def test_with_no_limit_it_goes_only_to_the_signal_after_a_day():
    job = People([Trip().park(0)], [circle()], until=3 * DAY)
    assert [seconds(one.ts) for one in job.stream("signal", type="device_silent")] == [20 + DAY]
    assert (rules(job), job.alerts) == ([], [])


@pytest.mark.parametrize(
    ("uploaded", "expected"), [(2 * HOUR, ["silent", "silent_corrected"]), (1200, ["silent"])]
)
def test_a_backlog_that_fills_the_silence_withdraws_it(uploaded, expected):
    trip = Trip().park(0, seconds=600, every=60).park(0, seconds=uploaded, every=60)
    trip.wait(600 + 2 * HOUR - trip.t).park(0, seconds=900, every=60)
    job = Replay(delay(trip, 600, 601 + 2 * HOUR, by=900 + 2 * HOUR), [], until=trip.t, settings=AN_HOUR)
    assert rules(job) == expected


def test_a_limit_that_is_set_for_a_dead_tracker_tells_of_it_then():
    row = Listing("van", silent_s=600.0, starts_at=ms(2 * DAY))
    [event] = told(Replay(Trip().park(0), [], until=3 * DAY, config=[row]))
    assert (seconds(event.since), seconds(event.issued_at)) == (20, near(2 * DAY))


@pytest.mark.parametrize("seed", range(12))
def test_the_rules_say_the_same_however_the_live_job_is_paced(seed):
    rng = random.Random(seed)
    limits = {"speed_limit_kmh": 20, "max_inside": 0}
    trip, fences = wander.trip(rng), [circle(300), circle(300, at=rng.randrange(1, 600), **limits)]
    row = Listing("van", max_stop_s=200.0, silent_s=60.0, starts_at=ms(rng.randrange(600)))
    log, until = logged(fences, [row]), round(trip.t) + HOUR
    assert (
        Live(trip, log, until, step_s=20, restore_every=7).outputs
        == Live(trip, log, until, step_s=until).outputs
    )
