"""The short form of benchmarks/chaos.py."""

import os
import shutil

import pytest

from tests.production import chaos

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    if not shutil.which("weed"):
        assert not (os.environ.get("CI") and shutil.which("micromamba")), ".ci/run installs SeaweedFS"
        pytest.skip("SeaweedFS is not installed")
    return chaos.run(tmp_path_factory.mktemp("chaos"), seed=1, rounds=1)


def test_every_event_is_on_the_topic_once_whether_its_fixes_were_json_or_avro(seen):
    events = seen.published["events"]
    assert len({event["id"] for event in events}) == len(events) > 50
    assert {event["device_id"] for event in events} > {f"van-{n}" for n in range(chaos.VANS)}


def test_a_replay_from_a_savepoint_on_s3_finds_no_difference(seen):
    assert seen.savepoint.startswith("s3://state/savepoints/")
    assert (seen.replay.returncode, "published the same" in seen.replay.stdout) == (0, True), (
        seen.replay.stdout
    )


def test_a_failover_neither_undoes_a_later_settings_push_nor_logs_a_start(seen):
    assert (seen.settle_s, seen.starts) == (4, 1)


def test_a_registry_that_is_down_holds_the_job_back_and_rejects_nothing(seen):
    assert "Cannot get a schema from the registry" in seen.held_back
    assert seen.published["rejected"] == []


def test_a_gap_after_a_savepoint_on_s3_is_found_before_a_job_is_submitted(seen):
    assert "chaos.fixes:0 has lost the unread offsets" in seen.gap
