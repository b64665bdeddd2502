"""Fixes whose times were cut to the minute."""

import pytest
from pytest import approx

from state_schemas.record import replace
from tests.story import Replay, Trip, circle, ms


def cut(late_s=lambda t: 0):
    """A van turns off the road to a site, and is inside from 84 s to 106 s."""
    trip = (
        Trip().fix(-720, -80, after=0).drive(0, -80, speed=9, every=10).park(0, 0, 10, 10).park(5, 5, 10, 10)
    )
    trip.fix(1, -80, after=10).drive(720, -80, speed=9, every=10)
    for fix in trip.fixes:
        fix.received_at += round(1000 * late_s((fix.ts - ms(0)) / 1000))
        fix.ts -= fix.ts % 60_000
    return trip


@pytest.mark.parametrize("late_s", [lambda t: 0, lambda t: 300 - t], ids=["one by one", "in one upload"])
def test_the_positions_of_one_minute_are_a_track_in_their_order_of_arrival(late_s):
    trip = cut(late_s)
    replay = Replay(trip, [circle(50)])
    assert replay.times == approx([84, 106], abs=2)
    assert (replay.tally.used, replay.tally.repeated) == (len(trip.fixes), 0)


def test_a_resend_within_the_minute_is_no_step_back():
    trip = cut()
    trip.fixes.append(replace(trip.fixes[7], received_at=ms(95)))
    replay = Replay(trip, [circle(50)])
    assert (replay.times, replay.tally.repeated) == (Replay(cut(), [circle(50)]).times, 1)


def test_a_far_vaguer_position_of_the_same_minute_is_another_source_and_loses():
    trip = (
        Trip()
        .park(0, seconds=300, every=60)
        .fix(900, after=0, late=5, accuracy_m=60.0)
        .park(0, seconds=60, every=60)
    )
    replay = Replay(trip, [circle()])
    assert (len(replay.events), replay.tally.repeated) == (1, 1)


def test_a_fix_that_comes_late_at_a_whole_minute_keeps_its_time():
    trip = Trip().fix(-610, after=0).drive(300)
    on_time = Replay(trip, [circle(15)]).times
    trip.fixes[60].received_at += 20_000
    assert Replay(trip, [circle(15)]).times == approx(on_time, abs=1)
