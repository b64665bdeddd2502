"""Hindsight and σ for devices that sleep, sit indoors or send stale positions. No crossing logic takes part."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from steadfence.simulate import Fleet, Scenario
from tests.story import HOUR, START, Trip, circle
from tests.tune.fleets import drifting, findings, hindsight_of
from tests.tune.test_noise import measured

pytestmark = pytest.mark.slow

WIFI = [(60, 10), (45, -12), (70, -5), (108, 0)]


def stays(trip, fence=None):
    """The start and end of each clear visit, in seconds."""
    clear = hindsight_of(trip.fixes, fence or circle()).clear
    return [((one.by - START) / 1000, (one.until - START) / 1000) for one in clear if one.kind == "enter"]


def sleeper(x=0):
    trip = Trip().fix(x - 1200, after=0).drive(x, every=30).wait(8 * HOUR)
    return trip.fix(x + 600, after=60).drive(x + 1800, every=30)


def indoors(positions, accuracy_m=100):
    trip = Trip(accuracy_m=accuracy_m)
    for x, y in positions * 5:
        trip.park(x, y, seconds=600, every=30)
    return trip


def test_a_silence_is_a_stay_but_for_the_time_that_the_distance_needs():
    assert stays(sleeper()) == [pytest.approx((120, 120 + 8 * HOUR), abs=2)]


def test_a_silence_that_the_distance_fills_is_no_stay():
    trip = Trip().fix(-900, after=0).drive(0, speed=30, every=10).fix(45_000, after=1800)
    assert stays(trip.drive(48_000, speed=30, every=10)) == [(30, 30)]


def test_one_fix_before_a_sleep_needs_no_more_depth_than_a_stand():
    assert len(stays(sleeper(x=85))) == 1
    assert not stays(Trip().fix(-1115).drive(1285, every=30))


@pytest.mark.parametrize(("left_at", "lost_h"), [(8 * HOUR + 130, 0), (8 * HOUR, 0), (4 * HOUR + 120, 3.92)])
def test_an_exit_dated_in_the_middle_of_a_sleep_loses_hours(left_at, lost_h):
    [(stayed_ms, lost_ms)] = hindsight_of(sleeper().fixes, circle()).stays(findings(110, left_at))
    assert (stayed_ms / 3.6e6, lost_ms / 3.6e6) == pytest.approx((8, lost_h), abs=0.01)


def test_wifi_positions_that_agree_are_one_stay_and_going_between_them_is_flapping():
    trip = indoors(WIFI)
    assert stays(trip) == [(30, 12_000)]
    [flap] = hindsight_of(trip.fixes, circle()).flaps(findings(0, 1815, 2415)[1:])
    assert flap.reason == "accuracy"


def test_copies_of_one_vague_position_are_one_witness():
    assert not stays(indoors([(60, 10)] * 4))
    assert not stays(indoors([(0, 0)] * 4, accuracy_m=1400))


def test_many_copies_do_not_outvote_other_positions():
    trip = indoors([(108, 0)] * 6 + WIFI[:3])
    assert list(hindsight_of(trip.fixes, circle()).stood_at_m.values()) == [pytest.approx(35, abs=5)]
    assert set(hindsight_of(trip.fixes, circle()).wrong_side_runs()) == {1}


def test_a_parked_tracker_that_repeats_to_the_digit_is_believed():
    trip = Trip().fix(-900, after=0).drive(0, every=30).park(0, seconds=600, every=30).drive(-900, every=30)
    assert stays(trip) == [(90, 690)]


@pytest.mark.parametrize(("away_m", "count", "every"), [(1800, 5, 60), (9000, 2, 120), (600, 12, 10)])
def test_a_leap_from_rest_to_a_frozen_position_and_back_is_no_journey(away_m, count, every):
    trip = drifting(0, 3, every=every, seconds=1200).park(away_m, seconds=count * every, every=every)
    drifting(0, 3, trip, every=every, seconds=1200, seed=2)
    assert stays(trip) == [(every, trip.t)]
    there = hindsight_of(trip.fixes, circle(x=away_m))
    assert not there.clear
    [flap] = there.flaps(findings(1200 + every / 2, 1200 + (count + 0.5) * every))
    assert flap.reason == "implausible"


def test_one_fix_back_at_the_last_stop_in_mid_journey_is_no_return():
    trip = Trip().park(0, seconds=600, every=60).drive(3000, every=60).fix(0, after=60)
    assert stays(trip.fix(4200, after=60).drive(9000, every=60)) == [(60, 600)]


def test_one_far_fix_between_two_at_rest_is_no_clear_visit():
    trip = drifting(0, 3, every=240).fix(2000, after=240)
    there = hindsight_of(drifting(0, 3, trip, every=240, seed=2).fixes, circle(x=2000))
    assert not there.clear
    assert len(stays(trip)) == 1


def test_a_day_at_work_with_one_fix_is_a_stay():
    trip = Trip().fix(9000, after=0).fix(0, after=HOUR).fix(9000, after=9 * HOUR)
    [(arrived, left)] = stays(trip)
    assert arrived == HOUR
    assert 8 * HOUR < left < 10 * HOUR


def test_a_few_positions_give_no_sigma_however_often_they_come():
    assert measured([indoors(WIFI).fixes]) == {"over 50 m": None}


def test_a_tracker_that_holds_its_position_does_not_hide_the_error_of_the_others():
    frozen = Trip().park(0, seconds=10 * HOUR, every=30)
    assert measured([drifting(0, 12).fixes, frozen.fixes]) == pytest.approx({"5 to 10 m": 12}, rel=0.2)


def test_walking_in_before_a_sleep_and_out_after_it_is_not_noise():
    trip = Trip()
    for night in range(10):
        trip.fix(-600, night, after=HOUR).drive(0, night, speed=1.2, every=10).wait(8 * HOUR)
        trip.drive(-600, night + 0.5, speed=1.2, every=10)
    assert measured([trip.fixes]) == {"5 to 10 m": None}


@pytest.fixture(scope="module")
def simulated_stays():
    kinds = ("sleeper", "mover", "indoor", "stale")
    fleet = Fleet(
        Scenario(devices=24, seconds=3 * HOUR, stay_s=2400, kinds=kinds, intervals_s=(10, 30), edge_share=0)
    )
    batches, tracks = list(fleet.batches()), defaultdict(list)
    fleet.batches = lambda: batches  # or `fixes` would simulate it all again
    for device_id, fix in fleet.fixes():
        tracks[device_id].append(fix)
    return fleet, tracks, np.concatenate([batch.inside for batch in batches]).reshape(-1, 24)


def test_hindsight_finds_most_of_each_kinds_true_hours_and_invents_next_to_none(simulated_stays):
    fleet, tracks, inside = simulated_stays
    true_s, found_s, false_s = Counter(), Counter(), Counter()
    for device, (device_id, kind) in enumerate(zip(fleet.devices.ids, fleet.devices.kind, strict=True)):
        for number, fence in enumerate(fleet.town.fences()):
            truth, trip = inside[:, device] == number, Trip()
            trip.fixes = tracks[device_id]
            true_s[kind] += truth.sum()
            for start, stop in stays(trip, fence):
                found_s[kind] += truth[round(start) : round(stop)].sum()
                false_s[kind] += (~truth[round(start) : round(stop)]).sum()
    assert len(true_s) == 4
    for kind in true_s:
        assert found_s[kind] > 0.7 * true_s[kind], kind
        assert false_s[kind] < 0.02 * true_s[kind], kind


def test_sigma_is_recovered_under_open_sky_and_indoors(simulated_stays):
    found = measured(simulated_stays[1].values())
    assert (found["5 to 10 m"], found["over 50 m"]) == pytest.approx((6, 18), rel=0.25)
