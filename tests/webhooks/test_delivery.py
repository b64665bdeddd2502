"""From a real broker to a real receiver."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from uuid import uuid4

import msgspec
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import OffsetSpec

from job.kafka.clients import client_config, connect
from job.kafka.topics import ensure_topics, offsets_of
from job.live_settings import MAX_RECORD_BYTES, KafkaSettings
from state_schemas.config import Appointment, Breaker
from state_schemas.outputs import Alert
from state_schemas.people import Topic
from state_schemas.record import replace
from state_schemas.times import to_iso
from steadfence.webhooks.background import Stop, delivering
from steadfence.webhooks.senders import Sender
from tests.cluster.broker import free_ports
from tests.story import Replay, Trip, circle, ms
from tests.webhooks.receiver import SECRET, TOKEN, alert, eventually
from udfs.config.messages import BREAKER_KEY, breaker_signal
from udfs.device.addressed import Addressed
from udfs.people.topic import take

pytestmark = pytest.mark.cluster

ALERTS = Sender("webhooks.alerts")


@pytest.fixture
def kafka(broker):
    settings = KafkaSettings(brokers=broker.address, prefix=f"t{uuid4().hex[:8]}", partitions=1)
    ensure_topics(settings, ["alerts", "signal"])
    return settings


@contextmanager
def running(kafka, hook):
    said = []
    with delivering(kafka, {ALERTS: hook}, Stop(), said.append):
        yield said


def put(kafka, *values, key="ann", stream="alerts"):
    producer = Producer(client_config(kafka, {"message.max.bytes": MAX_RECORD_BYTES}))
    for number, value in enumerate(values):
        producer.produce(kafka.topic(stream), value, key(number) if callable(key) else key)
    assert producer.flush(60) == 0


def committed(kafka):
    with closing(Consumer(client_config(kafka, {"group.id": ALERTS.group(kafka)}))) as consumer:
        try:
            return max(0, consumer.committed([TopicPartition(kafka.topic("alerts"), 0)], 30)[0].offset)
        except KafkaException as failure:
            # A broker that has just restarted has yet to load its groups.
            assert "COORDINATOR" in failure.args[0].name()
            return None


def parked(kafka):
    count = offsets_of(kafka, "undelivered", OffsetSpec.latest())[0]
    with closing(Consumer(client_config(kafka, {"group.id": "test"}))) as consumer:
        consumer.assign([TopicPartition(kafka.topic("undelivered"), 0, OFFSET_BEGINNING)])
        return [json.loads(consumer.poll(30).value()) for _ in range(count)]


def test_an_offset_waits_for_its_alert_and_a_restart_goes_on_from_there(kafka, receiver):
    receiver.answer = lambda name: 500 if name == "b" else 200
    put(kafka, *map(alert, "abc"), key=str)
    with running(kafka, receiver.hook()):
        eventually(lambda: sorted(receiver.ids()) == ["a", "c"] and committed(kafka))
    assert committed(kafka) == 1

    receiver.answer = lambda _: 200
    with running(kafka, receiver.hook()):
        eventually(lambda: len(receiver.taken) == 4)
    assert (sorted(receiver.ids()), committed(kafka), parked(kafka)) == (list("abcc"), 3, [])


def test_only_committed_alerts_are_sent(kafka, receiver):
    producer = Producer(client_config(kafka, {"transactional.id": kafka.prefix}))
    producer.init_transactions(60)
    for name, end in (("aborted", producer.abort_transaction), ("committed", producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce(kafka.topic("alerts"), alert(name), "ann")
        producer.flush(60)
        end(60)
    with running(kafka, receiver.hook()):
        eventually(lambda: "committed" in receiver.attempts)
    assert receiver.attempts == ["committed"]


def test_old_alerts_and_bad_records_are_parked_whole_and_stop_nothing(kafka, receiver):
    old = alert("old", age_s=3601, metadata={"name": "é" * 2**20})
    bad = [b"nonsense", b"[]", b'{"x":' + b"[" * 100_000, alert("a.b"), alert("a\r\nx: y")]
    bad += [alert("a", issued_at="Monday"), alert("a", issued_at="0001-01-01T00:00+23:59", ts=5)]
    put(kafka, *bad, None, alert("a", x="?").replace(b"?", b"\xff"), b'"' * 9 * 2**20, key=None)
    put(kafka, old, alert("fresh"))
    with running(kafka, receiver.hook()):
        eventually(lambda: committed(kafka) == len(bad) + 5)
    assert receiver.attempts == ["fresh"]
    *kept, empty, binary, huge, stale = sorted(
        parked(kafka), key=lambda one: int(one["origin"].split(":")[2])
    )
    assert [(one["reason"], one["record"].encode()) for one in kept] == [("unreadable", one) for one in bad]
    assert (empty["record"], "\\xff" in binary["record"]) == ("", True)
    assert huge["detail"].endswith("too large to keep whole")
    assert (stale["reason"], stale["record"].encode()) == ("stale", old)


def test_an_alert_that_cannot_be_parked_is_not_committed(kafka, receiver):
    admin = connect(kafka)
    with running(kafka, receiver.hook()) as said:
        admin.delete_topics([kafka.topic("undelivered")])[kafka.topic("undelivered")].result()
        eventually(lambda: kafka.topic("undelivered") not in admin.list_topics(timeout=30).topics)
        put(kafka, alert("first"), alert("old", age_s=4000), alert("last"))
        eventually(lambda: len(receiver.taken) == 2 and committed(kafka))
        assert (committed(kafka), len(said)) == (1, 1)
        ensure_topics(kafka, ["undelivered"])
        eventually(lambda: committed(kafka) == 3)
    assert [one["reason"] for one in parked(kafka)] == ["stale"]


def test_a_long_hang_neither_fills_memory_nor_costs_the_place_in_the_group(kafka, receiver, monkeypatch):
    monkeypatch.setattr("steadfence.webhooks.inbox.MAX_OPEN", 20)
    put(kafka, *(alert(f"n{n}") for n in range(300)), key=lambda n: f"p{n % 30}")
    receiver.answer = lambda _: "hang"
    impatient = replace(kafka, properties={"max.poll.interval.ms": "10000"})
    with running(impatient, receiver.hook(timeout_s=13)) as said:
        eventually(lambda: len(receiver.attempts) >= 20)
        time.sleep(11)
        assert (len(receiver.attempts), committed(kafka), len(said)) == (20, 0, 1)
        receiver.answer = lambda _: 200
        eventually(lambda: committed(kafka) == 300)
    numbers = [int(name[1:]) for name in receiver.ids()]
    assert sorted(numbers, key=lambda n: n % 30) == sorted(range(300), key=lambda n: n % 30)
    assert "Kafka" not in "".join(said)


def test_a_second_watch_loses_nothing_and_doubles_nothing_that_was_waiting(kafka, receiver):
    receiver.answer = lambda _: 503
    put(kafka, *map(alert, "abc"))

    def members():
        group = ALERTS.group(kafka)
        found = admin.describe_consumer_groups([group])[group].result()
        return found.state.name == "STABLE" and len(found.members)

    admin = connect(kafka)
    with running(kafka, receiver.hook()):
        eventually(lambda: receiver.attempts)
        with running(kafka, receiver.hook()):
            eventually(lambda: members() == 2)
            receiver.answer = lambda _: 200
            eventually(lambda: committed(kafka) == 3)
    assert receiver.ids() == list("abc")


def test_it_outlives_kafka(broker, kafka, receiver):
    with running(kafka, receiver.hook()) as said:
        put(kafka, alert("before"))
        eventually(lambda: committed(kafka))
        broker.restart()
        put(kafka, alert("old", age_s=4000), alert("after"))
        eventually(lambda: committed(kafka) == 3)
    assert (receiver.ids(), [one["reason"] for one in parked(kafka)]) == (["before", "after"], ["stale"])
    assert "Cannot" in said[1]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_the_command_delivers_with_no_flink_and_stops_while_a_request_hangs(
    kafka, receiver, tmp_path, ending
):
    hook = 'url = "${URL}"\nsecret = "${SECRET}"\nretry_s = 0.01\ntimeout_s = 300\n'
    (tmp_path / "s.toml").write_text(
        f'[kafka]\nbrokers = "{kafka.brokers}"\nprefix = "{kafka.prefix}"\npartitions = 1\n'
        f'[flink]\nurl = "http://127.0.0.1:{free_ports(1)[0]}"\n'
        f"[webhooks.alerts]\n{hook}[webhooks.breaker]\n{hook}"
    )
    answers = {"flaky": iter([500, b"", 200]), "stuck": iter(["drip"])}
    receiver.answer = lambda name: next(answers[name]) if name in answers else 200
    put(kafka, alert("flaky"), alert("stuck"))
    opened = breaker_signal(Breaker(True, "storm", time.time_ns() // 1_000_000))
    printed = tmp_path / "printed"
    with printed.open("w") as output:
        watch = subprocess.Popen(
            [
                sys.executable,
                "-c",
                "from steadfence.cli import main; main()",
                "watch",
                "--settings",
                tmp_path / "s.toml",
            ],
            env=os.environ | {"URL": receiver.url, "SECRET": SECRET},
            stdout=output,
            stderr=output,
        )
    try:
        eventually(lambda: "stuck" in receiver.attempts and "Cannot reach Flink" in printed.read_text())
        put(kafka, b'{"type":"signal_changed"}', key="van", stream="signal")
        put(kafka, msgspec.json.encode(opened), key=BREAKER_KEY, stream="signal")
        eventually(lambda: len(receiver.taken) == 2)
        watch.send_signal(ending)
        assert watch.wait(60) == 0
    finally:
        watch.kill()
    assert (receiver.ids(), committed(kafka), parked(kafka)) == (["flaky", opened.id], 1, [])
    text = printed.read_text()
    assert "An attempt failed" in text and "Stopped." in text.splitlines()[-1]
    assert not [word for word in (TOKEN, SECRET[6:], "Traceback", "Warning") if word in text]


def test_events_and_proximity_have_webhooks_and_each_recipient_gets_an_overdue_alert(kafka, receiver):
    fence = circle(notify=["dispatch", "owner"])
    truck = Replay(Trip().park(600), [fence], config=[Appointment("slot", "van", "depot", ms(0), ms(60))])
    [notice] = (one.item for one in truck.outputs if isinstance(one, Addressed) and one.stage == "cooldown")
    alerts = [one for one in take(Topic(), notice, notice.at) if isinstance(one, Alert)]
    assert [one.to for one in alerts] == ["dispatch", "owner"]
    ensure_topics(kafka, ["events", "proximity"])
    now = to_iso(time.time_ns() // 1_000_000)
    for one in (*alerts, *truck.overdues):
        put(kafka, msgspec.json.encode(replace(one, issued_at=now)), stream=one.stream)
    put(kafka, alert("near"), stream="proximity")
    wanted = sorted(["near", *(one.id for one in (*alerts, *truck.overdues))])
    with delivering(
        kafka,
        {Sender(f"webhooks.{name}"): receiver.hook() for name in ("alerts", "events", "proximity")},
        Stop(),
        print,
    ):
        eventually(lambda: sorted(receiver.ids()) == wanted)
    assert len(set(wanted)) == 4
