"""Which fixes are believed, and what is inferred between them."""

from math import inf

import pytest
from pytest import approx

from tests.story import HOUR, Replay, Trip, assert_promises, box, circle, polygon, seconds


def with_strays(count, every, away_m=1500, **fields):
    trip = Trip(scatter_m=2, **fields).park(0, seconds=20 * every, every=every)
    return trip.park(away_m, seconds=count * every, every=every, scatter_m=0).park(
        0, seconds=5 * every, every=every
    )


YARDS = [circle(), circle(x=750, name="between"), circle(x=1500, name="mast")]


@pytest.mark.parametrize(("count", "every"), [(1, 300), (4, 60), (10, 300), (30, 20), (200, 1), (1, HOUR)])
def test_a_leap_from_rest_to_one_frozen_position_and_back_is_no_journey(count, every):
    replay = Replay(trip := with_strays(count, every), YARDS, until=trip.t)
    assert replay.visits == [("depot", every, inf)]
    assert {event.reason for event in replay.stream("corrections")} == {"stray"}
    assert_promises(replay.events)


def test_a_stray_leaves_the_visit_its_id_and_its_dwell():
    replay = Replay(with_strays(5, 60).drive(400), [circle(dwell_s=1400)])
    enter, dwell, leave = replay.standing
    assert enter == replay.events[0]
    assert (dwell.visit_id, leave.visit_id, seconds(dwell.ts)) == (enter.visit_id, enter.visit_id, 1460)


@pytest.mark.parametrize("back", [False, True])
def test_no_journey_is_estimated_from_a_leap(back):
    trip = Trip(scatter_m=2).park(0, seconds=300, every=10).fix(700, after=10)
    assert Replay(trip.fix(0, after=10) if back else trip, YARDS).stream("synthetic") == []


def test_late_fixes_that_show_the_way_there_and_back_make_it_a_journey_after_all():
    trip = with_strays(4, 60)
    for t, x in ((1230, 700), (1470, 700)):
        trip.fix(x, after=t - trip.t, late=2000 - t)
    assert [fence for fence, *_ in Replay(trip, [YARDS[0], YARDS[2]]).visits] == ["depot", "mast", "depot"]


def test_an_errand_with_fixes_on_the_way_is_real_though_the_tracker_repeats_itself():
    trip = Trip().park(0, seconds=600, every=60).drive(1500, every=60).park(1500, seconds=300, every=60)
    assert [fence for fence, *_ in Replay(trip.drive(0, every=60), [YARDS[0], YARDS[2]]).visits] == [
        "depot",
        "mast",
        "depot",
    ]


@pytest.mark.parametrize(
    "trip",
    [
        Trip().park(0, seconds=1800, every=300).park(1500, seconds=1800, every=300).park(0, every=10),
        Trip(scatter_m=2)
        .park(0, seconds=1800, every=300)
        .park(1500, seconds=600, every=300)
        .park(0, every=10),
        Trip(scatter_m=2).park(0).fix(1500, after=HOUR).wait(2 * HOUR).park(0),
    ],
    ids=["it always repeats itself", "its fixes there differ", "it slept on both ways"],
)
def test_a_stay_with_no_fixes_on_the_way_is_real_when(trip):
    assert [fence for fence, *_ in Replay(trip, [YARDS[0], YARDS[2]]).visits] == ["depot", "mast", "depot"]


@pytest.mark.parametrize(("every", "nth"), [(1, 60), (10, 8), (60, 4), (240, 3)])
def test_one_fix_back_at_the_last_stop_in_mid_journey_is_no_return(every, nth):
    trip = (
        Trip(scatter_m=2)
        .park(0, seconds=5 * every, every=every)
        .drive(12 * every * 2 * nth, speed=12, every=every)
    )
    stale, home = trip.fixes[4 + nth], trip.fixes[4]
    stale.lat, stale.lon = home.lat, home.lon
    assert Replay(trip, [circle()]).kinds == ["enter:initial", "exit"]


@pytest.mark.parametrize("every", [1, 10])
def test_the_wandering_first_fixes_after_a_sleep_do_not_split_a_stay(every):
    trip = Trip(speed_mps=0.0, scatter_m=2).park(0, seconds=300, every=every).wait(5 * HOUR)
    for away_m in (300, 260, 210, 160, 90):
        trip.fix(away_m, after=every)
    assert Replay(trip.park(0, every=every), [circle(80)], until=6 * HOUR).visits == [("depot", every, inf)]


def test_a_shuttle_that_turns_round_is_no_stray():
    trip = Trip(speed_mps=10.0).fix(-1800).drive(0, every=60).drive(-1800, every=60)
    assert Replay(trip, [circle()]).kinds == ["enter", "exit"]


@pytest.mark.parametrize(("speed", "every"), [(100, 1), (140, 30), (250, 5), (250, 120)])
def test_fixes_that_agree_on_a_high_speed_are_believed(speed, every):
    start_m = 20_000 + 6 * speed * every
    trip = Trip(scatter_m=3).fix(-start_m, after=0).drive(start_m, speed=speed, every=every)
    mps = 2 * start_m / trip.t
    assert Replay(trip, [circle(20_000)]).times == approx(
        [(start_m - 20_000) / mps, (start_m + 20_000) / mps], abs=1
    )


def test_wild_fixes_that_do_not_agree_are_not():
    trip = Trip().park(0).fix(300).fix(-300).fix(900).park(0)
    assert [event.type for event in Replay(trip, [circle()]).events] == ["geofence_enter"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("thick_m", "speed", "every"), [(8, 30, 1), (0.5, 14, 1), (2, 1.4, 1), (3, 20, 10)])
def test_a_path_clean_across_a_thin_fence_is_a_visit(seed, thick_m, speed, every):
    trip = (
        Trip(seed=seed, accuracy_m=5.0, scatter_m=1).fix(-403 - 3 * seed).drive(400, speed=speed, every=every)
    )
    replay = Replay(trip, [polygon(box(0, -40, thick_m, 40))])
    assert [event.type for event in replay.events] == ["geofence_enter", "geofence_exit"]
    assert replay.times == approx([trip.t / 2, trip.t / 2], abs=1.5, rel=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_waiting_at_a_barrier_and_turning_back_is_none(seed):
    trip = Trip(seed=seed).fix(-200).drive(-3).park(-3, seconds=60, scatter_m=2).drive(-200)
    assert Replay(trip, [polygon(box(0, -40, 0.5, 40))]).events == []


def test_clipping_the_end_of_a_thin_fence_is_none():
    assert Replay(Trip().fix(-410, 38).drive(400, 38, speed=30), [polygon(box(0, -40, 4, 40))]).events == []


@pytest.mark.parametrize(
    ("headings", "visited"), [((90.0, 0.0), False), ((45.0, 45.0), True), ((None, None), True)]
)
def test_headings_that_contradict_the_straight_line_forbid_a_visit_on_it(headings, visited):
    trip = (
        Trip(speed_mps=10.0)
        .fix(-250, -250, heading_deg=headings[0])
        .fix(250, 250, 80, heading_deg=headings[1])
    )
    assert bool(Replay(trip, [circle()]).events) == visited


def test_a_faster_tracker_is_never_told_later():
    def mean_delay_s(every):
        delays = []
        for phase in range(8):
            trip = Trip().fix(-3000 - 10 * every * phase / 8, after=0)
            while trip.x < 3000:
                trip.fix(trip.x + 10 * every, after=every)
            delays += [seconds(e.decided_at) - seconds(e.ts) for e in Replay(trip, [circle(1000)]).events]
        return sum(delays) / len(delays)

    delays = [mean_delay_s(every) for every in (1, 2, 3, 5, 7, 10, 15, 30, 60)]
    assert delays == sorted(delays)


def test_an_hourly_tracker_that_is_far_away_has_left():
    trip = Trip().park(0, seconds=5 * HOUR, every=HOUR).fix(5000, after=HOUR)
    assert seconds(Replay(trip, [circle()], until=8 * HOUR).events[-1].decided_at) == 6 * HOUR + 45
