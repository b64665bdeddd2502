import socket

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from job.cluster import rest
from job.cluster.health import Vitals, logic_problems, problems_of
from job.cluster.progress import Rejects, lag_records, recent_rejects
from job.cluster.rest import Cluster
from job.cluster.savepoints import savepoint_folder
from job.errors import UserError
from job.kafka.clients import Record, client_config, write
from job.kafka.topics import ensure_topics
from job.kafka_sources import accepted_gaps
from job.live_settings import FlinkSettings, KafkaSettings
from state_schemas.record import replace

GAP = "FlinkRuntimeException: Input is gone: fleet.fixes:0 has lost the unread offsets 3 to 8."
WELL = Vitals(state="RUNNING", age_s=9000, restarts=3, lag_s=1, checkpoint_age_s=8, checkpoint_interval_s=10)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({}, None),
        ({"age_s": 5, "lag_s": None, "checkpoint_age_s": None}, None),
        ({"checkpoint_age_s": 290, "checkpoint_interval_s": 300}, None),
        ({"state": "ABSENT"}, "no job"),
        ({"state": "RESTARTING"}, "RESTARTING"),
        ({"recovering": True}, "restarting"),
        ({"tasks_waiting": 2}, "TaskManager"),
        ({"checkpoint_age_s": 61}, "No checkpoint has completed for 61 s"),
        ({"checkpoint_age_s": None}, "No checkpoint has completed for 9,000 s"),
        ({"lag_s": 61}, "61 s behind"),
        ({"lag_s": None}, "no watermark"),
        ({"ahead_s": 2}, None),
        ({"ahead_s": 3600}, "3,600 s ahead"),
        ({"last_failure": GAP}, None),
        ({"last_failure": GAP, "lag_s": None, "age_s": 5}, "Input is gone: fleet.fixes:0"),
    ],
)
def test_what_is_unhealthy(change, said):
    problems = problems_of(replace(WELL, **change), max_lag_s=60)
    assert [said in problem for problem in problems] == ([True] if said else [])


@pytest.mark.parametrize(
    ("by_reason", "complete", "counted", "unhealthy"),
    [
        ({"late": 9, "internal_error": 1}, True, False, True),
        ({"late": 9}, True, True, False),
        ({"late": 20_000}, False, True, True),
        ({"late": 20_000}, False, False, False),
    ],
)
def test_a_recent_internal_error_is_unhealthy_even_in_a_flood_of_rejects(
    by_reason, complete, counted, unhealthy
):
    assert bool(logic_problems(replace(WELL, had_internal_error=counted), by_reason, complete)) == unhealthy


def test_a_gap_is_accepted_only_by_its_partition_and_offsets():
    assert accepted_gaps(["a-b.fixes:0:3-9,a-b.config:0:70-0", "c:1:0-5"]) == {
        "a-b.fixes:0:3": 9,
        "a-b.config:0:70": 0,
        "c:1:0": 5,
    }
    for vague in ("all", "fixes:0", "fixes:0:3", ""):
        with pytest.raises(UserError, match="TOPIC:PARTITION:FROM-TO"):
            accepted_gaps([vague])


def test_a_cluster_that_is_silent_or_down_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(rest, "TIMEOUT_S", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        cluster = Cluster(f"http://127.0.0.1:{port.getsockname()[1]}")
        with pytest.raises(UserError, match=r"Cannot reach Flink.*refused.*flink\.url"):
            cluster.job("steadfence")
        port.listen()
        with pytest.raises(UserError, match=r"Cannot reach Flink.*timed out"):
            cluster.job("steadfence")


def test_a_savepoint_folder_means_the_same_to_every_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = FlinkSettings(savepoints="s3://fleet/saved")
    assert savepoint_folder("saved", settings) == f"file://{tmp_path}/saved"
    assert savepoint_folder(None, settings) == "s3://fleet/saved"
    assert savepoint_folder(None, FlinkSettings()) is None


@pytest.mark.cluster
def test_lag_is_counted_from_the_jobs_offsets(broker):
    kafka = KafkaSettings(brokers=broker.address, prefix="lagging", partitions=2)
    assert lag_records(kafka) is None
    ensure_topics(kafka, ["fixes"])
    write(kafka, [Record("lagging.fixes", 0, "van", b"{}")] * 10)
    assert lag_records(kafka) is None
    job = Consumer(client_config(kafka, {"group.id": "lagging"}))
    job.commit(offsets=[TopicPartition("lagging.fixes", 0, 3)], asynchronous=False)
    job.close()
    assert lag_records(kafka) == 7


@pytest.mark.cluster
def test_only_recent_committed_rejects_count(broker):
    kafka = KafkaSettings(brokers=broker.address, prefix="rejecting", partitions=2)
    assert recent_rejects(kafka) == Rejects({}, complete=True)
    ensure_topics(kafka, ["rejected"])
    job = Producer(client_config(kafka, {"transactional.id": "rejecting"}))
    job.init_transactions()
    for reason, count, end, when in [
        (b"long_ago", 1, job.commit_transaction, {"timestamp": 1000}),
        (b"aborted", 2, job.abort_transaction, {}),
        (b"late", 5, job.commit_transaction, {}),
        (b"still_open", 1, job.flush, {}),
    ]:
        job.begin_transaction()
        for _ in range(count):
            job.produce("rejecting.rejected", b'{"reason":"%s"}' % reason, partition=0, **when)
        job.flush()
        end()
    assert recent_rejects(kafka) == Rejects({"late": 5}, complete=True)
    assert recent_rejects(kafka, most=8) == Rejects({"late": 3}, complete=False)
    job.abort_transaction()
