"""A few fixes in the worst order, on clocks that are off, with rules that make ties likely."""

import random

import pytest

from tests.story import Replay, Trip, assert_promises, circle


def test_a_dwell_that_would_fall_at_the_very_exit_is_none():
    trip = Trip().fix(900, after=300).fix(0, after=-240, late=500).fix(-300, after=-30, late=531)
    trip.fixes[1].lon = trip.fixes[0].lon
    replay = Replay(trip, [circle(policy="safety", dwell_s=30)])
    assert (replay.kinds, replay.times) == (["enter:pass_through", "exit:pass_through"], [30, 60])


def test_a_dwell_is_not_dated_before_its_enter_when_a_late_fix_moves_both():
    # Only the late fix puts any of the visit within the hours, which end at 60 s.
    trip = Trip().fix(0, after=60.2).fix(1, after=-0.5, late=20)
    replay = Replay(trip, [circle(dwell_s=0.1, hours="08:00-08:01", tz="UTC")])
    assert (replay.kinds, replay.times) == (["enter:initial", "dwell"], [59.7, 59.8])


def test_a_late_fix_with_no_group_has_that_of_the_fix_before_it_and_never_a_later_ones():
    trip = Trip().fix(0, late=200).fix(0, late=199).fix(0, late=198).wait(60).park(900, group="north")
    assert Replay(trip, [circle(groups=["north"])]).events == []
    trip = (
        Trip()
        .park(900, group="south")
        .park(900, group="north")
        .wait(100)
        .park(0, 0, 90, 10, late=300, scatter_m=2)
    )
    assert Replay(trip.wait(100).park(900), [circle(groups=["north"])]).kinds == ["enter", "exit"]


@pytest.mark.parametrize("seed", range(10))
def test_promises_hold_and_watermarks_change_nothing(seed):
    for world in range(40 * seed, 40 * seed + 40):
        rng, trip = random.Random(world), Trip()
        for _ in range(rng.randrange(2, 12)):
            late = rng.choice([0, 0, 0.3, -2.9, -40, 1.5, 15, 100])
            after = rng.choice([0.05, 1, 1, 5, 15, 30, 30, 60])
            trip.fix(rng.choice([-300, -90, 0, 0, 95, 130, 300]), rng.choice([0, 3]), after, late)
        rules = [
            {
                "policy": rng.choice(["balanced", "billing", "safety"]),
                "dwell_s": rng.choice([0, 0.001, 5, 30]),
            }
            for _ in range(2)
        ]
        fences = [circle(**rules[0]), circle(rng.choice([100, 140]), at=rng.randrange(120), **rules[1])]
        prompt = Replay(trip, fences)
        assert_promises(prompt.events)
        assert Replay(trip, fences, horizons=lambda at: 0).outputs == prompt.outputs, world
