"""Other ways to start the live job."""

import shutil
import subprocess
from pathlib import Path

import pytest

from job.cluster.rest import Cluster
from job.flink_conf import PACKAGES
from job.kafka.config_log import ConfigLog
from job.kafka.logged_config import releases_in
from state_schemas.release import VERSION
from state_schemas.times import to_iso
from steadfence.releases import Releases
from tests.cluster.deployment import eventually, now_ms
from tests.cluster.keep_savepoint import KEPT, PREFIX
from tests.story import circle

pytestmark = pytest.mark.cluster


def terms_of(job):
    return Releases(releases_in(ConfigLog(job.kafka).entries())).terms


def flink_run(job, *options, own=()):
    command = [job.cluster.home / "bin/flink", "run", "--detached", *options, "-pym", "job", *own]
    done = subprocess.run(command, cwd=job.folder, env=job.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rest = Cluster(job.cluster.url)
    eventually(lambda: rest.completed_checkpoints(rest.job(job.prefix).id))


def test_flink_run_works_and_time_goes_on_without_heartbeats_on_the_fixes(deploy):
    job = deploy("idle", kafka="heartbeat_ms = 0\nidle_s = 1")
    job.push(circle(dwell_s=8))
    flink_run(job)
    job.park("van", 0)
    assert job.await_event("van", "dwell")["duration_s"] == 8
    assert len(job.messages("fixes")) == 3
    assert [term.version for term in terms_of(job)] == [VERSION]


def test_flink_run_logs_where_its_savepoint_stands(deploy):
    job = deploy("back")
    job.push(circle())
    job.command("submit")
    before = job.await_time()
    older = job.command("savepoint").strip()
    between = job.await_time()
    assert "already" in job.attempt("submit", "--from-savepoint", older).stdout
    job.stop()
    stopped_at = to_iso(now_ms())

    flink_run(job, "--fromSavepoint", older)
    start = terms_of(job)[-1].starts[-1]
    assert (start.version, start.savepoint) == (VERSION, Path(older).name)
    assert before < to_iso(start.decides_from) < between < to_iso(start.earlier_until) < stopped_at


def test_task_managers_that_hold_other_code_are_refused(deploy, cluster, tmp_path):
    for package in ("job", "state_schemas", "udfs", "steadfence", "flink-conf"):
        shutil.copytree(PACKAGES / package, tmp_path / package)
    with (tmp_path / "udfs/crossing/band.py").open("a") as file:
        file.write("# a later release\n")
    job = deploy("stale")
    done = job.attempt("submit", PYTHONPATH=str(tmp_path))
    assert (done.returncode, "restart them" in done.stdout) == (1, True), done.stdout
    assert Cluster(cluster.url).job("stale") is None
    assert VERSION not in [term.version for term in terms_of(job)]


def test_the_kept_savepoint_restores(deploy, tmp_path):
    job = deploy(PREFIX)
    savepoint = shutil.copytree(Path(KEPT), tmp_path / "savepoint")
    assert "is new to the Kafka" in job.command("submit", "--from-savepoint", savepoint, "--parallelism", 2)
    job.park("van", 500)
    # The fence, the visit and its numbering can only have come from the savepoint.
    leave = job.await_event("van", "exit")
    assert (leave["fence_id"], leave["metadata"]) == ("depot", {"kept": True})
    assert leave["visit_id"] == (KEPT.parent / "visit_id").read_text().strip()
