import random
from itertools import pairwise

import pytest

from state_schemas.config import Clock
from state_schemas.times import NEVER
from tests.device import wander
from tests.device.wander import world
from tests.story import HOUR, Driver, Replay, assert_promises, config_of, deliveries, ms, scheduler_for
from udfs.config.in_force import in_force
from udfs.crossing.judge import Judge

pytestmark = pytest.mark.parametrize("seed", range(40))


def test_enter_and_exit_alternate_and_every_fix_is_accounted_for(seed):
    trip, fences = world(seed)
    replay = Replay(trip, fences)
    assert_promises(replay.events)
    assert [event.seq - replay.events[0].seq for event in replay.events] == list(range(len(replay.events)))
    assert replay.tally.used + replay.tally.repeated + len(replay.stream("rejected")) == len(trip.fixes)


def test_a_device_is_never_inside_two_fences_that_lie_apart(seed):
    rng = random.Random(seed)
    fences = wander.neighbours(rng)
    for trip in (wander.trip(rng), wander.stays(rng)):
        replay = Replay(trip, fences, until=trip.t + HOUR)
        assert_promises(replay.events)
        assert all(left <= came for (*_, left), (_, came, _) in pairwise(replay.visits))


def test_watermark_timing_changes_nothing(seed):
    trip, fences = world(seed)
    rng = random.Random(seed)
    prompt = Replay(trip, fences).outputs
    assert (
        Replay(trip, fences, horizons=lambda at: at - rng.choice([1, 900, 20_000, 500_000])).outputs == prompt
    )
    assert Replay(trip, fences, horizons=lambda at: 0).outputs == prompt


def test_encoding_the_state_between_steps_changes_nothing(seed):
    trip, fences = world(seed)
    scheduler = scheduler_for(in_force(config_of(fences)), ms(4 * HOUR))
    shuffled = random.Random(seed).sample(trip.fixes, len(trip.fixes))
    assert Replay(trip, fences).outputs == scheduler.advance(NEVER, shuffled)


def test_learning_of_edits_only_when_they_happen_changes_nothing(seed):
    trip, fences = world(seed)
    known, config = in_force(), config_of(fences)
    scheduler, outputs = scheduler_for(known, ms(4 * HOUR)), []
    for horizon in range(ms(0), ms(4 * HOUR + 100), 45_000):
        while config and config[0].starts_at <= horizon:
            known.add(config.pop(0))
        known.add(Clock(horizon))
        outputs += scheduler.advance(
            horizon, [f for f in trip.fixes if 0 <= horizon - f.received_at < 45_000]
        )
    assert outputs == Replay(trip, fences).outputs


@pytest.mark.uncompiled
def test_skipping_geometry_in_a_clearing_changes_nothing(seed, monkeypatch):
    trip, fences = world(seed)
    with_shortcut = Replay(trip, fences).outputs
    monkeypatch.setattr(Judge, "is_quiet", lambda self, fix: False)
    assert Replay(trip, fences).outputs == with_shortcut


def test_dropping_every_cache_at_every_step_changes_nothing(seed):
    trip, fences = world(seed)
    job = Driver("van", ms(4 * HOUR))
    job.configure([*config_of(fences), Clock(NEVER)])
    for received_at, fixes in deliveries(trip):
        job.pass_time(received_at - 1)
        job.deliver(fixes)
        job.drop_caches()
    job.pass_time(NEVER - 1)
    assert job.outputs == Replay(trip, fences).outputs


def test_nothing_is_left_after_eviction(seed):
    trip, fences = world(seed)
    replay = Replay(trip.wait(HOUR).park(20_000), fences, until=None)
    assert (replay.stored, replay.pages, replay.wake_at) == (None, {}, NEVER)
