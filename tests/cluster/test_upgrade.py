"""A live job is upgraded from a release with other rules, and then audited across the change."""

import json
import math
import shutil
from types import SimpleNamespace

import pytest

from job.flink_conf import PACKAGES
from job.kafka.config_log import ConfigLog
from job.kafka.logged_config import releases_in
from job.kafka.published import issue_times
from state_schemas.release import VERSION
from tests.cluster.deployment import Deployment, now_ms
from tests.cluster.flink_cluster import FlinkCluster
from tests.story import circle

pytestmark = [pytest.mark.cluster, pytest.mark.audit]

OLDER = "0.1.5"
OTHER_RULES = """
from state_schemas.record import replace as _with
_as_logged = Catalog.settings_at
Catalog.settings_at = lambda self, time: _with(_as_logged(self, time), sigma_floor_m=12)
"""


def install(source, target):
    shutil.rmtree(target, ignore_errors=True)
    for package in ("job", "state_schemas", "udfs", "steadfence", "flink-conf"):
        shutil.copytree(source / package, target / package, ignore=shutil.ignore_patterns("__pycache__"))


def install_older(target):
    install(PACKAGES, target)
    for name, more in (
        ("state_schemas/release.py", f"VERSION = {OLDER!r}"),
        ("udfs/fences/catalog.py", OTHER_RULES),
    ):
        with (target / name).open("a") as file:
            file.write(more)


@pytest.fixture(scope="module")
def upgrade(tmp_path_factory, broker):
    folder, seen = tmp_path_factory.mktemp("upgrade"), SimpleNamespace()
    code = folder / "code"
    install_older(code)

    def traffic(seconds):
        for n in range(4):
            job.send(f"van-{n}", 250 * math.sin(seconds / (4 + n) + n), 10 * n)

    def replay(out, savepoint, *options):
        done = job.attempt("replay", "--from-savepoint", savepoint, "--out", out, "--compare", *options)
        path = folder / out / "differences.jsonl"
        done.found = list(map(json.loads, path.read_text().splitlines())) if path.exists() else []
        return done

    with FlinkCluster(folder / "flink", {"python.pythonpath": str(code)}) as cluster:
        job = Deployment(folder, broker, cluster, "upgrade")
        job.environment["PYTHONPATH"] = str(code)
        job.push(circle())
        job.command("submit")
        with job.feeding(traffic):
            early = job.command("savepoint").strip()
            job.await_time()
            seen.old_exit = job.await_event("van-1", "exit")
            handover = job.stop()
            seen.stopped_at, seen.old = now_ms(), job.stream("events")
            install(PACKAGES, code)
            for _ in range(2):
                cluster.kill_task_manager(0)
            cluster.start_task_manager()
            job.command("submit", "--from-savepoint", handover)
            until = ("--until", job.await_time())
            job.await_time()
        job.stop()
    seen.new = [event for event in job.stream("events") if event not in seen.old]
    seen.honest = replay("honest", early, *until)
    seen.explained = job.command("explain", seen.old_exit["id"])

    # The new release decided this one before it was started.
    seen.altered = min(seen.new, key=lambda event: event["issued_at"])
    job.produce(json.dumps(seen.altered | {"lat": 0}).encode(), seen.altered["device_id"], topic="events")
    job.flush()
    seen.tampered = replay("tampered", early, *until)
    job.command("archive", "archive")
    seen.rerun = job.command("run", "archive/fixes", "--config", "archive/config.jsonl", "--out", "rerun")
    seen.job = job
    return seen


def test_the_older_releases_stretch_is_told_apart_and_not_called_altered(upgrade):
    done = upgrade.honest
    assert done.returncode == 3, done.stdout
    assert f"install steadfence {OLDER}" in done.stdout and "altered" not in done.stdout
    assert {(one["kind"], one["release"]) for one in done.found} >= {("other_release", OLDER)}
    assert all(one["release"] == OLDER for one in done.found)


def test_what_was_logged_during_the_upgrade_is_verified_as_this_releases(upgrade):
    assert f"Release {VERSION} decided from" in upgrade.honest.stdout
    started_at = releases_in(ConfigLog(upgrade.job.kafka).entries())[-1].logged_at
    assert any(upgrade.stopped_at < time < started_at for time in issue_times(upgrade.new))
    for one in upgrade.honest.found:
        assert min(issue_times([one["replayed"] or {}, *one["published"]])) < upgrade.stopped_at


def test_an_altered_event_of_this_release_still_fails(upgrade):
    assert upgrade.tampered.returncode == 1, upgrade.tampered.stdout
    own = [(one["kind"], one["id"]) for one in upgrade.tampered.found if "release" not in one]
    assert own == [("altered", upgrade.altered["id"])]


def test_explain_and_the_archive_know_who_decided(upgrade):
    words = " ".join(upgrade.explained.split())
    assert f"Release {OLDER} decided it" in words and "on other evidence" not in words
    assert f"Release {OLDER} decided from the start to" in upgrade.rerun
