import random

import pytest

from state_schemas.config import Forget
from tests.story import DAY, HOUR, Replay, Trip, circle, ms


def warnings(trip, until=3 * DAY):
    return [one for one in Replay(trip, [circle()], until).stream("signal") if one.type == "device_warning"]


def reasons(trip):
    return [warning.reason for warning in warnings(trip)]


def shared_id(every=10, offset_s=3, apart_m=20_000, other_every=None, speed=8):
    one = Trip().drive(speed * 60 * every + 100, every=every, speed=speed)
    other = Trip().wait(offset_s).park(0, apart_m, seconds=one.t, every=other_every or every)
    one.fixes += other.fixes
    return one


def wrong_clock(hours, every=30, count=60):
    rng, trip = random.Random(1), Trip().park(1000, seconds=count * every, every=every)
    for fix in trip.fixes:
        fix.ts += round(hours * HOUR * 1000) - rng.randrange(3000)
    return trip


@pytest.mark.parametrize(
    "trip",
    [shared_id(), shared_id(2, 0, 1500), shared_id(60, 30, 50_000), shared_id(5, 1, other_every=20)],
    ids=["taking turns", "at the same instants", "slowly", "at different rates"],
)
def test_one_id_on_two_devices_is_told_once(trip):
    assert reasons(trip) == ["two_devices"]


@pytest.mark.parametrize("hours", [1, 2, 5.5, 13, -1, -3, -8])
@pytest.mark.parametrize("every", [5, 900])
def test_a_clock_that_is_whole_hours_off_is_told_once(hours, every):
    assert [(one.reason, one.offset_h) for one in warnings(wrong_clock(hours, every))] == [
        ("clock_offset", hours)
    ]


@pytest.mark.parametrize(
    "trip",
    [
        Trip().park(0, seconds=HOUR, every=30, accuracy_m=2000.0),
        Trip().park(0, seconds=HOUR, every=30, late=-1000),
        Trip().park(0, seconds=HOUR, every=30, late=30 * DAY),
        Trip().park(0, seconds=HOUR, every=10).park(0, seconds=4 * HOUR, every=10, accuracy_m=2000.0),
    ],
    ids=["vague", "ahead by no whole hour", "too old", "after a good start"],
)
def test_a_device_whose_fixes_are_mostly_set_aside_is_told_once(trip):
    assert [one.reason for one in warnings(trip, until=40 * DAY)] == ["fixes_set_aside"]


def test_fixes_scattered_over_the_map_are_set_aside_and_not_two_devices():
    rng, trip = random.Random(1), Trip()
    for _ in range(200):
        trip.fix(rng.uniform(-1e6, 1e6), rng.uniform(-1e6, 1e6), after=10)
    assert reasons(trip) == ["fixes_set_aside"]


def backlog(pace):
    """Two hours of fixes, which begin to come in after the last was taken, `pace` times faster than they were."""
    trip = Trip().park(600, seconds=60, every=10).drive(40_000, speed=5, every=10)
    for fix in trip.fixes[6:]:
        fix.received_at = ms(trip.t) + round((fix.ts - ms(60)) / pace)
    return trip


def wild_now_and_then():
    rng, trip = random.Random(2), Trip()
    for _ in range(2000):
        trip.fix(*(rng.gauss(0, 3000 if rng.random() < 0.03 else 3) for _ in "xy"))
    return trip


def far_tower():
    trip = Trip().park(0, seconds=600, every=5)
    for _ in range(60):
        trip.fix(0, after=5).fix(28_000, after=5, accuracy_m=1200.0)
    return trip


@pytest.mark.parametrize(
    "trip",
    [
        backlog(1000),
        backlog(2),
        Trip().park(0).drive(900_000, speed=240, every=5),
        Trip().park(0, seconds=600, every=5).park(0, seconds=1500, every=5, accuracy_m=3000.0).park(0),
        Trip().park(0, seconds=3 * HOUR, every=60, accuracy_m=165.0),
        wild_now_and_then(),
        far_tower(),
    ],
    ids=["backlog", "slow backlog", "airliner", "underground", "indoors", "wild fixes", "a far tower"],
)
def test_no_warning_for_ordinary_trouble(trip):
    assert reasons(trip) == []


def test_a_fault_that_comes_back_after_a_day_is_told_again():
    trip = Trip().park(0, seconds=600, every=30, late=-HOUR).wait(2 * HOUR).park(0, seconds=DAY, every=600)
    first, second = warnings(trip.park(0, seconds=600, every=30, late=-HOUR))
    assert first.id != second.id


def test_a_device_with_only_rejected_fixes_is_evicted_and_can_be_forgotten():
    trip = wrong_clock(2)
    assert Replay(trip, [circle()], until=DAY).stored
    assert Replay(trip, [circle()], until=8 * DAY).stored is None
    assert Replay(trip, [circle()], until=DAY, config=[Forget("device", "van", ms(HOUR))]).stored is None


def test_rejected_first_fixes_do_not_change_the_numbering():
    [enter] = Replay(Trip().park(0, seconds=5, late=-HOUR).park(0), [circle()]).events
    assert enter.seq == ms(6)


@pytest.mark.parametrize(
    "fault",
    [
        shared_id(),
        wrong_clock(-1),
        wrong_clock(1),
        Trip().park(900, seconds=2 * HOUR, every=9, accuracy_m=900.0),
    ],
)
def test_watermarks_change_no_warning(fault):
    trip = Trip().wait(-2 * HOUR).park(1000, seconds=200).wait(5 * HOUR).park(1000, seconds=200)
    trip.fixes += fault.fixes
    prompt = Replay(trip, [circle()]).outputs
    assert any(getattr(output, "type", "") == "device_warning" for output in prompt)
    assert Replay(trip, [circle()], horizons=lambda at: 0).outputs == prompt
