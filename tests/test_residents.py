"""When a key is written, and whether it stays in memory, changes nothing that comes out."""

import random
import weakref

import pytest

from state_schemas.codec import encode
from state_schemas.config import Clock
from state_schemas.fixes import Delivery
from state_schemas.outputs import Event
from state_schemas.record import replace
from state_schemas.times import NEVER
from tests.device import wander
from tests.operators import Runtime
from tests.story import HOUR, Replay, Trip, circle, config_of, deliveries, ms
from udfs.device.operator import DEVICE, Tracker
from udfs.device.watcher import Watcher
from udfs.storage import keyed


def tracking(fences, ends_at):
    job = Runtime(lambda store: Tracker(store, list(store.shared.values()), Watcher(), ends_at))
    for record in [*config_of(fences), Clock(NEVER)]:
        job.operator.take_shared(encode(record))
    return job


def run_a_fleet(seed, disturb):
    """Asserts that each device says what it would alone."""
    rng = random.Random(seed)
    fences, trips = wander.fences(rng), {f"van-{n}": wander.trip(rng) for n in range(4)}
    job, outputs = tracking(fences, ms(4 * HOUR)), []
    logged = sorted((at, name, fixes) for name, trip in trips.items() for at, fixes in deliveries(trip))
    for at, name, fixes in logged:
        outputs += job.batch([(name, encode(Delivery(name, fixes)))], at - 1)
        disturb(rng, job)
    outputs += job.batch([], NEVER)
    for name, trip in trips.items():
        trip.device_id = name
        alone = [one for one in Replay(trip, fences).outputs if hasattr(one, "device_id")]
        assert [one for one in outputs if getattr(one, "device_id", None) == name] == alone


@pytest.mark.parametrize("seed", range(12))
def test_keys_may_be_written_dropped_or_restored_at_any_time(seed):
    def disturb(rng, job):
        if (chance := rng.random()) < 0.2:
            job.operator.write(rng.randrange(3))
        if chance < 0.1:
            job.operator.sweep()
        elif chance < 0.11:
            job.restore()
            job.operator.take_shared(encode(Clock(NEVER)))

    run_a_fleet(seed, disturb)


@pytest.mark.uncompiled
@pytest.mark.parametrize("seed", range(4))
def test_a_fleet_that_does_not_fit_in_memory_says_the_same(seed, monkeypatch):
    monkeypatch.setattr(keyed, "MOST_RESIDENTS", 2)
    monkeypatch.setattr(keyed, "_ALL_JOURNAL_BYTES", 2000)

    def check(rng, job):
        assert len(job.operator._residents) <= 2 and job.operator._journal_bytes <= 2000

    run_a_fleet(seed, check)


@pytest.mark.uncompiled
@pytest.mark.parametrize("cause", ["an edit", "their timers"])
def test_devices_that_all_wake_at_once_are_never_all_in_memory(cause, monkeypatch):
    def run(most):
        monkeypatch.setattr(keyed, "MOST_RESIDENTS", most)
        job, alive, counts = tracking([circle()], NEVER), weakref.WeakSet(), []
        for name in map("van-{}".format, range(30)):
            job.batch([(name, encode(Delivery(name, Trip().park(0, seconds=3).fixes)))])
        job.batch([], ms(HOUR if cause == "an edit" else -1))
        job.restore()
        job.operator.take_shared(encode(Clock(NEVER)))
        make = job.operator.resident_for

        def counted(key):
            alive.add(resident := make(key))
            counts.append(len(alive))
            return resident

        job.operator.resident_for = counted
        if cause == "an edit":
            job.operator.take_shared(encode(replace(config_of([circle(x=900)])[1], starts_at=ms(HOUR + 1))))
        events = [one for one in job.batch([], ms(HOUR + 60)) if isinstance(one, Event)]
        return max(counts), sorted(events, key=lambda event: event.id)

    (few, events), (every, expected) = run(3), run(100)
    assert (few <= 5, every, len(events)) == (True, 30, 30)
    assert events == expected


def test_a_device_that_reports_is_not_read_again_and_a_new_fix_alone_does_not_rewrite_it():
    job, trip = tracking([circle()], NEVER), Trip().park(0, seconds=300, every=10)
    for at, fixes in deliveries(trip):
        job.batch([], at - 1)
        stored = job.checkpoint().cells.pop(("van", DEVICE), None)
        job.batch([("van", encode(Delivery("van", fixes)))])
        assert ("van", DEVICE) not in job.checkpoint().cells or stored is None
    job.batch([], at + 3000)
    assert b"depot" in job.checkpoint().cell("van", DEVICE)


@pytest.mark.parametrize("most", [keyed.MOST_RESIDENTS, pytest.param(0, marks=pytest.mark.uncompiled)])
def test_a_drain_does_no_work_and_leaves_each_key_its_timer(most, monkeypatch):
    monkeypatch.setattr(keyed, "MOST_RESIDENTS", most)
    job = tracking([circle()], NEVER)
    job.batch([("van", encode(Delivery("van", Trip().park(0, seconds=1).fixes)))], ms(0))
    timers = dict(job.checkpoint().timers)
    job.restore()
    del job.store.timers["van"]
    job.operator.fire("van")
    job.operator.pass_time(NEVER)
    assert job.operator.run(100) and job.operator.outputs == []
    assert job.checkpoint().timers == timers == {"van": ms(3)}
