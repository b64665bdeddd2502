"""Other ways to start the live job."""

import shutil
import subprocess
from pathlib import Path

import pytest

from job.cluster.rest import Cluster
from job.flink_conf import PACKAGES
from tests.cluster.deployment import eventually
from tests.cluster.keep_savepoint import KEPT, PREFIX
from tests.story import circle

pytestmark = pytest.mark.cluster


def test_flink_run_works_and_time_goes_on_without_heartbeats_on_the_fixes(deploy, cluster):
    job = deploy("idle", kafka="heartbeat_ms = 0\nidle_s = 1")
    job.push(circle(dwell_s=8))
    command = [cluster.home / "bin/flink", "run", "--detached", "-pym", "job"]
    done = subprocess.run(command, cwd=job.folder, env=job.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    eventually(lambda: Cluster(cluster.url).completed_checkpoints(Cluster(cluster.url).job("idle").id))
    job.park("van", 0)
    assert job.await_event("van", "dwell")["duration_s"] == 8
    assert len(job.messages("fixes")) == 3


def test_task_managers_that_hold_other_code_are_refused(deploy, cluster, tmp_path):
    for package in ("job", "state_schemas", "udfs", "workbench", "flink-conf"):
        shutil.copytree(PACKAGES / package, tmp_path / package)
    with (tmp_path / "udfs/crossing/band.py").open("a") as file:
        file.write("# a later release\n")
    done = deploy("stale").attempt("submit", PYTHONPATH=str(tmp_path))
    assert (done.returncode, "restart them" in done.stdout) == (1, True), done.stdout
    assert Cluster(cluster.url).job("stale") is None


def test_the_kept_savepoint_restores(deploy, tmp_path):
    job = deploy(PREFIX)
    savepoint = shutil.copytree(Path(KEPT), tmp_path / "savepoint")
    job.command("submit", "--from-savepoint", savepoint, "--parallelism", 2)
    job.park("van", 500)
    # The fence, the visit and its numbering can only have come from the savepoint.
    leave = job.await_event("van", "exit")
    assert (leave["fence_id"], leave["metadata"]) == ("depot", {"kept": True})
    assert leave["visit_id"] == (KEPT.parent / "visit_id").read_text().strip()
