"""Each shortcut against the plain computation."""

import random
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from state_schemas.device import Heard
from state_schemas.settings import Settings
from state_schemas.times import NEVER, to_iso
from tests.device import wander
from tests.story import Replay, Trip, circle, ms, scheduler_for
from udfs.crossing import judge
from udfs.crossing.path import Leg
from udfs.device import hold, scheduler
from udfs.geometry.earth import GEOD, boxes_around, least_distance_m

seeded = pytest.mark.parametrize("seed", range(30))


def calm_world(seed):
    """Long steady stretches, each with a few odd fixes."""
    rng, trip, x = random.Random(seed), Trip(), -400.0
    for _ in range(12):
        every, speed, late = (
            rng.choice([0.2, 1, 1, 1, 4, 10, 10, 30]),
            rng.choice([0, 0, 1, 8]),
            rng.choice([0, 0.4, 0.4, -15 * (seed % 5 == 0), 12]),
        )
        speed *= -1 if x > 0 else 1
        for _ in range(rng.randrange(5, 60 if every < 5 else 10)):
            x += speed * min(every, 4)
            odd = rng.choice(
                [
                    {"late": late + rng.choice([-1, 1.6, 2.2, 4])},
                    {"accuracy_m": 200.0},
                    {"y": rng.choice([60, 120])},
                    {"group": rng.choice("ab")},
                    {"person_id": rng.choice("pq")},
                    {"after": every * rng.choice([0, 3, 7])},
                ]
            )
            usual = {"y": rng.gauss(0, 2), "after": every, "late": late}
            trip.fix(rng.gauss(x, 2), **usual | (odd if rng.random() < 0.06 else {}))
    settings = Settings(reorder_s=rng.choice([0, 2, 2, 10]), fallback_s=rng.choice([1, 5, 5]))
    return trip, wander.fences(rng, edits=seed % 2), settings


def dark_world(seed):
    """Drives that end in a silence, during which fences, dwells and edits have their moments too."""
    rng = random.Random(seed)
    trip = Trip(seed=seed, scatter_m=1).park(-500, seconds=5, late=rng.choice([0, 0.4, 4]))
    for _ in range(3):
        late, every = rng.choice([0, 0.4, 12]), rng.choice([1, 1, 3])
        trip.drive(trip.x + rng.uniform(150, 300), speed=rng.choice([6, 15]), every=every, late=late)
        trip.wait(rng.choice([12, 40, 150]))
    fences = [
        circle(rng.choice([40, 150]), rng.uniform(-400, 500), name=f"f{n}", dwell_s=9) for n in range(4)
    ]
    fences += [circle(2000, name="town", dwell_s=rng.uniform(20, 200), at=at) for at in (None, 70)]
    return trip, fences, Settings(reorder_s=rng.choice([0, 2]), step_s=rng.choice([0.5, 3]))


@seeded
@pytest.mark.uncompiled
def test_a_clearing_changes_nothing_for_vague_fixes_and_estimates(seed, monkeypatch):
    (trip, fences, settings), rng = dark_world(seed), random.Random(seed)
    for start in rng.sample(range(len(trip.fixes)), 5):
        for fix in trip.fixes[start : start + rng.randrange(1, 12)]:
            fix.accuracy_m = rng.choice([90.0, 400.0])
    quick = Replay(trip, fences, settings=settings).outputs
    monkeypatch.setattr(judge.Judge, "is_quiet", lambda *_: False)
    assert Replay(trip, fences, settings=settings).outputs == quick


@seeded
def test_nothing_comes_out_after_the_watermark_has_passed_its_time(seed):
    trip, fences, settings = calm_world(seed)
    replay = Replay(trip, fences, settings=settings)
    assert replay.overdue == []
    assert replay.outputs == Replay(trip, fences, settings=settings, horizons=lambda at: 0).outputs


@seeded
@pytest.mark.uncompiled
def test_passing_a_fence_by_its_box_changes_nothing(seed, monkeypatch):
    trip, fences = wander.world(seed)
    quick = Replay(trip, fences).outputs
    monkeypatch.setattr(judge, "least_distance_m", lambda *_: 0)
    assert Replay(trip, fences).outputs == quick


@pytest.mark.uncompiled
def test_a_path_is_sampled_as_if_the_inradius_were_always_measured():
    rng, leg = random.Random(1), Leg(*Trip().fix(0).fix(300, after=30).fixes)
    for _ in range(2000):
        inradius_m, depth_m = 10 ** rng.uniform(-2, 3), rng.choice([1, -1]) * 10 ** rng.uniform(-3, 3)
        has_room, shape = rng.random() < 0.8, SimpleNamespace(inradius_m=inradius_m)
        coarse_m = max(min(inradius_m / 8, leg.length_m / 16), leg.length_m / 200, 0.5)
        least_m = min(0.25, inradius_m) if depth_m <= 0 and has_room else coarse_m
        assert leg._step_m(shape, depth_m, has_room) == max(depth_m / 4, -depth_m, least_m)


def test_no_point_of_a_box_is_nearer_than_its_least_distance():
    rng, bounds = random.Random(1), []
    for _ in range(3000):
        lat, lon = rng.uniform(-89, 89), rng.choice([rng.uniform(-180, 180), 179.999, -179.899])
        other_lon, other_lat, _ = GEOD.fwd(lon, lat, rng.uniform(0, 360), length_m := rng.uniform(0, 1500))
        bounds.append(least_distance_m(lat, lon, boxes_around(other_lat, other_lon, 0.01)))
        assert bounds[-1] <= length_m
    assert sum(bounds) / len(bounds) > 300


def test_times_are_spelled_as_the_library_spells_them():
    rng = random.Random(1)
    for time in [0, -1, 59_999, 60_000, *(rng.randrange(-(10**12), 10**14) for _ in range(500))]:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time)
        assert to_iso(time) == moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


@seeded
@pytest.mark.uncompiled
def test_a_full_hold_rejects_the_same_fixes_at_any_watermarks(seed, monkeypatch):
    monkeypatch.setattr(hold, "MAX_HELD_FIXES", 70)
    monkeypatch.setattr(scheduler, "MAX_HELD_FIXES", 70)
    monkeypatch.setattr(scheduler, "_LOADED", 20)
    rng, trip = random.Random(seed), Trip().park(300, seconds=10).drive(-300, speed=2)
    for fix in trip.fixes[10:]:
        fix.received_at = ms(400 + rng.choice([0, 0, 1, 2, 2.5, 4.2, 9]))
    prompt = Replay(trip, [circle()])
    refused = [rejected for rejected in prompt.stream("rejected") if rejected.reason == "too_many"]
    assert len(refused) > 20
    assert prompt.tally.used + len(prompt.stream("rejected")) == len(trip.fixes)
    assert Replay(trip, [circle()], horizons=lambda at: 0).outputs == prompt.outputs
    whole = scheduler_for(prompt.track.operator.config, prompt.ends_at)
    assert whole.advance(NEVER, trip.fixes) == prompt.outputs


def test_jitter_is_told_at_once():
    trip = Trip().park(1000, seconds=30).fix(1060).park(1000, seconds=30)
    replay = Replay(trip, [circle()])
    assert [signal.reason for signal in replay.stream("signal")] == ["jitter", "steady"]
    assert replay.overdue == []


def test_edits_across_town_wake_nobody_and_one_close_by_is_met_on_time():
    elsewhere = [circle(50 + at, x=5000, name="yard", at=at) for at in range(10, 300, 5)]
    replay = Replay(Trip().park(0, seconds=300), [*elsewhere, circle(at=203.5)])
    assert (replay.kinds, replay.overdue) == (["enter:fence_changed"], [])
    assert replay.wakes == Replay(Trip().park(0, seconds=300), [circle(at=203.5)]).wakes


def test_asking_what_the_hold_will_have_does_not_let_it_go_early():
    first, later = Trip().fix(0, after=10).fix(0, after=-5, late=6).fixes
    waiting = hold.hold_of([first, later])
    assert waiting.has_dated_by(ms(5), now=ms(11))
    assert not waiting.has_dated_by(ms(5), now=ms(10))
    assert waiting.release(Heard(), now=ms(10)) == [first]
