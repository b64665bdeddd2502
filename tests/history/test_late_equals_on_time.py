import random
from collections import defaultdict
from itertools import pairwise

import pytest

from state_schemas.record import replace
from state_schemas.settings import Settings
from state_schemas.times import NEVER
from tests.device import wander
from tests.story import Replay, assert_promises, label, seconds
from udfs.history import chapters

pytestmark = pytest.mark.parametrize("seed", range(40))

NO_ESTIMATES = Settings(lost_s=0)


def with_backlogs(seed):
    rng = random.Random(seed)
    on_time, fences = wander.trip(rng, untidy=False), wander.fences(rng)
    late = wander.Trip()
    late.fixes = [replace(fix) for fix in on_time.fixes]
    for _ in range(3):
        first = rng.randrange(len(late.fixes))
        upload = late.fixes[first : first + rng.choice([1, 10, 60])]
        at = upload[-1].ts + rng.choice([0, 3000, 40_000, 900_000])
        upload = rng.choice([upload, upload[::-1], rng.sample(upload, len(upload))])
        pace_ms = rng.choice([0, 10, 300])
        for n, fix in enumerate(upload):
            fix.received_at = at + n * pace_ms
    return on_time, late, fences


def by_fence(replay):
    found = defaultdict(list)
    for event in replay.standing:
        found[event.fence_id].append((label(event), pytest.approx(seconds(event.ts), abs=2.001)))
    return found


def test_a_track_delivered_late_ends_with_the_visits_that_it_has_on_time(seed):
    on_time, late, fences = with_backlogs(seed)
    replay = Replay(late, fences, settings=NO_ESTIMATES)
    assert_promises(replay.events)
    assert replay.stream("rejected") == []
    assert by_fence(replay) == by_fence(Replay(on_time, fences, settings=NO_ESTIMATES))


def test_estimates_leave_the_same_visits_and_are_each_resolved(seed):
    on_time, late, fences = with_backlogs(seed)

    def visits(replay):
        assert_promises(replay.events)
        return {
            fence: [kind.partition(":")[0] for kind, _ in events]
            for fence, events in by_fence(replay).items()
        }

    assert visits(Replay(late, fences)) == visits(Replay(on_time, fences, settings=NO_ESTIMATES))


def test_the_signal_only_moves_forward(seed):
    _, late, fences = with_backlogs(seed)
    allowed = {
        "active": {"degraded"},
        "degraded": {"active", "fallback"},
        "fallback": {"lost", "reconciling"},
        "lost": {"reconciling"},
        "reconciling": {"active"},
    }
    changes = Replay(late, fences).stream("signal")
    assert all(change.state in allowed[change.previous] for change in changes)
    assert all(before.state == after.previous for before, after in pairwise(changes))


@pytest.mark.uncompiled
def test_with_next_to_no_ring_visits_still_alternate_and_nothing_leaks(seed, monkeypatch):
    monkeypatch.setattr(chapters, "RING_BYTES", 0)
    monkeypatch.setattr(chapters, "_CHAPTER_FIXES", 4)
    monkeypatch.setattr(chapters, "_AFTER_GAP", 2)
    _, late, fences = with_backlogs(seed)
    late.t = 9000
    replay = Replay(late.park(50_000), fences, until=None)
    assert_promises(replay.events)
    assert replay.tally.used + replay.tally.repeated + len(replay.stream("rejected")) == len(late.fixes)
    assert (replay.stored, replay.pages, replay.wake_at) == (None, {}, NEVER)
