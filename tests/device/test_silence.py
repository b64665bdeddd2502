"""What is decided between fixes: silence mid-vote, pass-through, dwell and minimum stay."""

import pytest
from pytest import approx

from tests.story import HOUR, Replay, Trip, box, circle, polygon, seconds


def test_a_sleeping_phone_arrives_on_one_good_fix_and_dwells_by_timer():
    replay = Replay(Trip().park(800).fix(0, after=900), [circle(dwell_s=600)])
    enter, dwell = replay.events
    assert (enter.evidence.settled_by, seconds(enter.decided_at)) == ("silence", 925)
    assert (seconds(dwell.ts) - seconds(enter.ts), dwell.observed) == (approx(600), False)


def test_thin_evidence_is_abandoned_when_silence_falls():
    replay = Replay(Trip().park(105).fix(95).fix(83), [circle()], until=120)
    assert replay.kinds == []
    assert [(s.reason, s.votes) for s in replay.stream("suppressed")] == [("silence", 1)]


def test_a_spike_is_not_confirmed_by_the_silence_after_it():
    assert Replay(Trip().park(80).fix(160), [circle()]).kinds == ["enter:initial"]


def test_a_slow_tracker_is_confirmed_without_waiting_for_its_next_fix():
    trip = Trip().fix(-3000).drive(0, every=60).park(0, seconds=600, every=60)
    [enter] = Replay(trip, [circle()]).events
    assert seconds(enter.decided_at) == 306


def test_a_slow_tracker_keeps_thin_votes_from_fix_to_fix():
    trip = Trip().fix(3000).drive(82, every=60).park(82, seconds=120, every=60)
    assert Replay(trip, [circle()]).events[0].evidence.votes == "00111"


def test_one_wild_fix_does_not_end_a_parked_slow_trackers_visit():
    trip = Trip().park(0, seconds=600, every=30).fix(400, after=30).park(0, seconds=600, every=30)
    assert Replay(trip, [circle()]).kinds == ["enter:initial"]


def test_a_flat_battery_ends_a_visit_within_stated_bounds():
    leave = Replay(Trip().park(0).wait(2 * HOUR).park(9000), [circle()]).standing[1]
    assert (seconds(leave.ts_earliest), seconds(leave.ts_latest)) == (20, 2 * HOUR + 21)


def hop(y=0, every=40):
    return Trip().fix(-1500, y).fix(-500, y, every).fix(500, y, every).fix(1500, y, every)


def test_a_path_through_a_fence_between_two_fixes_is_a_visit():
    replay = Replay(hop(), [circle(250)])
    assert replay.kinds == ["enter:pass_through", "exit:pass_through"]
    assert replay.times == approx([51, 71], abs=0.05)


@pytest.mark.parametrize(
    ("trip", "fence"),
    [(hop(y=215), circle(250)), (hop(every=301), circle(250)), (hop(), circle(250, pass_through=False))],
    ids=["a graze within the path's uncertainty", "too long a gap", "turned off"],
)
def test_no_pass_through_is_inferred_from(trip, fence):
    assert Replay(trip, [fence]).kinds == []


@pytest.mark.parametrize(("policy", "length_s"), [("billing", 0), ("safety", 40)])
def test_the_policy_sets_the_length_of_a_pass_through(policy, length_s):
    assert Replay(hop(), [circle(250, policy=policy)]).events[1].duration_s == approx(length_s, abs=0.01)


def test_a_path_through_two_arms_of_a_fence_is_two_visits():
    arms = [
        (-400, 300),
        (-400, -600),
        (400, -600),
        (400, 300),
        (200, 300),
        (200, -400),
        (-200, -400),
        (-200, 300),
    ]
    assert Replay(hop(), [polygon(arms)]).times == approx([45, 53, 69, 77], abs=0.05)


def test_a_drive_too_fast_for_three_votes_is_still_a_visit():
    trip = Trip().fix(-315).drive(315, speed=35)
    assert Replay(trip, [polygon(box(-45, -300, 45, 300))]).kinds == [
        "enter:pass_through",
        "exit:pass_through",
    ]


def test_dwell_fires_once_through_flapping_and_spikes():
    trip = Trip().park(300).drive(50).park(50).fix(500).park(50).drive(95)
    for _ in range(300):
        trip.fix(105).fix(95)
    replay = Replay(trip, [circle(dwell_s=120)])
    assert replay.kinds == ["enter", "dwell"]
    assert (replay.times, replay.events[1].observed) == (approx([40, 160], abs=0.02), True)


def test_dwell_waits_for_an_exit_that_is_being_confirmed():
    replay = Replay(Trip().park(0, seconds=50).drive(300), [circle(dwell_s=61)])
    assert [event.type for event in replay.events] == ["geofence_enter", "geofence_exit"]


def test_a_dwell_is_retracted_when_the_exit_turns_out_earlier():
    replay = Replay(Trip().park(0).wait(HOUR).park(20_000), [circle(dwell_s=600)])
    _, dwell, retraction, _ = replay.events
    assert (retraction.type, retraction.retracts) == ("geofence_dwell_corrected", dwell.id)
    assert replay.kinds == ["enter:initial", "exit"]


@pytest.mark.parametrize(("stop_s", "kinds"), [(10, []), (60, ["enter", "exit"])])
def test_a_stay_below_the_minimum_is_no_visit(stop_s, kinds):
    replay = Replay(Trip().park(300).drive(0).park(0, seconds=stop_s).drive(300), [circle(min_stay_s=60)])
    assert [event.type.removeprefix("geofence_") for event in replay.events] == kinds
    assert [s.reason for s in replay.stream("suppressed")] == ([] if kinds else ["min_stay"])
    assert replay.times[:1] == (approx([40], abs=0.02) if kinds else [])


def test_a_stay_that_turns_out_too_short_is_retracted():
    replay = Replay(Trip().park(0).wait(HOUR).park(20_000), [circle(min_stay_s=600)])
    assert [event.type for event in replay.events] == ["geofence_enter", "geofence_enter_corrected"]


def test_no_deadline_after_the_end_of_a_file_fires_but_every_fix_is_judged():
    trip = Trip().park(300).drive(60)
    assert Replay(trip, [circle(dwell_s=60)], until=trip.t).kinds == ["enter"]
    assert Replay(trip, [circle(dwell_s=60)], until=100.5).kinds == ["enter", "dwell"]
