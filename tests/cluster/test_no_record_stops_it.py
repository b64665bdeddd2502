"""One job meets an edit that is ten days old, ids of every odd kind, and every compression. It never restarts."""

import json
from contextlib import contextmanager
from itertools import product

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import ConfigResource

from job.cluster.rest import Cluster
from job.kafka.clients import client_config, connect
from job.kafka.topics import ensure_topics
from job.live_settings import HEARTBEAT_KEY
from state_schemas.times import DAY_MS
from tests.cluster.broker import COMPRESSIONS
from tests.cluster.deployment import eventually, now_ms
from tests.odd_ids import ODD_IDS, PAIRS
from tests.story import HOME, circle
from udfs.config.messages import fence_message

pytestmark = pytest.mark.cluster

YARD_M, FIELD_M = 5000, 9000


@contextmanager
def logging_in_the_past(job):
    """Gives a way to write a record with a time of its own, which the topics otherwise do not allow."""
    admin, producer = connect(job.kafka), Producer(client_config(job.kafka, {}))

    def stamp_with(kind):
        for name in ("fixes", "config"):
            job.alter(name, {"message.timestamp.type": kind, "retention.ms": "-1"})
            topic = ConfigResource("topic", job.kafka.topic(name))
            eventually(lambda topic=topic: has_stamps(topic, kind))

    def has_stamps(topic, kind):
        answer = admin.describe_configs([topic])[topic]
        return not answer.exception() and answer.result()["message.timestamp.type"].value == kind

    def log(name, at, message):
        producer.produce(job.kafka.topic(name), json.dumps(message), str(at), partition=0, timestamp=at)

    ensure_topics(job.kafka)
    stamp_with("CreateTime")
    yield log
    assert producer.flush(60) == 0
    stamp_with("LogAppendTime")


def log_an_old_edit(job):
    """A lorry is switched off in its bay. The bay is given to another, and then removed."""
    then, (lon, lat) = now_ms() - 10 * DAY_MS, HOME.lonlat(YARD_M, 0)
    with logging_in_the_past(job) as log:
        log("config", then, fence_message("yard", [circle(500, YARD_M, name="yard")]))
        for hour, given in enumerate([{"devices": ["lorry"]}, {"devices": ["other"]}, {"removed": True}]):
            bay = circle(50, YARD_M, name="bay", **given)
            log("config", then + hour * 3_600_000 + 1, fence_message("bay", [bay]))
        for at in range(then + 60_000, then + 80_000, 1000):
            log("fixes", at, {"device_id": "lorry", "ts": at, "lat": lat, "lon": lon, "accuracy_m": 8})


def published(job, topic, count, **where):
    """Waits for that many, and fails at once if the job does."""
    rest = Cluster(job.cluster.url)

    def look():
        assert rest.failures(rest.job(job.prefix).id) == []
        return len(records := job.stream(topic, **where)) >= count and records

    return eventually(look)


@pytest.fixture(scope="module")
def job(deploy):
    job = deploy("unstopped")
    job.set_properties({"compression.type": "zstd"})
    log_an_old_edit(job)
    job.push(circle(), *(circle(x=1000, name=name, devices=[name], dwell_s=5) for name in ODD_IDS))
    for a, b in PAIRS:
        job.produce(json.dumps({"type": "link", "a": a, "b": b}), "link", topic="config")
    job.flush()
    job.command("submit", "--parallelism", 2)
    return job


def test_a_device_wakes_after_the_fence_that_it_slept_in_is_pruned(job):
    for _ in range(2):  # The catalog is pruned at the config heartbeat after time has reached the present.
        job.await_time()
    for ago_s in range(5, -1, -1):
        job.send("lorry", YARD_M + 700, ago_s=ago_s)
    job.flush()
    events = published(job, "events", 4, device_id="lorry")
    assert sorted((event["fence_id"], event["type"]) for event in events) == [
        (fence, f"geofence_{kind}") for fence in ("bay", "yard") for kind in ("enter", "exit")
    ]
    assert job.stream("rejected") == []


def test_odd_ids_come_out_whole_and_twins_stay_apart(job):
    for name in ODD_IDS:
        job.park(name, 1000, person_id=name)
    for kind in ("geofence_dwell", "geofence_enter"):
        events = [
            one for one in published(job, "events", len(ODD_IDS), type=kind) if one["fence_id"] in ODD_IDS
        ]
        assert sorted((one["device_id"], one["fence_id"]) for one in events) == sorted(
            (name, name) for name in ODD_IDS
        )
    alerts = published(job, "alerts", 2 * len(PAIRS), type="friend_nearby")
    assert sorted((one["person_id"], one["friend_id"]) for one in alerts) == sorted(
        PAIRS + [(b, a) for a, b in PAIRS]
    )
    for topic, field in (("events", "device_id"), ("proximity", "person_id")):
        assert all(one.key().decode() == json.loads(one.value())[field] for one in job.messages(topic))
    assert job.stream("rejected") == []


@contextmanager
def compressing(job, broker, setter, compression):
    """Gives a way to write an input record that Kafka stores compressed, because that setter asks for it."""
    own = {"compression.type": compression if setter == "producer" else "none", "linger.ms": 0}
    producer = Producer(client_config(job.kafka, own))
    altered = {"producer": [], "topic": ["fixes", "config"], "broker": [None]}[setter]

    def is_stored_so(name, key, value):
        topic, landed = job.kafka.topic(name), []
        producer.produce(topic, value, key, 0, on_delivery=lambda _, record: landed.append(record.offset()))
        assert producer.flush(60) == 0
        return broker.compression_at(topic, 0, *landed) == compression

    def write(name, key, message):
        if altered:  # The broker takes a moment to apply a setting.
            eventually(lambda: is_stored_so(name, HEARTBEAT_KEY, "{}"))
        # A producer does not compress what would be no shorter for it.
        assert is_stored_so(name, key, json.dumps(message) + " " * 1000)

    try:
        for topic in altered:
            job.alter(topic, {"compression.type": compression})
        yield write
    finally:
        for topic in altered:
            job.alter(topic, {"compression.type": None})


def test_fences_and_fixes_are_read_in_every_compression_whoever_sets_it(job, broker):
    names, (lon, lat) = [], HOME.lonlat(FIELD_M, 0)
    for setter, compression in product(("producer", "topic", "broker"), COMPRESSIONS):
        names.append(name := f"{compression} by the {setter}")
        with compressing(job, broker, setter, compression) as write:
            fence = circle(x=FIELD_M, name=name, devices=[name], compressed=True)
            write("config", name, fence_message(name, [fence]))
            write("fixes", name, {"device_id": name, "ts": now_ms(), "lat": lat, "lon": lon, "accuracy_m": 8})
    events = published(job, "events", len(names), metadata={"compressed": True})
    assert sorted((one["device_id"], one["fence_id"]) for one in events) == sorted(
        zip(names, names, strict=True)
    )
    listed = job.command("fences", "list")
    assert [name for name in names if name not in listed] == []


def test_the_job_writes_in_the_compression_of_its_settings(job, broker):
    first = eventually(lambda: job.messages("events"))[0]
    assert broker.compression_at(first.topic(), first.partition(), first.offset()) == "zstd"
