from itertools import pairwise

import pytest
from pytest import approx

from state_schemas.config import Breaker, Forget, Valve
from tests.story import Replay, Trip, assert_promises, circle, ms, removal, seconds
from udfs.geometry.earth import distance_m

TOWN = circle(2000)


def approach(stop_m=-2100):
    """At 25 m/s, until 38 s or more have passed."""
    return Trip().fix(-3050).drive(stop_m, speed=25)


def states(replay):
    return [(change.state, round(seconds(change.ts), 1)) for change in replay.stream("signal")]


def types(replay):
    return [event.type.removeprefix("geofence_") + "?" * event.provisional for event in replay.events]


def test_a_short_gap_is_filled_in_a_straight_line_once_it_is_over():
    replay = Replay(approach(-2500).fix(-2400, after=4).drive(-2300, speed=25).park(-2300), [TOWN])
    assert states(replay)[:2] == [("degraded", 25.5), ("active", 27)]
    filled = replay.stream("synthetic")
    assert [(fix.tier, seconds(fix.ts)) for fix in filled] == [("linear", 23 + n / 2) for n in range(1, 8)]
    assert {seconds(fix.issued_at) for fix in filled} == {29}


def test_estimates_are_issued_during_the_silence_tier_by_tier_until_lost():
    replay = Replay(approach(), [])
    assert [state for state, _ in states(replay)] == ["degraded", "fallback", "lost"]
    estimates = replay.stream("synthetic")
    assert [seconds(fix.ts) - 39 for fix in estimates] == [n / 2 for n in range(1, len(estimates) + 1)]
    assert [fix.tier for fix in estimates] == ["dead_reckoning"] * 40 + ["kalman"] * (len(estimates) - 40)
    assert 40 < len(estimates) < 240
    assert all(seconds(fix.issued_at) == approx(max(seconds(fix.ts), 44) + 2) for fix in estimates)
    assert {(fix.episode_id, seconds(fix.source_ts)) for fix in estimates} == {
        (replay.stream("signal")[0].episode_id, 39)
    }


def test_jitter_degrades_the_signal_and_calm_restores_it():
    trip = Trip().park(0)
    for _ in range(5):
        trip.fix(30).fix(-30)
    replay = Replay(trip.park(0), [])
    assert [(c.state, c.reason) for c in replay.stream("signal")] == [
        ("degraded", "jitter"),
        ("active", "steady"),
    ]


@pytest.mark.parametrize(
    "trip",
    [
        Trip().park(0),
        Trip().fix(0).fix(25).fix(50),
        Trip().fix(0).drive(20_000, every=120).park(20_000, seconds=360, every=120),
    ],
    ids=["parked", "rate not yet known", "slow but regular"],
)
def test_nothing_is_estimated_for_a_device_that_is(trip):
    replay = Replay(trip, [])
    assert replay.stream("signal") == replay.stream("synthetic") == []


def test_a_slow_device_that_goes_missing_is_lost_without_estimates():
    replay = Replay(Trip().fix(0).drive(20_000, every=120), [])
    assert ([state for state, _ in states(replay)], replay.stream("synthetic")) == (
        ["degraded", "fallback", "lost"],
        [],
    )


def test_a_device_that_sends_batches_is_soon_no_longer_missed_between_them():
    trip = Trip().fix(0).drive(6000).park(6000, seconds=60)
    for fix in trip.fixes:
        fix.received_at = ms(-(ms(0) - fix.ts) // 60_000 * 60 + 60)
    replay = Replay(trip, [circle(x=5000)])
    assert max(seconds(change.ts) for change in replay.stream("signal")) < 200
    assert types(replay) == ["enter", "exit"]


def test_driving_on_in_the_dark_gives_a_provisional_enter_that_is_confirmed():
    replay = Replay(approach().fix(-1625, after=19).drive(0, speed=25).park(0), [TOWN])
    enter, confirmed = replay.events
    assert types(replay) == ["enter?", "enter_confirmed"]
    assert seconds(enter.issued_at) < 58
    assert (confirmed.confirms, confirmed.visit_id, seconds(confirmed.ts)) == (
        enter.id,
        enter.visit_id,
        approx(43),
    )
    assert [(c.id, c.reason) for c in replay.stream("corrections")] == [(confirmed.id, "recovered")]
    assert [state for state, _ in states(replay)][:4] == ["degraded", "fallback", "reconciling", "active"]


def test_stopping_short_in_the_dark_is_corrected_and_the_ramp_crosses_nothing():
    replay = Replay(approach().wait(18).park(-2060), [TOWN])
    assert (types(replay), replay.kinds) == (["enter?", "enter_corrected"], [])
    assert replay.stream("corrections")[0].drift_m == approx(435, rel=0.12)
    ramp = [fix for fix in replay.stream("synthetic") if fix.tier == "ramp"]
    last = Trip().fix(-2060).fixes[0]
    away_m = [distance_m(fix.lat, fix.lon, last.lat, last.lon) for fix in ramp]
    assert 5 <= len(ramp) <= 10
    assert all(nearer < further for further, nearer in pairwise(away_m))
    assert away_m[-1] < 2


def test_a_provisional_exit_is_corrected_and_the_visit_goes_on():
    trip = Trip().fix(950).drive(1900, speed=25).wait(18).park(1940).drive(2200).park(2200)
    replay = Replay(trip, [TOWN])
    assert types(replay) == ["enter", "exit?", "exit_corrected", "exit"]
    assert len({event.visit_id for event in replay.events}) == 1


def test_a_provisional_visit_and_its_dwell_are_corrected_when_the_device_is_lost():
    replay = Replay(approach(), [circle(2000, dwell_s=20)])
    assert types(replay) == ["enter?", "dwell?", "dwell_corrected", "enter_corrected"]
    assert {c.reason for c in replay.stream("corrections")} == {"lost"}


def test_a_dwell_that_falls_in_the_dark_is_real_if_the_visit_is():
    replay = Replay(Trip().fix(-1000).drive(0, speed=25), [circle(20_000, dwell_s=60)])
    assert (types(replay), replay.events[1].observed) == (["enter", "dwell"], False)


def test_a_fence_can_refuse_provisional_events():
    replay = Replay(approach().fix(-1625, after=19).drive(0, speed=25), [circle(2000, provisional=False)])
    assert (types(replay), replay.times) == (["enter"], approx([43], abs=0.02))


def test_billing_keeps_no_estimate_that_lengthens_the_visit():
    replay = Replay(
        approach().fix(-1625, after=19).drive(0, speed=25).park(0), [circle(2000, policy="billing")]
    )
    assert replay.times == [58]


@pytest.mark.parametrize(
    ("fences", "config"),
    [([TOWN, removal(at=55)], []), ([TOWN], [Forget("device", "van", ms(55))])],
    ids=["removal", "forget"],
)
def test_an_edit_in_the_dark_leaves_nothing_unresolved(fences, config):
    replay = Replay(approach(), fences, config=config)
    assert replay.events[0].provisional
    assert_promises(replay.events)
    assert replay.kinds == []


def test_while_the_breaker_is_open_estimates_are_dead_letters_and_trigger_nothing():
    replay = Replay(approach(), [TOWN], config=[Breaker(True, "", ms(10)), Breaker(False, "", ms(70))])
    assert replay.events == []
    assert (
        max(fix.issued_at for fix in replay.stream("dead_letter")) < replay.stream("synthetic")[0].issued_at
    )


def test_the_valve_widens_the_step():
    times = [seconds(fix.ts) for fix in Replay(approach(), [], config=[Valve(2, ms(60))]).stream("synthetic")]
    assert (times[1] - times[0], times[-1] - times[-2]) == (0.5, 2)
