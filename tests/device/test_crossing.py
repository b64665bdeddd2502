import random

import pytest
from pytest import approx

from state_schemas.settings import Settings
from tests.story import HOUR, Place, Replay, Trip, box, circle, polygon, seconds


def drive_through(**how):
    return Trip(**how).park(-300).drive(300).park(300)


def test_a_drive_through_is_one_visit_dated_at_the_line():
    replay = Replay(drive_through(), [circle(region="north")])
    enter, leave = replay.events
    assert replay.kinds == ["enter", "exit"]
    assert replay.times == approx([40, 60], abs=0.02)
    assert seconds(enter.decided_at) == 44
    assert (enter.evidence.votes, enter.evidence.threshold_m) == ("00111", approx(16.4, abs=0.1))
    assert (leave.seq, leave.visit_id, leave.duration_s) == (
        enter.seq + 1,
        enter.visit_id,
        approx(20, abs=0.03),
    )
    assert enter.metadata == {"region": "north"}


@pytest.mark.parametrize("accuracy_m", [8.0, None])
def test_an_hour_of_noise_beside_the_fence_is_no_visit(accuracy_m):
    noise, trip = random.Random(7), Trip(accuracy_m=accuracy_m).park(300).drive(110)
    for _ in range(HOUR):
        trip.fix(noise.gauss(110, 8), noise.gauss(0, 8))
    replay = Replay(trip, [circle()], settings=Settings(raw=True))
    assert replay.kinds == []
    assert len(replay.stream("raw")) > 500


def test_a_device_that_alternates_across_the_line_never_commits():
    #  inside ●●●● ● ● ● ●●●●
    # outside     ● ● ● ●
    trip = Trip().park(0).drive(95)
    for _ in range(50):
        trip.fix(135).fix(95)
    replay = Replay(trip.park(95), [circle()])
    assert replay.kinds == ["enter:initial"]
    assert {(s.type, s.reason, s.votes) for s in replay.stream("suppressed")} == {
        ("geofence_exit", "stray", 1)
    }
    assert len(replay.stream("suppressed")) == 50


def test_a_fix_in_the_band_takes_a_slot_and_keeps_the_votes():
    trip = Trip().park(101).fix(74).fix(95).fix(74).fix(95).fix(74)
    assert Replay(trip, [circle()]).events[0].evidence.votes == "10101"


def test_votes_that_slide_out_of_the_window_are_abandoned_once():
    replay = Replay(Trip().park(105).fix(95).fix(83).park(95).drive(200), [circle()])
    assert replay.kinds == []
    assert [(s.reason, s.depth_m) for s in replay.stream("suppressed")] == [("outvoted", 17)]


@pytest.mark.parametrize("wild_m", [150, 400, 90_000])
def test_one_wild_fix_neither_ends_nor_makes_a_visit(wild_m):
    trip = Trip().park(70).fix(wild_m).park(70)
    assert Replay(trip, [circle(), circle(30, x=wild_m, name="elsewhere")]).kinds == ["enter:initial"]


def test_a_leap_that_later_fixes_agree_with_is_real_and_visits_nothing_on_the_way():
    trip = Trip().park(0).park(50_000, seconds=3)
    fences = [circle(), circle(5000, x=25_000, name="between"), circle(x=50_000, name="there")]
    assert [(e.type, e.fence_id) for e in Replay(trip, fences).standing] == [
        ("geofence_enter", "depot"),
        ("geofence_exit", "depot"),
        ("geofence_enter", "there"),
    ]


def test_vague_fixes_neither_end_nor_start_a_visit():
    trip = Trip().park(0).park(1500, seconds=600, every=60, accuracy_m=5000.0).park(0)
    assert Replay(trip, [circle(), circle(x=1500, name="mast")]).kinds == ["enter:initial"]


def test_a_vague_fix_that_clears_its_whole_band_does_vote():
    trip = Trip().park(0).park(9000, seconds=600, every=120, accuracy_m=500.0)
    assert Replay(trip, [circle()]).kinds == ["enter:initial", "exit"]


def test_an_exit_during_vague_fixes_is_bounded_by_the_sharp_ones():
    trip = Trip().park(0).park(400, seconds=60, every=10, accuracy_m=2000.0).park(400)
    leave = Replay(trip, [circle()]).standing[-1]
    assert (leave.cause, seconds(leave.ts_earliest), seconds(leave.ts_latest)) == ("crossing", 20, 81)


def test_unknown_accuracy_is_not_perfect_accuracy():
    trip = Trip(accuracy_m=None).park(0).drive(90).park(109).park(90)
    assert Replay(trip, [circle()]).kinds == ["enter:initial"]


@pytest.mark.parametrize(
    ("policy", "stop_m", "kinds"),
    [
        ("balanced", 10, []),
        ("balanced", 22, ["enter", "exit"]),
        ("billing", 22, []),
        ("billing", 40, ["enter", "exit"]),
        ("safety", 4, ["enter", "exit"]),
        ("safety", -4, []),
    ],
)
def test_the_policy_decides_how_deep_a_stop_must_be(policy, stop_m, kinds):
    trip = (
        Trip()
        .park(600)
        .drive(300 - stop_m, speed=5)
        .park(300 - stop_m, seconds=60)
        .drive(600, speed=5)
        .park(600)
    )
    assert Replay(trip, [circle(300, policy=policy)]).kinds == kinds


@pytest.mark.parametrize(
    ("policy", "times"), [("balanced", [140, 280]), ("billing", [180, 240]), ("safety", [120, 300])]
)
def test_the_policy_dates_a_crossing_within_a_gap(policy, times):
    trip = (
        Trip()
        .park(-450, seconds=120, every=60)
        .park(0, seconds=120, every=60)
        .park(450, seconds=240, every=60)
    )
    assert Replay(trip, [circle(300, policy=policy)]).times == approx(times, abs=0.1)


def test_reported_speeds_move_a_crossing_towards_the_fast_end_of_a_gap():
    trip = Trip().park(0, seconds=180, every=60, speed_mps=0.0).fix(600, after=60, speed_mps=20.0)
    # From rest at a steady 1/3 m/s², 150 m takes 30 s. At an even speed it would take 15.
    assert Replay(trip, [circle(150)]).times[1] == approx(210, abs=0.1)


def test_no_band_and_no_vote_is_plain_containment():
    trip = Trip().park(101).fix(99).fix(101).fix(99)
    assert Replay(trip, [circle(band_m=0, confirm_n=1, confirm_m=1)]).kinds == ["enter", "exit", "enter"]


def test_a_fixed_band_ignores_accuracy():
    trip = Trip().park(600).drive(250).park(250).drive(600)
    assert Replay(trip, [circle(300, band_m=60)]).kinds == []
    assert Replay(trip, [circle(300, band_m=40)]).kinds == ["enter", "exit"]


@pytest.mark.parametrize("policy", ["balanced", "billing", "safety"])
def test_a_loading_bay_fires_and_does_not_flap(policy):
    trip = Trip().park(-100).drive(0, speed=3).park(0).park(9).park(0)
    [enter] = Replay(trip, [polygon(box(-5, -80, 5, 80), policy=policy)]).events
    assert enter.evidence.accuracy_limited


def test_an_alley_between_two_yards_fires():
    outline = [(-400, -100), (-200, -100), (-200, -5), (200, -5), (200, -100), (400, -100)]
    outline += [(x, -y) for x, y in reversed(outline)]
    assert Replay(Trip().park(0, 100).drive(0, 0, speed=3).park(0), [polygon(outline)]).kinds == ["enter"]


def test_a_hole_is_outside():
    fence = polygon(box(-600, -600, 600, 600), box(-80, -80, 80, 80))
    assert Replay(drive_through(), [fence]).kinds == ["enter:initial", "exit", "enter"]


@pytest.mark.parametrize(("lat", "lon"), [(-17, 180), (0, -180), (89.9999, 0), (-78, 166)])
def test_a_visit_is_the_same_anywhere_on_earth(lat, lon):
    place = Place(lat, lon)
    assert Replay(drive_through(place=place), [circle(place=place)]).times == approx([40, 60], abs=0.05)


def test_at_a_shared_edge_the_exit_comes_first():
    fences = [polygon(box(-500, -200, 3, 200), name="west"), polygon(box(3, -200, 500, 200), name="east")]
    _, leave, enter = Replay(drive_through(), fences).events
    assert (leave.type, enter.type, leave.ts) == ("geofence_exit", "geofence_enter", enter.ts)


def test_a_fence_applies_only_to_its_devices_and_groups():
    fences = [circle(name="mine", devices=["van"]), circle(name="theirs", devices=["bus"])]
    fences += [circle(name="ours", groups=["north"]), circle(name="others", groups=["south"])]
    assert {e.fence_id for e in Replay(drive_through(group="north"), fences).events} == {"mine", "ours"}


def test_leaving_a_group_ends_its_visits():
    trip = Trip().park(0, group="north").park(0).park(0, group="south")
    replay = Replay(trip, [circle(groups=["north"])])
    assert (replay.kinds, replay.times) == (["enter:initial", "exit:fence_changed"], [1, 41])
