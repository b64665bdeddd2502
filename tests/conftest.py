"""What each test needs, and how `make quick` and `make test` share the tests between two workers."""

import gc
import os
from collections import defaultdict

import pytest
from hypothesis import settings

from state_schemas.compiled import IS_COMPILED
from tests.cluster.broker import Broker

MARK_OF_FIXTURE = {"broker": "cluster", "cluster": "cluster", "browser": "browser"}
QUICK_SEEDS = 1
NO_JAVA = "/only-a-test-marked-flink-or-cluster-has-java"

# A JVM that lives for seconds would spend a third of its CPU on optimising. PyFlink and Flink's scripts read this.
os.environ.setdefault("JVM_ARGS", "-XX:TieredStopAtLevel=1")
# No test may find, and write to, a `steadfence up` of the person who runs it.
os.environ["XDG_STATE_HOME"] = "/no-steadfence-up-runs-here"

# The built-in "ci" profile is seeded, and has no deadline that a busy machine could miss.
settings.register_profile("whole", settings.get_profile("ci"), max_examples=400)
settings.register_profile("quick", settings.get_profile("ci"), max_examples=40)
settings.load_profile("whole")


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One broker for all of a worker's tests: give each test a prefix of its own."""
    running = Broker(tmp_path_factory.mktemp("broker")).start()
    yield running
    running.stop()


def marked(item, *names):
    return any(map(item.get_closest_marker, names))


def needs_only_a_broker(item):
    return "broker" in item.fixturenames and "cluster" not in item.fixturenames


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Modules and tests last until the end, so the garbage collector need never look through them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seeds = defaultdict(set)
    for item in items:
        for fixture in MARK_OF_FIXTURE.keys() & item.fixturenames:
            item.add_marker(MARK_OF_FIXTURE[fixture])
        if hasattr(item, "callspec") and isinstance(seed := item.callspec.params.get("seed"), int):
            first = seeds[item.function]
            if len(first) < QUICK_SEEDS:
                first.add(seed)
            if seed not in first:
                item.add_marker("slow")
    if IS_COMPILED:  # `make test` runs these afterwards, uncompiled.
        items[:] = [item for item in items if not marked(item, "uncompiled")]
    # A group runs in order on one worker: so one Flink cluster runs at a time, and a module's fixtures are made once.
    with_flink = {item.path for item in items if marked(item, "cluster") and not needs_only_a_broker(item)}

    def group_of(item):
        if marked(item, "cluster"):
            return "cluster" if item.path in with_flink else "broker"
        return item.nodeid.partition("::")[0]

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    items.sort(key=lambda item: {"cluster": 0, "broker": 1}.get(group_of(item), 2))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    beside_a_cluster = hasattr(item.config, "workerinput") and marked(item.session.items[0], "cluster")
    if beside_a_cluster and not marked(item, "cluster"):
        # Tests of a cluster or a broker run on the wall clock, so they get the CPU first. This worker has no more.
        os.nice(max(0, 10 - os.nice(0)))
    with pytest.MonkeyPatch.context() as patch:
        if not marked(item, "flink", "cluster"):
            patch.setenv("JAVA_HOME", NO_JAVA)
        return (yield)
