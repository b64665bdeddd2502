"""One job on a managed Kafka, whose compressed output is aborted twice, then forgotten, and at last too large."""

import re
import shutil
import threading
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from job.cluster.rest import Cluster, root_cause
from job.errors import UserError
from job.kafka import signposts
from job.kafka.clients import client_config, connect
from job.kafka.reading import records_of
from job.kafka.topics import ensure_topics, partitions_of
from job.live_settings import HEARTBEAT_KEY
from state_schemas.outputs import STREAMS
from state_schemas.record import replace
from tests.cluster.broker import COMPRESSIONS
from tests.cluster.deployment import PARTITIONS, eventually
from tests.state import fleet
from tests.story import circle

pytestmark = pytest.mark.cluster

PREFIX = "strict-output"
VANS = [f"van-{n}" for n in range(6)]
EVENT_BYTES = 50_000
GAVE_UP = "Cannot recover the output"


def reader(job, isolation):
    own = {"group.id": "tests", "enable.partition.eof": True, "isolation.level": f"read_{isolation}"}
    return closing(Consumer(client_config(job.kafka, own | {"fetch.wait.max.ms": 10})))


def places(job, topic):
    return [TopicPartition(job.kafka.topic(topic), n, OFFSET_BEGINNING) for n in range(PARTITIONS)]


def written(job, topic):
    """Committed or not."""
    found, ended = [], set()
    with reader(job, "uncommitted") as consumer:
        consumer.assign(places(job, topic))
        while len(ended) < PARTITIONS:
            message = consumer.poll(60)
            ended.add(message.partition()) if message.error() else found.append(message)
    return found


def none_open(job, topic):
    with reader(job, "uncommitted") as every, reader(job, "committed") as stable:
        return all(
            every.get_watermark_offsets(p) == stable.get_watermark_offsets(p) for p in places(job, topic)
        )


class Paced:
    """A job that takes a checkpoint only when it is asked to, so that a transaction stays open until then."""

    def __init__(self, job):
        self.job, self.rest = job, Cluster(job.cluster.url)
        settings = job.folder / "live.toml"
        settings.write_text(settings.read_text().replace("checkpoint_s = 1\n", ""))
        timeouts = ("transaction", "request", "default.api")
        job.set_properties({f"java.{name}.timeout.ms": 10_000 for name in timeouts})

    @property
    def id(self):
        return self.rest.running(self.job.prefix).id

    def checkpoint(self):
        self.rest._ask(f"jobs/{self.id}/checkpoints", "POST", {})

    @contextmanager
    def checkpointing(self):
        done = threading.Event()

        def ask():
            while not done.wait(1):
                with suppress(UserError):
                    self.checkpoint()

        thread = threading.Thread(target=ask)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def submit(self, *options):
        with self.checkpointing():
            self.job.command("submit", *options)

    def cancel(self):
        self.rest.cancel(self.id)


def open_transaction(job, transactional_id):
    own = {"transactional.id": transactional_id, "transaction.timeout.ms": 900_000}
    producer = Producer(client_config(job.kafka, own))
    producer.init_transactions()
    producer.begin_transaction()
    return producer


@contextmanager
def blocked(job, topic):
    """Another writer's open transaction keeps a reader of what is committed from reaching the topic's end."""
    producer = open_transaction(job, "another-writer")
    for partition in range(PARTITIONS):
        producer.produce(job.kafka.topic(topic), b"{}", partition=partition)
    producer.flush()
    try:
        yield
    finally:
        producer.abort_transaction()


def compressions(job, broker, *topics):
    records = (record for topic in topics for record in written(job, topic))
    return {broker.compression_at(one.topic(), one.partition(), one.offset()) for one in records}


def interrupt_a_recovery(job):
    """Leaves what one would: copies of some of the aborted records, in an open transaction."""
    producer = open_transaction(job, f"{job.prefix}-0-slot0")
    for one in written(job, "events")[::2]:
        producer.produce(one.topic(), one.value(), one.key(), one.partition(), headers=one.headers())
    producer.flush()


def kinds(job):
    """Each van's, in the order in which a reader gets them."""
    events = job.stream("events")
    return {
        van: [e["type"].removeprefix("geofence_") for e in events if e["device_id"] == van] for van in VANS
    }


def stretches(records):
    headers = (header for record in records for header in record.headers() or ())
    return [signposts.STRETCH.unpack(value) for name, value in headers if name == signposts.HEADER]


@pytest.fixture(scope="module")
def story(deploy, broker):
    job = deploy(PREFIX, flink='options = {"execution.checkpointing.interval" = "1000 d"}')
    seen, paced, admin = SimpleNamespace(job=job), Paced(job), connect(job.kafka)
    job.push(circle())
    ensure_topics(replace(job.kafka, partitions=PARTITIONS))
    for topic, compression in {"rejected": "zstd", "events": "lz4", "open": "snappy"}.items():
        job.alter(topic, {"compression.type": compression})
    paced.submit()

    # The broker times the transaction out, and then its checkpoint completes. The first recovery cannot read on.
    job.produce(b"timed out")
    job.flush()
    eventually(lambda: written(job, "rejected"))
    eventually(lambda: none_open(job, "rejected"))
    assert not job.stream("rejected")
    job_id = paced.id
    with paced.checkpointing():
        with blocked(job, "rejected"):
            eventually(lambda: any(GAVE_UP in failure for failure in paced.rest.failures(job_id)), 90)
        done = paced.rest.completed_checkpoints(job_id)
        eventually(lambda: paced.rest.completed_checkpoints(job_id) > done + 2)
    seen.restarted, seen.failures = job.stream("rejected"), paced.rest.failures(job_id)

    # A savepoint commits nothing, so it is like a checkpoint that a crash follows at once.
    job.alter("rejected", {"compression.type": "gzip"})
    for van in VANS:
        job.park(van, 0)
    eventually(lambda: len(written(job, "events")) >= len(VANS))
    job.produce(b"aborted")
    job.flush()
    eventually(lambda: any(b'"record":"aborted"' in one.value() for one in written(job, "rejected")))
    savepoint = paced.rest.savepoint(paced.id, None)
    paced.cancel()
    eventually(lambda: none_open(job, "events"))
    assert not job.stream("events")
    interrupt_a_recovery(job)
    with job.feeding(lambda seconds: [job.send(van, min(30 * seconds, 300)) for van in VANS]):
        paced.submit("--from-savepoint", savepoint, "--parallelism", 2)
        with paced.checkpointing():
            eventually(lambda: all("exit" in told for told in kinds(job).values()))
    seen.resubmitted = kinds(job)
    seen.rejected, seen.open = job.stream("rejected"), job.stream("open")
    seen.compressions = compressions(job, broker, "rejected", "events", "open")
    paced.cancel()
    paced.submit("--from-savepoint", savepoint)
    seen.twice = kinds(job)
    paced.cancel()

    # The output topics are new, as on another Kafka.
    for answer in admin.delete_topics([job.kafka.topic(stream) for stream in STREAMS]).values():
        answer.result()
    eventually(lambda: not partitions_of(job.kafka, "events"))
    paced.submit("--from-savepoint", savepoint)
    with paced.checkpointing():
        eventually(lambda: all(kinds(job).values()))
        seen.elsewhere = kinds(job)

        # The limit falls under the running job.
        job.alter("events", {"max.message.bytes": str(EVENT_BYTES)})
        job.push(circle(x=5000, name="wordy", notes="x" * EVENT_BYTES))
        job.produce(b"\x01" * 900_000)
        job.park("late", 5000)
        seen.large_event = job.await_event("late", "enter")
        [seen.large_rejected] = eventually(lambda: job.stream("rejected"))
        eventually(lambda: stretches(records_of(job.kafka, "config", 0, 0)))
    return seen


def test_a_job_recovers_by_itself_what_the_broker_timed_out(story):
    assert [record["record"] for record in story.restarted] == ["timed out"]
    assert "InvalidTxnStateException" in story.failures[-1]  # the commit was refused


def test_a_recovery_that_cannot_read_on_fails_and_says_where_and_why(story):
    cause = next(root_cause(failure) for failure in story.failures if GAVE_UP in failure)
    assert re.search(rf"{PREFIX}\.rejected-\d .* for 10 s.* transaction is open", cause), cause


def test_output_is_recovered_from_every_compression(story):
    assert story.compressions == set(COMPRESSIONS)
    assert sorted(record["record"] for record in story.rejected) == ["aborted", "timed out"]
    assert sorted(record["device_id"] for record in story.open if record["visits"]) == VANS


def test_a_new_job_recovers_it_once_and_before_its_own_output(story):
    assert story.resubmitted == {van: ["enter", "exit"] for van in VANS}


def test_restoring_the_same_state_again_does_not_recover_it_again(story):
    assert [told.count("enter") for told in story.twice.values()] == [1] * len(VANS)


def test_a_savepoint_whose_last_output_kafka_does_not_know_restores(story):
    assert story.elsewhere == {van: ["exit"] for van in VANS}


def test_a_record_too_large_for_its_topic_is_cut_and_says_so(story):
    event, rejected = story.large_event, story.large_rejected
    assert (event["fence_id"], event["metadata"], event["cut"]) == ("wordy", {}, ["metadata"])
    assert (rejected["record"], rejected["cut"]) == ("\x01" * 112_500, ["record"])


def test_the_jobs_signposts_lead_past_its_heartbeats_and_past_no_edit(story):
    kafka = story.job.kafka
    records = list(records_of(kafka, "config", 0, 0))
    edits = [record.offset() for record in records if record.key() != HEARTBEAT_KEY.encode()]
    for first, last, logged_at in stretches(records):
        assert last - first >= signposts.EVERY - 1 and records[last].timestamp()[1] == logged_at
        assert not [offset for offset in edits if first <= offset <= last]
    assert [record.offset() for record in signposts.config_records(kafka, lambda key: True)][:-1] == edits


def test_a_savepoint_of_format_1_restores_though_kafka_has_forgotten_its_transaction(deploy, tmp_path):
    job = deploy("busy")
    savepoint = shutil.copytree(fleet.KEPT / "savepoint", tmp_path / "savepoint")
    assert b"busy-0-129" in (savepoint / "_metadata").read_bytes()
    job.command("submit", "--from-savepoint", savepoint)
    job.produce(b"afterwards")
    job.flush()
    eventually(lambda: job.stream("rejected", record="afterwards"))
