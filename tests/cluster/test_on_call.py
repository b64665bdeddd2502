"""The scripts that docker-compose.yml runs, and the commands of a day on call."""

import subprocess
import sys
from pathlib import Path

import pytest

from job.flink_conf import PACKAGES
from tests.cluster.deployment import eventually

pytestmark = pytest.mark.cluster

SCRIPTS = PACKAGES / "examples/live"


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    """The script resumes from whatever it finds, so this job shares no folder with the others."""
    return tmp_path_factory.mktemp("state")


@pytest.fixture(scope="module")
def job(deploy, state):
    folders = [f'{kind} = "file://{state}/{kind}"' for kind in ("checkpoints", "savepoints")]
    job = deploy("on-call", flink="\n".join(folders))
    bring_up(job, state)
    return job


def bring_up(job, state):
    return job.command(SCRIPTS / "start_job.py", state, program=sys.executable)


def test_commands_say_so_when_there_is_no_job(deploy):
    absent = deploy("absent")
    for command, said in (("status", "no job"), ("stop", "No job named absent")):
        done = absent.attempt(command)
        assert (done.returncode, said in done.stdout) == (1, True), done.stdout


def test_the_example_fleet_gives_events_and_no_rejects(job):
    job.command(SCRIPTS / "feed_fleet.py", "--seconds", 8, program=sys.executable)
    eventually(lambda: job.stream("events"))
    assert job.stream("rejected") == []


def test_the_cluster_listens_on_loopback_alone(job, cluster):
    processes = [cluster.job_manager, *cluster.task_managers]
    sockets = subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()
    ours = [line for line in sockets if any(f"pid={process.pid}," in line for process in processes)]
    assert ours
    assert {line.split()[3].rpartition(":")[0] for line in ours} <= {"127.0.0.1", "[::ffff:127.0.0.1]"}


def test_a_savepoint_goes_where_it_is_told_or_says_why_not(job):
    failed = job.attempt("savepoint", "--to", "live.toml/below-a-file")
    assert (failed.returncode, "The savepoint failed" in failed.stdout) == (1, True)
    saved = Path(job.command("savepoint", "--to", "kept").strip().removeprefix("file:"))
    assert (saved.parent, (saved / "_metadata").exists()) == (job.folder / "kept", True)


def test_bringing_the_job_up_again_leaves_it_alone_or_resumes_it(job, state):
    assert "running already" in bring_up(job, state)
    savepoint = job.stop().removeprefix("file:")
    assert f"Going on from {savepoint}" in bring_up(job, state)
    eventually(lambda: job.status()["healthy"])
