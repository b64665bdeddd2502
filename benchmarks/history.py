"""How the logic's cost grows with a fence's versions, a backlog and edits elsewhere. It needs no JVM.

python benchmarks/history.py
"""

import sys
import time
from pathlib import Path

from state_schemas.record import replace

sys.path.insert(0, str(Path(__file__).parents[1]))

from state_schemas.config import Clock
from state_schemas.times import NEVER
from tests.story import DAY, Driver, Replay, Trip, circle, config_of, ms
from udfs.fences.catalog import Catalog


def cpu_s(work):
    """The least of three, so that other work on the machine counts for little."""
    spent = []
    for _ in range(3):
        began = time.process_time()
        work()
        spent.append(time.process_time() - began)
    return min(spent)


def versions_of(count, x, step_s, start_s):
    """One fence that moves a little with each version."""
    drawn = [config_of([circle(x=x + n, name="moving")])[1] for n in range(100)]
    return [replace(drawn[n % 100], starts_at=ms(start_s + n * step_s)) for n in range(count)]


def per_fix_us(trip, config):
    spent = []
    for _ in range(3):
        job = Driver("van", ms(DAY))
        job.configure([*config, Clock(NEVER)])
        began = time.process_time()
        for fix in trip.fixes:
            job.pass_time(fix.received_at - 1)
            job.deliver([fix])
        spent.append(time.process_time() - began)
    return min(spent) / len(trip.fixes) * 1e6


def a_fix_among_versions(count):
    trip = Trip().fix(-400)
    for _ in range(10):
        trip.drive(500).drive(-400)
    return per_fix_us(trip, versions_of(count, 0, 1, -count))


def restoring_versions(count):
    records = versions_of(count, 0, 1, -count)[::-1]
    return cpu_s(lambda: Catalog(records)) * 1000


def a_backlog_newest_first(hours):
    count = round(hours * 3600)
    trip = Trip(scatter_m=2).park(0).park(0, seconds=count).park(0)
    for n, fix in enumerate(reversed(trip.fixes[20:-20])):
        fix.received_at = ms(trip.t + 10 + n // 100 * 10)
    return cpu_s(lambda: Replay(trip, [circle()], until=DAY)) * 1000


def a_fix_among_edits_elsewhere(a_second):
    elsewhere = versions_of(round(2000 * a_second), 900_000, 1 / (a_second or 1), 0)
    return per_fix_us(Trip().park(0, seconds=2000), [config_of([circle()])[1], *elsewhere])


if __name__ == "__main__":
    for measure, unit, sizes in (
        (a_fix_among_versions, "µs", (100, 3000, 30_000)),
        (restoring_versions, "ms", (3000, 30_000)),
        (a_backlog_newest_first, "ms", (1, 10)),
        (a_fix_among_edits_elsewhere, "µs", (0, 1, 10)),
    ):
        costs = ", ".join(f"{size:,}: {measure(size):,.1f}" for size in sizes)
        print(f"{measure.__name__.replace('_', ' ')} ({unit})  {costs}", flush=True)
