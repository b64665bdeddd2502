"""Positions that are false in ways that a device's own past gives away."""

import math
from math import inf

import pytest
from pytest import approx

from tests.story import HOUR, Replay, Trip, assert_promises, circle, seconds

seeded = pytest.mark.parametrize("seed", range(3))


def judged(trip, *fences):
    replay = Replay(trip, fences, until=trip.t + 3 * HOUR)
    assert_promises(replay.events)
    return replay


@pytest.mark.parametrize(
    ("away_m", "minutes", "every"), [(90_000, 25, 10), (500_000, 50, 60), (12_000, 4, 1)]
)
def test_a_parked_receiver_that_is_jammed_to_a_far_place_has_not_left(away_m, minutes, every):
    trip = (
        Trip(scatter_m=3).park(0, seconds=HOUR, every=every).park(away_m, seconds=60 * minutes, every=every)
    )
    replay = judged(trip.park(0, seconds=5 * every, every=every), circle(), circle(2000, away_m, name="far"))
    assert [event.type for event in replay.events] == ["geofence_enter"]


def test_a_jump_that_lasts_is_believed_in_the_end_and_dated_when_it_happened():
    trip = Trip(scatter_m=3).park(0, seconds=HOUR, every=10).park(24_000, seconds=60, every=10)
    *_, arrival = judged(trip, circle(), circle(x=24_000, name="far")).events
    assert (arrival.fence_id, seconds(arrival.ts)) == ("far", approx(HOUR + 10, abs=1))
    assert seconds(arrival.decided_at) == approx(HOUR + 10 + 24_000 / 20, abs=2)


def test_a_false_first_fix_does_not_blind_the_device():
    trip = Trip(scatter_m=3).fix(800_000).park(0, seconds=60, every=5)
    assert seconds(judged(trip, circle()).events[0].issued_at) < 30


def test_a_truck_that_drives_on_from_a_jump_is_believed_at_once():
    trip = Trip(scatter_m=3).park(0, seconds=HOUR, every=10).fix(50_000, after=10).drive(51_000, every=10)
    assert judged(trip, circle(x=50_600)).times == approx([HOUR + 60, HOUR + 80], abs=1)


def flipping(to_m, times, lasts, trip):
    for _ in range(times):
        trip.park(4000, seconds=960, every=240).park(to_m, seconds=240 * lasts, every=240)
    return trip.park(4000, seconds=960, every=240)


@pytest.mark.parametrize("lasts", [1, 2])
def test_a_car_that_flips_to_the_very_digits_of_its_last_stop_has_not_gone_back(lasts):
    trip = Trip().park(0, seconds=HOUR, every=240).drive(4000, every=120)
    replay = judged(flipping(0, 8, lasts, trip), circle(), circle(x=4000, name="club"))
    assert [(event.fence_id, event.type[9:]) for event in replay.events] == [
        ("depot", "enter"),
        ("depot", "exit"),
        ("club", "enter"),
    ]


def test_a_false_position_that_is_new_is_believed_only_the_first_time():
    replay = judged(flipping(9000, 8, 1, Trip()), circle(x=4000))
    assert [event.type[9:] for event in replay.events] == ["enter", "exit", "exit_corrected"]


def test_a_real_move_to_such_a_position_is_told_even_if_the_device_then_falls_silent():
    trip = flipping(9000, 2, 1, Trip()).fix(9000, after=240)
    assert judged(trip, circle(x=9000)).visits == [("depot", approx(trip.t, abs=240), inf)]


@seeded
@pytest.mark.parametrize(("radius_m", "scatter_m", "every"), [(120, 50, 20), (70, 28, 10)])
def test_fixes_that_scatter_widely_under_a_roof_are_one_stay(seed, radius_m, scatter_m, every):
    trip = Trip(seed=seed, accuracy_m=None).fix(-1600, after=0).drive(0, speed=8, every=every, speed_mps=8.0)
    trip.park(0, seconds=400 * every, every=every, speed_mps=0.0, scatter_m=scatter_m)
    leaves_at = trip.t
    replay = judged(trip.drive(1600, speed=8, every=every, speed_mps=8.0), circle(radius_m))
    assert replay.visits == [("depot", approx(190, abs=60), approx(leaves_at, abs=60))]


def test_the_band_is_narrow_again_at_the_next_stop():
    trip = Trip(accuracy_m=None).park(0, seconds=HOUR, every=30, scatter_m=60).drive(3000, every=30)
    assert judged(trip.park(3000, seconds=90, every=30), circle(x=3060)).events[0].evidence.sigma_m < 10


def test_two_feeds_of_one_bus_of_which_one_lags_make_one_visit():
    trip = Trip(accuracy_m=None, scatter_m=2)
    for n in range(64):
        then = 10 * n - 40 * (n % 2)
        trip.fix(8 * (min(then - 260, 0) + max(then - 380, 0)), after=10)
    assert len(judged(trip, circle(150)).visits) == 1


@seeded
def test_fixes_that_admit_to_kilometres_of_error_do_not_put_an_animal_in_a_large_reserve(seed):
    trip = Trip(seed=seed)
    for _ in range(120):
        trip.fix(6400, after=1800, accuracy_m=20.0, scatter_m=40).fix(
            6400, after=1800, accuracy_m=3000.0, scatter_m=2000
        )
    assert judged(trip, circle(6000)).visits == []


def test_one_fix_outside_that_is_in_step_with_the_travel_is_an_exit():
    trip = Trip(accuracy_m=None).fix(-250, after=0).drive(50, speed=5, every=30)
    trip.fix(230, 60, after=30).fix(70, 50, after=30).drive(-40, speed=4, every=30)
    assert judged(trip, circle()).kinds == ["enter", "exit", "enter"]


def bus_at(depth_m, stop_s, every):
    """It halts beside a stop whose fence has a radius of 20 m."""
    trip = (
        Trip(accuracy_m=None, scatter_m=0.3)
        .fix(-320, 20 - depth_m, after=0)
        .drive(0, 20 - depth_m, speed=8, every=every)
    )
    return trip.park(0, 20 - depth_m, seconds=stop_s, every=every).drive(
        320, 20 - depth_m, speed=8, every=every
    )


@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize(("depth_m", "stop_s", "visits"), [(5, 20, 1), (5, 0, 0), (-4, 20, 0)])
def test_a_halt_just_inside_a_small_fence_is_a_visit_and_driving_past_is_not(every, depth_m, stop_s, visits):
    assert len(judged(bus_at(depth_m, stop_s, every), circle(20)).visits) == visits


@seeded
def test_parking_beside_a_small_fence_is_none_though_the_fixes_drift_in(seed):
    trip = Trip(seed=seed, accuracy_m=None).fix(-300, 24, after=0).drive(0, 24, speed=8)
    for second in range(600):
        trip.fix(0, 24 - 6 * math.sin(second / 25) ** 9, scatter_m=0.5)
    assert judged(trip.drive(300, 24, speed=8), circle(20)).visits == []
