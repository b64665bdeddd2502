"""How the cost of one person grows with their friends, in FUSE, PROXIMITY and COOLDOWN. It needs no JVM.

python benchmarks/friends.py

Each friend is linked, and later comes near. Each key that changed is written after every watermark, as in a live job
that keeps up. Ten times the friends may cost at most 15 times the CPU time, and the bytes written.
"""

import random
import sys
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from state_schemas.codec import encode
from state_schemas.config import Link
from state_schemas.outputs import Alert
from state_schemas.people import Position
from state_schemas.times import DAY_MS
from tests.operators import Runtime
from udfs.device.addressed import Addressed, addressed_of
from udfs.people.cooldown import Cooldown
from udfs.people.fusion import Fusion
from udfs.people.nearness import Nearness
from udfs.people.ordering import Stage

FEW, MANY, MOST_TIMES, REPEATS = 500, 5000, 15, 3
START = 1_700_000_000_000
LOGIC = {"fuse": Fusion, "proximity": Nearness, "cooldown": Cooldown}


class Stages:
    def __init__(self):
        self.jobs = {name: Runtime(partial(Stage, name=name, rules=rules)) for name, rules in LOGIC.items()}
        self.alerts = 0

    def call(self, stage, key, items):
        self._run(stage, [(key, encode(items))])

    def pass_time(self, watermark):
        for stage in LOGIC:
            self._run(stage, [], watermark)

    def _run(self, stage, *batch):
        for product in self.jobs[stage].batch(*batch):
            self.alerts += isinstance(product, Alert)
            if isinstance(product, Addressed):
                self.call(product.stage, product.key, [product.item])
        if batch[1:]:
            self.jobs[stage].checkpoint()


def cost(friends, apart_ms):
    """CPU seconds and bytes written."""
    names = [f"friend-{n:05}" for n in random.Random(1).sample(range(100_000), friends)]
    stages, now, began = Stages(), START, time.process_time()

    def report(person_id):
        position = Position(now, person_id, person_id, now, 52.0, 5.0, 5.0, now + DAY_MS)
        stages.call("fuse", person_id, [position])

    report("host")
    for order, name in enumerate(names):
        stages.pass_time((now := now + apart_ms) - 1)
        for link in addressed_of(Link(name, "host", starts_at=now, order=order)):
            stages.call(link.stage, link.key, [link.item])
    stages.pass_time(now := now + 1000)
    for name in names:
        stages.pass_time((now := now + apart_ms) - 1)
        report(name)
        if apart_ms:
            report("host")
    stages.pass_time(now + 1000)
    seconds = time.process_time() - began
    assert stages.alerts == 2 * friends
    return seconds, sum(job.store.moved_bytes for job in stages.jobs.values())


def main():
    worst = 0
    for name, apart_ms in (("one by one", 100), ("all at once", 0)):
        runs = [(cost(FEW, apart_ms), cost(MANY, apart_ms)) for _ in range(REPEATS)]
        few, many = map(min, zip(*runs, strict=True))
        for friends, (seconds, written) in ((FEW, few), (MANY, many)):
            print(f"{name:<12}{friends:>6,} friends {seconds:6.2f} s {written / 1e6:7.1f} MB")
        slower, larger = many[0] / few[0], many[1] / few[1]
        print(f"{name:<12}{slower:.1f} × the time, {larger:.1f} × the bytes", flush=True)
        worst = max(worst, slower, larger)
    return worst > MOST_TIMES


if __name__ == "__main__":
    sys.exit(main())
