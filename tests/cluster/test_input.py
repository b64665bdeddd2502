"""One job through all that can befall its input topics. The tests run in order."""

import json
import signal

import pyarrow.parquet as pq
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    ResourceType,
)

from job.cluster.rest import Cluster
from job.kafka.clients import Record, connect, write
from job.kafka.reading import offsets_after
from job.live_settings import HEARTBEAT_KEY
from state_schemas.times import NEVER, from_iso, to_iso
from tests.cluster.deployment import eventually, now_ms
from tests.cluster.test_starting import flink_run
from tests.story import HOME, circle

pytestmark = pytest.mark.cluster

PATIENCE_S = 40


@pytest.fixture(scope="module")
def job(deploy):
    """It starts with one partition. By this name's hash, the connector would give the second to the same reader."""
    job = deploy("input")
    settings = job.folder / "live.toml"
    settings.write_text(settings.read_text().replace("partitions = 3", "partitions = 1"))
    job.push(circle(dwell_s=5))
    job.command("submit")
    return job


def fixes(device_id, x=0):
    lon, lat = HOME.lonlat(x, 0)
    fix = {"device_id": device_id, "lat": lat, "lon": lon, "accuracy_m": 8}
    return json.dumps([fix | {"ts": to_iso(now_ms() - ago_ms)} for ago_ms in (2000, 1000, 0)]).encode()


def park(job, device_id, partition, key=None):
    """By a new producer, which knows of a new partition at once."""
    write(job.kafka, [Record(job.kafka.topic("fixes"), partition, key or device_id, fixes(device_id))])


def dwells(job, device_id):
    """The device has fallen silent, so this takes a timer."""
    return eventually(lambda: job.stream("events", device_id=device_id, type="geofence_dwell"), PATIENCE_S)


def grow(job, partitions):
    admin, topic = connect(job.kafka), job.kafka.topic("fixes")
    admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
    eventually(lambda: len(admin.list_topics(topic).topics[topic].partitions) == partitions)


def expire(job, partition):
    """As retention would. Returns the first offset that is left."""
    admin, end = connect(job.kafka), offsets_after(job.kafka, "fixes", NEVER)[partition]
    [answer] = admin.delete_records([TopicPartition(job.kafka.topic("fixes"), partition, end)]).values()
    return answer.result().low_watermark


def configure(job, name, key, value):
    admin, entry = connect(job.kafka), ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
    topic = ConfigResource(ResourceType.TOPIC, job.kafka.topic(name), incremental_configs=[entry])
    admin.incremental_alter_configs([topic])[topic].result()
    eventually(lambda: admin.describe_configs([topic])[topic].result()[key].value == value)


def problems(job):
    return " ".join(job.status()["problems"])


def test_time_moves_after_a_restore_with_more_partitions_and_readers(job):
    park(job, "first", 0)
    dwells(job, "first")
    savepoint = job.stop()
    grow(job, 2)
    park(job, "meanwhile", 1)
    job.command("submit", "--from-savepoint", savepoint, "--parallelism", 2)
    assert dwells(job, "meanwhile")


def test_a_partition_that_is_added_is_read_at_once_and_time_waits_for_it(job):
    rest, partitions = Cluster(job.cluster.url), len(offsets_after(job.kafka, "fixes", NEVER))
    grow(job, partitions + 2)
    park(job, "newcomer", partitions)
    park(job, "old-hand", 0)
    for device_id in ("newcomer", "old-hand"):
        [dwell] = dwells(job, device_id)
    assert now_ms() - from_iso(dwell["issued_at"]) < 15_000
    job_id = rest.job(job.prefix).id
    behind = "steadfence.fixes_behind_watermark"
    assert eventually(lambda: rest.operator_metrics(job_id, "track", [behind], "sum")) == {behind: 0}
    assert rest.failures(job_id) == []


def test_a_fix_under_the_heartbeats_key_is_judged_and_archived(job):
    park(job, "namesake", 0, key=HEARTBEAT_KEY)
    assert dwells(job, "namesake")
    job.command("archive", "archive")
    assert pq.read_table(job.folder / "archive/fixes")["device_id"].to_pylist().count("namesake") == 3


def test_heartbeats_that_the_broker_refuses_are_logged(job):
    def logs():
        return "".join(log.read_text() for log in (job.cluster.home / "log").glob("taskmanager-*.log"))

    configure(job, "fixes", "max.message.bytes", "10")
    try:
        eventually(lambda: f"No heartbeat on {job.kafka.topic('fixes')}:" in logs(), PATIENCE_S)
    finally:
        configure(job, "fixes", "max.message.bytes", "1000000")


def test_stamps_from_a_clock_that_jumped_ahead_freeze_no_timer_and_are_unhealthy(job):
    ahead_ms = now_ms() + 1_800_000
    for name in ("fixes", "config"):
        configure(job, name, "message.timestamp.type", "CreateTime")
        for partition in offsets_after(job.kafka, name, NEVER):
            sent = [("sent_at", now_ms().to_bytes(8))]
            job.produce(b"{}", HEARTBEAT_KEY, name, partition=partition, timestamp=ahead_ms, headers=sent)
        if name == "fixes":
            job.produce(fixes("punctual", 900), "punctual", partition=0, timestamp=ahead_ms)
        job.flush()
        configure(job, name, "message.timestamp.type", "LogAppendTime")
    park(job, "punctual", 0)
    [dwell] = dwells(job, "punctual")
    assert from_iso(dwell["issued_at"]) <= now_ms()
    assert "ahead of the clock" in problems(job)


def test_fixes_that_expired_unread_stop_a_submit_until_the_gap_is_accepted(job):
    savepoint = job.stop()
    park(job, "lost", 0)
    first = expire(job, 0)
    park(job, "kept", 0)
    refused = job.attempt("submit", "--from-savepoint", savepoint)
    assert refused.returncode == 1, refused.stdout
    gap = refused.stdout.split("--accept-gap")[1].strip()
    assert gap.startswith("input.fixes:0:") and gap.endswith(f"-{first}") and "," not in gap
    assert Cluster(job.cluster.url).job(job.prefix) is None
    job.command("submit", "--from-savepoint", savepoint, "--accept-gap", gap)
    assert dwells(job, "kept")
    assert job.stream("events", device_id="lost") == []


def test_a_running_job_that_retention_overtakes_is_unhealthy_until_the_gap_is_accepted(job):
    for process in job.cluster.task_managers:
        process.send_signal(signal.SIGSTOP)
    try:
        # The first may still answer a fetch that was already waiting.
        for device_id in ("fetched", "overtaken"):
            park(job, device_id, 0)
        first = expire(job, 0)
    finally:
        for process in job.cluster.task_managers:
            process.send_signal(signal.SIGCONT)
    eventually(lambda: "input.fixes:0 has lost the unread offsets" in problems(job), PATIENCE_S)
    status = job.status()
    gap = " ".join(status["problems"]).split("--accept-gap")[1].split()[0]
    assert gap.endswith(f"-{first}")
    Cluster(job.cluster.url).cancel(status["job_id"])
    flink_run(job, "--fromSavepoint", status["checkpoint"], own=["--accept-gap", gap])
    park(job, "afterwards", 0)
    assert dwells(job, "afterwards")


def test_a_running_job_whose_input_is_replaced_stops_and_says_so(job):
    """The new topic grows past the job's offsets, so that only its id tells it from the old one."""
    admin, topic = connect(job.kafka), job.kafka.topic("fixes")
    ends = offsets_after(job.kafka, "fixes", NEVER)
    admin.delete_topics([topic])[topic].result()
    eventually(lambda: topic not in admin.list_topics().topics)
    new = NewTopic(topic, len(ends), config={"message.timestamp.type": "LogAppendTime"})
    admin.create_topics([new])[topic].result()
    write(
        job.kafka,
        [Record(topic, n, HEARTBEAT_KEY, b"{}") for n, end in ends.items() for _ in range(end + 500)],
    )
    eventually(lambda: "Input is gone: input.fixes:0 is not the log that was read" in problems(job), 90)
