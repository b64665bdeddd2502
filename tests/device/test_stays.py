"""Where a device stops, and for how long."""

from math import inf

import pytest
from pytest import approx

from tests.story import HOUR, Replay, Trip, box, circle, polygon, seconds

seeded = pytest.mark.parametrize("seed", range(4))


def visits(trip, *fences):
    return Replay(trip, fences, until=trip.t + 2 * HOUR).visits


def visit(arrival, departure=inf, within_s=60, fence="depot"):
    return fence, approx(arrival, abs=within_s), approx(departure, abs=within_s)


def overnight(wakes_m=900, **moving):
    """Parks at 200 s, sleeps, leaves nine hours later, and is next heard down the road."""
    trip = Trip(scatter_m=2).fix(-3000, after=0).drive(0, speed=15, every=20, **moving)
    if moving:
        trip.fixes[-1].speed_mps = 0.0
    trip.fix(wakes_m, after=9 * HOUR + wakes_m / 15, **moving)
    return trip.drive(wakes_m + 3000, speed=15, every=20, **moving)


# A silence is a stay, but for the time that the distance needs


@pytest.mark.parametrize("wakes_m", [200, 900, 2500])
@pytest.mark.parametrize("moving", [{}, {"speed_mps": 15.0, "heading_deg": 90.0}], ids=["no speed", "speed"])
def test_a_truck_whose_tracker_sleeps_stays_until_it_must_have_left(wakes_m, moving):
    assert visits(overnight(wakes_m, **moving), circle()) == [visit(193, 9 * HOUR + 207, 15)]


def test_the_bounds_of_a_departure_in_a_silence_are_the_fixes():
    leave = Replay(overnight(), [circle()], until=10 * HOUR).standing[-1]
    assert (seconds(leave.ts_earliest), seconds(leave.ts_latest)) == (200, 9 * HOUR + 260)


def test_a_phone_that_reports_only_on_moving_walks_at_the_least():
    trip = Trip(accuracy_m=30.0, speed_mps=0.0).fix(0).fix(520, after=5 * HOUR).fix(1040, after=400)
    assert visits(trip, circle()) == [visit(1, 5 * HOUR - 320, 10)]


def test_nobody_is_taken_to_have_walked_to_the_next_town():
    trip = Trip().park(0).wait(8 * HOUR).park(40_000)
    assert visits(trip, circle()) == [visit(1, 7 * HOUR, 600)]


def test_a_garage_that_swallows_the_signal_on_the_way_in_holds_the_car():
    trip = Trip(scatter_m=1).fix(-400, after=0).drive(-88, speed=8, speed_mps=8.0, heading_deg=90.0)
    trip.fix(-340, after=6 * HOUR, speed_mps=8.0, heading_deg=270.0).drive(-900, speed=8, speed_mps=8.0)
    assert visits(trip, circle()) == [visit(38, 6 * HOUR + 9, 10)]


def test_a_van_last_seen_on_its_way_in_and_next_seen_parked_arrived_at_once():
    trip = Trip().fix(-1500, after=0).drive(-300, speed=10, every=30, speed_mps=10.0, heading_deg=90.0)
    trip.wait(8 * HOUR).park(0, speed_mps=0.0)
    assert visits(trip, circle()) == [visit(140, within_s=5)]


@pytest.mark.parametrize("onwards_m", [20_000, 54_000])
def test_a_hole_in_the_coverage_of_a_motorway_is_no_stay(onwards_m):
    trip = Trip(speed_mps=30.0).fix(-3000, after=0).drive(0, speed=30, every=10)
    trip.fix(onwards_m, after=1800).drive(onwards_m + 3000, speed=30, every=10)
    assert visits(trip, circle(300)) == [visit(90, 110, 20)]


def test_a_ferry_whose_speed_reads_nothing_still_sails():
    trip = Trip(speed_mps=0.0, scatter_m=2).park(0, seconds=600, every=60).drive(6000, speed=5, every=60)
    assert visits(trip, circle(450), circle(450, x=6000, name="far")) == [
        visit(60, 690),
        visit(1710, fence="far"),
    ]


def test_a_policy_leans_by_minutes_and_not_by_the_night():
    [billed], [usual], [watched] = (
        visits(overnight(), circle(policy=policy, min_stay_s=900))
        for policy in ("billing", "balanced", "safety")
    )
    assert usual[2] - 120 < billed[2] < usual[2] < watched[2] < usual[2] + 120


def test_a_dwell_in_a_silence_stands_when_the_device_wakes():
    replay = Replay(overnight(), [circle(dwell_s=8 * HOUR)], until=10 * HOUR)
    assert [event.type for event in replay.events] == ["geofence_enter", "geofence_dwell", "geofence_exit"]


# Rest outweighs the band


@seeded
@pytest.mark.parametrize(
    ("radius_m", "off_m", "accuracy_m", "scatter_m"),
    [(90, 60, 65, 6), (40, 0, 120, 8), (30, 0, 150, 8), (80, 0, 65, 30)],
)
def test_a_phone_indoors_has_arrived_though_it_claims_little(seed, radius_m, off_m, accuracy_m, scatter_m):
    trip = Trip(seed=seed, accuracy_m=float(accuracy_m), scatter_m=scatter_m).park(
        2000, seconds=1200, every=240
    )
    trip.park(off_m, seconds=5 * HOUR, every=240).park(2000, seconds=1200, every=240)
    assert visits(trip, circle(radius_m)) == [visit(1400, 1200 + 5 * HOUR, 500)]


@seeded
@pytest.mark.parametrize("policy", ["balanced", "billing"])
def test_a_stop_of_some_minutes_just_inside_is_told_then_and_dated_at_the_line(seed, policy):
    trip = Trip(seed=seed, scatter_m=1.5).fix(200, after=0).drive(90, speed=5).park(90, seconds=900)
    [enter] = Replay(trip, [circle(policy=policy)]).events
    assert (enter.evidence.settled_by, seconds(enter.ts)) == ("rest", approx(20, abs=1))
    assert 180 <= seconds(enter.decided_at) < 260


def test_a_phone_that_falls_asleep_just_inside_has_arrived():
    trip = Trip().fix(200, after=0).drive(88, speed=1.2, every=10)
    [enter] = Replay(trip, [circle()]).events
    assert (seconds(enter.ts), seconds(enter.decided_at)) == (
        approx(trip.t * 100 / 112, abs=0.1),
        trip.t + 180,
    )


@pytest.mark.parametrize(("last_x", "stayed"), [(102, True), (130, False)])
def test_a_night_is_not_lost_to_a_last_fix_that_is_a_hair_outside(last_x, stayed):
    trip = Trip(accuracy_m=20.0).fix(200, after=0).drive(110, speed=1.2, every=15)
    for x in (90, 88, 92, 91, last_x):
        trip.fix(x, after=15)
    trip.fix(360, after=6 * HOUR).drive(600, speed=1.2, every=15)
    assert visits(trip, circle()) == [visit(90, 6 * HOUR, 120)] * stayed


def test_a_last_fix_just_outside_does_not_date_the_departure_before_the_night():
    trip = Trip(accuracy_m=30.0).park(80, seconds=300, every=30, scatter_m=3).fix(104, after=30)
    trip.fix(360, after=6 * HOUR).drive(600, speed=1.2, every=15)
    assert visits(trip, circle()) == [visit(30, 6 * HOUR + 130, 30)]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("every", [2, 60, 300])
def test_fixes_that_straddle_the_line_change_nothing(seed, every):
    def after(start_m, stop_m):
        trip = Trip(seed=seed).park(start_m).drive(stop_m, speed=5)
        return Replay(trip.park(stop_m, seconds=200 * every, every=every, scatter_m=4), [circle()]).kinds

    assert (after(300, 102), after(0, 98)) == ([], ["enter:initial"])


def test_copies_of_one_position_are_one_witness():
    def kinds(scatter_m):
        trip = Trip(scatter_m=1).park(0).drive(94).park(94, seconds=60, every=20)
        return Replay(trip.park(108, seconds=HOUR, every=20, scatter_m=scatter_m), [circle()]).kinds

    assert (kinds(0), kinds(1)) == (["enter:initial"], ["enter:initial", "exit"])


def test_the_position_of_a_mast_is_no_witness():
    trip = Trip().park(0).park(700, seconds=2 * HOUR, every=60, accuracy_m=800.0, scatter_m=30).park(0)
    assert visits(trip, circle(400)) == [visit(1)]


def test_nor_is_it_one_if_it_comes_as_a_device_arrives():
    trip = Trip().fix(-900).drive(-100).fix(700, after=60, accuracy_m=400.0)
    assert [left for *_, left in visits(trip, circle(500))] == [inf]


# A device is in one place


@seeded
@pytest.mark.parametrize(("apart_m", "accuracy_m"), [(115, 65.0), (140, 140.0), (105, 30.0)])
def test_going_next_door_ends_one_visit_as_it_begins_the_other(seed, apart_m, accuracy_m):
    trip = Trip(seed=seed, accuracy_m=accuracy_m, scatter_m=8).park(0, seconds=HOUR, every=90)
    trip.park(apart_m, seconds=3 * HOUR, every=90)
    work, home = visits(trip, circle(50), circle(50, x=apart_m, name="home"))
    assert [work, home] == [visit(90, HOUR + 45, 120), visit(HOUR + 45, within_s=120, fence="home")]
    assert work[2] <= home[1]


@seeded
def test_parking_over_a_shared_edge_moves_the_visit(seed):
    trip = Trip(seed=seed, scatter_m=1.5).fix(-200, after=0).drive(7, speed=5, every=2)
    fences = polygon(box(-300, -99, 0, 99)), polygon(box(0, -99, 300, 99), name="east")
    assert visits(trip.park(7, seconds=HOUR, every=90), *fences) == [
        visit(0, 40, 3),
        visit(40, inf, 3, "east"),
    ]


def test_two_policies_that_lean_towards_each_other_do_not_overlap():
    trip = (
        Trip()
        .park(0, seconds=180, every=60)
        .fix(300, after=60, speed_mps=3.0)
        .park(300, seconds=180, every=60)
    )
    first, second = visits(trip, circle(policy="safety"), circle(x=300, name="next", policy="safety"))
    assert first[2] == second[1] == 240
