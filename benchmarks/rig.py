"""Runs a fleet through a job on embedded Flink and a real broker, as fast as the job takes it.

The topics keep the sender's timestamps, so that minutes of traffic can be logged at once. They lie in the near
future, where the job's own heartbeats cannot overtake them.
"""

import json
import time
from bisect import bisect_left
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import ConfigResource, NewTopic, ResourceType
from fleet import degrees, message
from pyflink.common.serialization import SimpleStringSchema
from pyflink.datastream.connectors.kafka import KafkaRecordSerializationSchema, KafkaSink

from job.embedded import embedded_flink
from job.jars import job_jars
from job.kafka.clients import client_config, connect
from job.kafka.config_keys import new_key
from job.kafka.topic_settings import best_config
from job.kafka.topics import ensure_topics
from job.kafka_graph import add_live_job
from job.live import LIVE_OPTIONS
from job.live_settings import HEARTBEAT_KEY, WRITTEN, KafkaSettings
from state_schemas.times import from_iso, to_iso
from udfs.config.messages import encode_config, fence_message

WARM_UP = 1 / 3
"""The share of the time that is left out: the JVM compiles, and each device meets its first fence."""
SETTLED_MS = 11_000
"""By this time in the data, every device has entered the fences in which it starts."""

AHEAD = {"message.timestamp.after.max.ms": str(2**40), "message.timestamp.type": "CreateTime"}


def now_ms():
    return time.time_ns() // 1_000_000


@contextmanager
def consuming(kafka, stream, own=None):
    """From the stream's start, and by default without the wait for commits."""
    usual = {"group.id": "bench", "isolation.level": "read_uncommitted", "enable.auto.commit": False}
    with closing(Consumer(client_config(kafka, usual | (own or {})))) as consumer:
        consumer.assign([TopicPartition(kafka.topic(stream), 0, 0)])
        yield consumer


class Rig:
    def __init__(self, broker, fleet, partitions=1, ahead_s=900):
        self.kafka = KafkaSettings(brokers=broker.address, prefix=f"bench-{uuid4().hex[:8]}", partitions=1)
        self.fleet, self.partitions, self.start_ms = fleet, partitions, now_ms() + ahead_s * 1000
        self.times, self._rejections = [], self.published("rejected", prompt=True)
        topics = [NewTopic(self.kafka.topic("fixes"), partitions, config=AHEAD)]
        admin = connect(self.kafka)
        for answer in admin.create_topics(topics).values():
            answer.result()
        ensure_topics(self.kafka, [*WRITTEN, "config"])
        self._producer = Producer(client_config(self.kafka, {"linger.ms": 50, "message.max.bytes": 2**24}))

    def log(self, topic, value, key=None, partition=0, timestamp=0):
        while len(self._producer) > 50_000:
            self._producer.poll(0.01)
        self._producer.produce(self.kafka.topic(topic), value, key, partition, timestamp=timestamp)

    def set_config_topic(self, settings):
        topic, admin = (
            ConfigResource(ResourceType.TOPIC, self.kafka.topic("config"), settings),
            connect(self.kafka),
        )
        admin.alter_configs([topic])[topic].result()
        time.sleep(1)

    def log_config(self, message, stamp=0):
        owner = message["features"][0]["properties"].get("owner") if "features" in message else None
        self.log("config", encode_config(message), new_key(message["type"], owner), timestamp=stamp)

    def load_fences(self, *settings, config_until=None):
        """Waits until the job has them, by the rejection of a last bad record."""
        for one in settings:
            self.log_config(one)
        for feature in self.fleet.features():
            self.log_config(fence_message(feature["id"], [feature]))
        self.log("config", b"the last", "last")
        self._producer.flush()
        self.records = self.prepared()
        next(self._rejections)
        self.set_config_topic(best_config("config") | AHEAD)
        self.config_reaches(config_until or self.start_ms + 86_400_000)

    def config_reaches(self, stamp):
        """A reader goes by its latest record, and the job's own heartbeat may follow any one of these."""
        for _ in range(5):
            self.log("config", b"{}", HEARTBEAT_KEY, timestamp=stamp)
            self._producer.flush()
            time.sleep(0.15)

    def prepared(self):
        """The fixes, among which a witness reports five times a second, so that a job can show how far it is."""
        records, due = [], self.start_ms
        for ts, value in self.fleet.messages(self.start_ms):
            if ts >= due:
                lon, lat = degrees(-5000, -5000)
                records.append((ts, message("witness", to_iso(ts), lat, lon)))
                due = ts + 200
            records.append((ts, value))
        self.times = [ts for ts, _ in records]
        return records

    def log_fixes(self, records):
        for ts, value in records:
            self.log("fixes", value, partition=hash(value[14:27]) % self.partitions, timestamp=ts)
        self._producer.flush()

    def reach(self, stamp):
        """Moves the job's time there, and waits until it has done all that was due."""
        for _ in range(3):
            self.pass_time(stamp, 0.3)
            self.log("fixes", b"a bad record", timestamp=stamp + 300)
            next(self._rejections)

    def pass_time(self, stamp, seconds):
        """From that stamp on, the job's time goes as fast as the clock's."""
        began = time.monotonic()
        while (passed_s := time.monotonic() - began) < seconds:
            self.log("fixes", b"{}", HEARTBEAT_KEY, timestamp=stamp + round(passed_s * 1000))
            self._producer.flush()
            time.sleep(0.02)

    def written(self, stream):
        with consuming(self.kafka, stream) as consumer:
            return consumer.get_watermark_offsets(TopicPartition(self.kafka.topic(stream), 0))[1]

    def rate(self, progress, longest_s, share=1):
        """Fixes a second, from a job's `(wall clock, time of the data)` as it goes, up to that share of the data."""
        seen, ends_ms = [], self.times[round(share * (len(self.times) - 1))] - 4000
        for wall_s, reached_ms in progress:
            seen.append((wall_s, reached_ms))
            if reached_ms > ends_ms or wall_s > seen[0][0] + longest_s:
                break
        warm_s = seen[0][0] + WARM_UP * (seen[-1][0] - seen[0][0])
        warm = (one for one in seen if one[0] >= warm_s)
        (began_s, first_ms), (ended_s, last_ms) = next(warm), seen[-1]
        return (bisect_left(self.times, last_ms) - bisect_left(self.times, first_ms)) / (ended_s - began_s)

    def published(self, stream, prompt=False):
        """Records as they are written, without the wait for their commit."""
        with consuming(self.kafka, stream, {"fetch.min.bytes": 1 if prompt else 2**20}) as consumer:
            while record := consumer.poll(900):
                yield record.timestamp()[1] / 1000, record.value()
        raise RuntimeError("The job has stalled.")

    def feed_product(self, longest_s, *settings):
        """Once a live job has been started, gives its rate."""
        self.load_fences(*settings)
        return self.rate(self.fed_product(), longest_s)

    def fed_product(self):
        """Logs the fixes, and gives the live job's progress through them."""
        self.log_fixes(self.records)
        # Slow devices have no estimates.
        progress = self.published("synthetic" if self.fleet.every_s == 1 else "events")
        reached = ((wall_s, from_iso(json.loads(value)["issued_at"])) for wall_s, value in progress)
        return (one for one in reached if one[1] >= self.start_ms + SETTLED_MS)

    @contextmanager
    def product(self):
        with flink(LIVE_OPTIONS) as env:
            add_live_job(env, self.kafka, self.partitions)
            with running(env):
                yield

    def live(self, longest_s):
        with self.product():
            return self.feed_product(longest_s)

    def estimates(self, seconds):
        """Synthetic fixes a second, once the fleet has fallen silent. Time goes on, whether or not the job keeps up."""
        with self.product():
            self.load_fences()
            self.log_fixes(self.records)
            self.reach(dark_ms := self.times[-1])
            self.pass_time(dark_ms, warm_s := WARM_UP * seconds)
            before, began = self.written("synthetic"), time.monotonic()
            self.pass_time(dark_ms + round(warm_s * 1000), seconds - warm_s)
            return (self.written("synthetic") - before) / (time.monotonic() - began)

    def baseline(self, build, mode, longest_s):
        self.log_fixes(self.prepared())
        with flink({"python.execution-mode": mode, "python.state.cache-size": "10000"}) as env:
            add_baseline(env, self.kafka, build)
            with running(env):
                marks = (json.loads(value) for _, value in self.published("events"))
                return self.rate((mark for mark in marks if isinstance(mark, list)), longest_s)


def add_baseline(env, kafka, build):
    """One of `jobs`, from the fixes topic to that of events."""
    env.add_jars(*(jar.as_uri() for jar in job_jars()))
    out = KafkaRecordSerializationSchema.builder().set_topic(kafka.topic("events"))
    schema = out.set_value_serialization_schema(SimpleStringSchema()).build()
    sink = KafkaSink.builder().set_bootstrap_servers(kafka.brokers).set_record_serializer(schema)
    build(env, kafka).sink_to(sink.set_property("linger.ms", "0").build())


@contextmanager
def flink(options):
    with TemporaryDirectory(prefix="steadfence-") as folder:
        own = {
            "execution.checkpointing.interval": "10 s",
            "execution.checkpointing.dir": f"file://{folder}/saved",
        }
        own["execution.checkpointing.incremental"] = "true"
        with embedded_flink(Path(folder), 1, Path("flink.log"), own | options) as env:
            yield env


@contextmanager
def running(env):
    job = env.execute_async()
    try:
        yield
    finally:
        job.cancel().result()
        time.sleep(2)
