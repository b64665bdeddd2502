"""The compiled logic against its own source, which runs in a process of its own."""

import os
import random
import shutil
import subprocess
import sys

import msgspec
import pytest

from state_schemas.compiled import IS_COMPILED, PACKAGES, ROOT
from state_schemas.config import Link
from tests.device import wander
from tests.device.test_own_config import owned_world
from tests.device.test_shortcuts import calm_world, dark_world
from tests.device.test_weeks import WEEKS_S
from tests.history.test_late_equals_on_time import with_backlogs
from tests.people.stages import People
from tests.story import DAY, HOUR, Live, Replay

needs_it = pytest.mark.skipif(
    not (IS_COMPILED or os.environ.get("CI")), reason="`make setup` compiles the logic"
)


def worlds(seed):
    rng = random.Random(seed)
    yield Replay(*wander.world(seed))
    yield Replay(*with_backlogs(seed)[1:])
    for trip, fences, settings in (calm_world(seed), dark_world(seed)):
        yield Replay(trip, fences, settings=settings)
    yield Replay(trip := wander.stays(rng), wander.neighbours(rng), until=trip.t + HOUR)
    yield Live(*owned_world(seed)[:2], WEEKS_S + DAY, step_s=DAY)
    trips = [wander.trip(rng) for _ in range(4)]
    for number, trip in enumerate(trips):
        trip.device_id = f"phone-{number}"
        for fix in trip.fixes:
            fix.person_id = "abc"[number % 3]
    yield People(trips, wander.fences(rng), [Link("a", "b", 200, 300), Link("b", "c", 200, 300)])


def published(seeds):
    records = (one for seed in seeds for run in worlds(seed) for one in run.outputs if hasattr(one, "stream"))
    return msgspec.json.Encoder().encode_lines(records)


def python(code, folder=ROOT, **environment):
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=os.environ | environment)


@needs_it
@pytest.mark.parametrize("seed", [0, 1, 11, 21])
def test_it_publishes_the_very_bytes_that_the_source_does(seed):
    assert IS_COMPILED
    seeds = range(seed, seed + (10 if seed else 1))
    code = "import sys, tests.test_compiled as t; assert not t.IS_COMPILED\n"
    code += f"sys.stdout.buffer.write(t.published({seeds}))"
    assert published(seeds).splitlines() == python(code, STEADFENCE_UNCOMPILED="1").splitlines()


@needs_it
def test_after_an_edit_the_source_runs_and_not_what_was_compiled_before_it(tmp_path):
    for package in PACKAGES:
        shutil.copytree(ROOT / package, tmp_path / package)
    code = "from udfs.crossing import rest; print(rest.REST_MS, rest.__file__.endswith('.py'))"
    assert python(code, tmp_path).split() == [b"180000", b"False"]
    with (tmp_path / "udfs/crossing/rest.py").open("a") as source:
        source.write("REST_MS = 7\n")
    assert python(code, tmp_path).split() == [b"7", b"True"]


def test_a_missing_compiler_is_named(tmp_path):
    for package in (*PACKAGES, "building"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("_compiled"))
    environment = os.environ | {"CC": "no-such-cc", "XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "building.compiling"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "the C compiler 'no-such-cc'" in done.stderr and "build-essential" in done.stderr
