"""Worlds that last long enough for the live job to prune its fences."""

import random

import pytest

from state_schemas.config import LEAD_MS, Forget, Retune
from state_schemas.record import replace
from state_schemas.settings import Rules, Settings
from state_schemas.times import to_iso
from tests.people.stages import People
from tests.story import DAY, HOUR, Live, Replay, Trip, assert_promises, circle, config_of, ms, removal
from udfs.device.addressed import Addressed

WEEKS_S = 30 * DAY


def logged(fences, others=()):
    """Each record, as it is logged just before it starts."""
    records = [*config_of(fences), *others]
    return [(max(record.starts_at - LEAD_MS, ms(-1)), record) for record in records]


def world(seed):
    rng = random.Random(seed)
    spots = [(rng.uniform(-600, 600), rng.uniform(-200, 200)) for _ in range(4)]

    def fence(name, at=None):
        rules = {
            "policy": rng.choice(["balanced", "billing", "safety"]),
            "dwell_s": rng.choice([None, 60, 2 * DAY]),
            "min_stay_s": rng.choice([0, 0, HOUR]),
        } | rng.choice([{}, {}, {}, {"devices": ["bus"]}, {"groups": ["north"]}])
        return circle(rng.choice([15, 100, 250]), *spots[name], name=f"f{name}", at=at, **rules)

    fences = [fence(name) for name in range(3)]
    for at in rng.sample(range(1, WEEKS_S * 2 // 3), 12):
        name = rng.randrange(4)
        fences.append(removal(at, f"f{name}") if rng.random() < 0.35 else fence(name, at))
    others = [
        Forget(*rng.choice([("device", "van"), ("person", "ann")]), ms(rng.randrange(WEEKS_S)))
        for _ in range(rng.choice([0, 0, 2]))
    ]
    others.append(Retune(Settings(Rules(dwell_s=rng.choice([None, DAY]))), ms(rng.randrange(WEEKS_S))))

    trip = Trip(seed=seed, scatter_m=4)
    while trip.t < WEEKS_S - 5 * DAY:
        (x, y), every = rng.choice(spots), rng.choice([1, 60, 900, 4 * HOUR, 4 * HOUR, 20 * HOUR])
        x += rng.choice([0, 0, 12, 100, 900])
        named = rng.choice(
            [{}, {}, {"group": "north"}, {"group": "south"}, {"person_id": "ann"}, {"person_id": "bob"}]
        )
        delayed = rng.choice([0] * 8 + [600, 6 * DAY])
        for _ in range(rng.randrange(1, 14)):
            late = delayed or rng.choice([0] * 12 + [1.5 * every + 3, 20 * HOUR])
            trip.fix(x, y, every, late, **named)
        trip.wait(rng.choice([0] * 6 + [9 * HOUR, 2 * DAY, 13 * DAY]))
    trip.fixes = [fix for fix in trip.fixes if fix.received_at < ms(WEEKS_S)]
    return trip, fences, others


@pytest.mark.parametrize("seed", range(60))
def test_a_job_that_kept_up_and_one_that_caught_up_say_the_same(seed):
    trip, fences, others = world(seed)
    log, until = logged(fences, others), WEEKS_S + DAY
    at_once = Live(trip, log, until, step_s=until)
    assert_promises(at_once.events)
    assert Live(trip, log, until, step_s=2 * HOUR, restore_every=50).outputs == at_once.outputs


def test_those_worlds_do_prune():
    trip, fences, others = world(0)
    log = logged(fences, others)
    assert len(Live(trip, log, WEEKS_S + DAY, step_s=DAY).broadcast) < len(log) - 4


def test_a_bay_that_is_given_away_and_then_removed_troubles_no_sleeping_van():
    fences = [circle(300), circle(name="bay", devices=["van"])]
    fences += [
        circle(name="bay", devices=["bus"], at=HOUR),
        removal(2 * HOUR, "bay"),
        circle(301, at=15 * DAY),
    ]
    trip = Trip().park(0).wait(16 * DAY).park(0).drive(600)
    live = Live(trip, logged(fences), 17 * DAY, step_s=6 * HOUR)
    assert [(fence, round(left)) for fence, _, left in live.visits] == [
        ("bay", HOUR),
        ("depot", 16 * DAY + 70),
    ]


@pytest.mark.parametrize("edit", [removal(DAY), circle(20, at=DAY)], ids=["removed", "edited"])
@pytest.mark.parametrize("days", [9, 14])
def test_a_slow_trailers_visit_outlasts_its_fence_and_a_fix_out_of_order(edit, days):
    trip = (
        Trip()
        .fix(5000)
        .park(60, seconds=8 * HOUR, every=4 * HOUR)
        .park(5000, seconds=days * DAY, every=6 * HOUR)
    )
    on_time = Live(trip, logged([circle(), edit]), 16 * DAY, step_s=6 * HOUR)
    trip.fixes[-2] = replace(trip.fixes[-2], received_at=trip.fixes[-1].received_at + 5000)
    late = Live(trip, logged([circle(), edit]), 16 * DAY, step_s=6 * HOUR)
    assert (late.events, late.kinds, late.stream("rejected")) == (on_time.events, ["enter", "exit"], [])


def test_a_drain_fires_no_deadline():
    live = Live(Trip().park(0), logged([circle(dwell_s=DAY)]), HOUR, step_s=60)
    live.pass_time(2**63 - 1)
    assert live.kinds == ["enter:initial"]


@pytest.mark.parametrize("is_asleep", [True, False])
@pytest.mark.parametrize("shorter", [{"dwell_s": 60}, {"min_stay_s": 60}])
def test_an_edit_that_brings_a_silent_devices_deadline_forward_alerts_as_a_replay_does(shorter, is_asleep):
    trip, longer = Trip().park(300).drive(0).park(0), dict.fromkeys(shorter, HOUR)
    between = (
        [] if is_asleep else [circle(dwell_s, name=str(dwell_s), dwell_s=dwell_s) for dwell_s in (480, 520)]
    )
    fences = [circle(**longer), circle(at=500, **shorter), *between]
    live = Live(trip, logged(fences), 900, step_s=1)
    notices = [output.item for output in live.outputs if isinstance(output, Addressed)]
    assert bool(live.overdue) != is_asleep, "one that has a timer learns of the edit when that fires"
    assert not [output for output in live.overdue if isinstance(output, Addressed)]
    assert People([trip], fences).stream("alerts")[-1].issued_at == to_iso(
        max(notice.at for notice in notices)
    )
    assert live.events == Replay(trip, fences).events
