"""Where a silence was spent, and when that is a guess."""

import pytest
from pytest import approx

from tests.story import HOUR, Replay, Trip, assert_promises, circle, seconds

NIGHT = 11 * HOUR
DRIVING, PARKED = {"speed_mps": 12.0, "heading_deg": 90.0}, {"speed_mps": 0.0}


def judged(trip, *fences):
    replay = Replay(trip, fences, until=trip.t + HOUR)
    assert_promises(replay.events)
    return replay


def silences(replay):
    return [(one.spent, one.doubtful) for event in replay.standing if (one := event.evidence.silence)]


def nearing(x, every=300, **fields):
    """Drives east at 12 m/s, and is last seen at `x`."""
    return (
        Trip(scatter_m=2).fix(x - 72 * every, after=0, **fields).drive(x, speed=12.001, every=every, **fields)
    )


@pytest.mark.parametrize("short_m", [150, 900, 3000])
def test_a_truck_last_seen_driving_spent_the_night_where_it_was_next_seen_parked(short_m):
    trip = nearing(-short_m, **DRIVING)
    arrival = trip.t + (short_m - 100) / 12
    replay = judged(trip.wait(NIGHT).park(0, seconds=600, every=300, **PARKED), circle())
    assert (replay.times, silences(replay)) == ([approx(arrival, abs=10)], [("next_seen", False)])


@pytest.mark.parametrize("told", [DRIVING, {}], ids=["speed", "no speed"])
def test_a_car_whose_first_fix_of_the_morning_is_as_it_pulls_out_was_at_home(told):
    trip = nearing(-1000, 90, **told)
    dusk = trip.t
    trip.fix(-20, after=NIGHT, **({"speed_mps": 2.5} if told else {})).drive(
        -5000, speed=12, every=90, **told
    )
    assert judged(trip, circle()).times == approx([dusk + 75, dusk + NIGHT], abs=30)


@pytest.mark.parametrize("woke", [DRIVING, PARKED], ids=["driving", "parked"])
def test_a_yard_that_a_truck_drove_through_does_not_get_the_night(woke):
    replay = judged(nearing(0, 60, **DRIVING).wait(NIGHT).park(31_000, every=10, **woke), circle())
    [(_, arrival, departure)] = replay.visits
    assert departure - arrival < 30
    assert [doubtful for _, doubtful in silences(replay)] == [True]


def test_a_tracker_that_slept_at_rest_and_woke_down_the_road_is_no_guess():
    trip = nearing(0, 30, **DRIVING).park(0, seconds=90, every=30, **PARKED).fix(700, after=NIGHT, **DRIVING)
    replay = judged(trip, circle())
    assert (replay.times[-1], silences(replay)) == (approx(trip.t - 50, abs=5), [("last_seen", False)])
    assert {"was_stopped", "woke_travelling", "fenced"} <= set(replay.events[-1].evidence.silence.signs)


def test_one_that_woke_in_the_next_town_is():
    trip = Trip().park(0, seconds=600, every=60).wait(NIGHT).park(30_000)
    assert silences(judged(trip, circle())) == [("last_seen", True)]


def test_a_phone_that_sleeps_outside_any_fence_does_not_lend_its_night_to_the_fence_where_it_wakes():
    trip = Trip(scatter_m=2).fix(-900, after=0).drive(-600, speed=1.3, every=10).wait(NIGHT).park(0, every=5)
    assert judged(trip, circle()).times[0] > NIGHT


def evenly_poised(trip, x):
    """Stops at `x`, and is next seen 400 m on, having stopped. The signs add up to next to nothing."""
    trip.drive(x - 3600, speed=12, every=300, **DRIVING).drive(x, speed=12, every=300, **DRIVING)
    return trip.fix(x, after=300, **PARKED).wait(NIGHT).park(x + 400, seconds=300, every=300, **PARKED)


def test_a_device_is_expected_to_spend_a_silence_as_it_has_before():
    def spent(trip):
        replay = judged(evenly_poised(trip, 200_000), circle(x=200_000), circle(x=200_400, name="next"))
        return replay.standing[-1].evidence.silence

    practised = Trip(scatter_m=2)
    for night in range(1, 4):
        practised.drive(night * 36_000, speed=12, every=300, **DRIVING).fix(
            night * 36_000 + 900, after=NIGHT, **PARKED
        )
    assert (spent(Trip(scatter_m=2)).spent, spent(practised).spent) == ("last_seen", "next_seen")
    assert "habit" in spent(practised).signs


def test_and_where_it_has_stopped_before():
    trip = (
        Trip(scatter_m=2)
        .park(200_400, seconds=HOUR, every=300, **PARKED)
        .drive(150_000, speed=12, every=300, **DRIVING)
    )
    replay = judged(evenly_poised(trip, 200_000), circle(x=200_000), circle(x=200_400, name="next"))
    silence = replay.standing[-1].evidence.silence
    assert (silence.spent, "usual_place" in silence.signs) == ("next_seen", True)


def test_a_private_place_does_not_move_the_times_of_a_shared_fence():
    def times(*fences):
        trip = Trip(scatter_m=2, person_id="ann").fix(-9000, after=0).drive(0, speed=12, every=120)
        replay = judged(trip.wait(NIGHT).park(900), circle(), *fences)
        return [(event.ts, event.evidence.silence) for event in replay.standing if not event.owner]

    assert times(circle(x=900, name="home", owner="ann")) == times()


def test_a_backlog_that_fills_the_silence_ends_the_doubt():
    trip = Trip().park(0, seconds=600, every=60).wait(2 * HOUR).park(30_000)
    heard_at, guessed = trip.t, seconds(judged(trip, circle()).standing[-1].ts)
    for t, x in ((guessed - 5, 50), (guessed + 5, 150)):
        trip.fix(x, after=t - trip.t, late=heard_at + 60 - t)
    leave = Replay(trip, [circle()]).standing[-1]
    assert (seconds(leave.ts), leave.evidence.silence) == (approx(guessed, abs=1), None)
