"""Order, repeats and clocks."""

import json

from pytest import approx

from state_schemas.record import replace
from state_schemas.times import NEVER
from tests.story import DAY, Replay, Trip, circle, ms, seconds


def test_fixes_swapped_in_transit_are_judged_in_order():
    trip = Trip().park(-300)
    for n in range(60):
        trip.fix(-290 + 10 * n, late=1.8 * (n % 2))
    replay = Replay(trip, [circle()])
    assert (replay.times, replay.stream("rejected")) == (approx([40, 60], abs=0.02), [])


def test_a_resent_fix_votes_once():
    trip = Trip().park(80).drive(98).fix(125)
    trip.fixes += [replace(trip.fixes[-1], received_at=ms(trip.t + late)) for late in (0, 0.5, 3, 4)]
    replay = Replay(trip.park(98), [circle()])
    assert (replay.kinds, replay.tally.repeated) == (["enter:initial"], 4)


def test_of_two_fixes_at_one_time_the_more_accurate_wins():
    trip = Trip()
    for _ in range(5):
        trip.fix(300, accuracy_m=30.0).fix(0, after=0, late=0.5, accuracy_m=5.0)
    assert Replay(trip, [circle()]).kinds == ["enter:initial"]


def test_a_misdated_fix_is_rejected_whole_and_harms_no_other():
    trip = Trip().park(300).fix(300, ts=ms(900 * DAY), origin="a.csv:22").fix(300, ts=ms(-900 * DAY)).drive(0)
    replay = Replay(trip, [circle()])
    old, future = replay.stream("rejected")
    assert (future.reason, future.origin, old.reason) == ("future", "a.csv:22", "too_old")
    assert json.loads(future.record)["ts"] == "2026-10-23T08:00:00.000Z"
    assert replay.kinds == ["enter"]


def test_a_clock_that_runs_ahead_dates_no_event_after_its_receipt():
    trip = Trip().park(-300).drive(300).park(300)
    trip.fixes = [replace(fix, ts=fix.ts + 240_000) for fix in trip.fixes]
    assert Replay(trip, [circle()]).times == approx([40, 60], abs=0.02)


def test_one_fix_from_minutes_ahead_does_not_hold_up_the_rest():
    replay = Replay(Trip().park(-300).fix(-300, ts=ms(200)).drive(300).park(300), [circle()])
    assert (replay.times, replay.stream("rejected")) == (approx([41, 61], abs=0.02), [])


def test_a_steady_delay_changes_nothing_but_when_events_are_issued():
    def trip(late):
        return (
            Trip()
            .fix(3000, late=late)
            .drive(82, every=30, late=late)
            .park(82, every=30, seconds=90, late=late)
        )

    [prompt], [delayed] = (Replay(trip(late), [circle()]).events for late in (0, 100))
    assert (delayed.ts, delayed.decided_at) == (prompt.ts, prompt.decided_at)
    assert seconds(delayed.issued_at) == seconds(prompt.issued_at) + 100


def test_a_device_that_is_inside_nothing_is_evicted_and_its_seq_never_repeats():
    trip = Trip().park(-300).drive(300).park(300).wait(8 * DAY).park(0).drive(300)
    replay = Replay(trip, [circle()], until=None)
    assert replay.kinds == ["enter", "exit", "enter:initial", "exit"]
    assert [event.seq for event in replay.events] == sorted({event.seq for event in replay.events})
    assert (replay.stored, replay.pages, replay.wake_at) == (None, {}, NEVER)


def test_a_device_that_is_inside_is_never_evicted():
    replay = Replay(Trip().park(0).wait(400 * DAY).park(0), [circle()], until=None)
    assert replay.kinds == ["enter:initial"]
    assert replay.stored
