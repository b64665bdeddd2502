import time
from contextlib import closing

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    NewTopic,
    ResourcePatternType,
    ResourceType,
)

from job.errors import UserError
from job.kafka.clients import Record, connect, write
from job.kafka.config_log import ConfigLog
from job.kafka.topics import check_heartbeats, check_outputs, ensure_topics, has_output, partitions_of
from job.live_settings import HEARTBEAT_KEY, TOPICS
from state_schemas.record import replace
from udfs.config.messages import forget_message

pytestmark = pytest.mark.cluster


def keys(kafka, name):
    """The partition and key of each record."""
    own = {"bootstrap.servers": kafka.brokers, "group.id": "reader", "enable.partition.eof": True}
    found = []
    with closing(Consumer(own)) as consumer:
        for number in partitions_of(kafka, name):
            consumer.assign([TopicPartition(kafka.topic(name), number, OFFSET_BEGINNING)])
            while not (record := consumer.poll(20)).error():
                found.append((number, record.key().decode()))
    return found


def test_missing_topics_are_created_and_then_pass_the_check(kafka):
    ensure_topics(kafka)
    ensure_topics(kafka)
    counts = {name: len(partitions_of(kafka, name)) for name in TOPICS}
    assert counts == dict.fromkeys(TOPICS, 2) | {"config": 1, "tokens": 1}


@pytest.mark.parametrize(
    ("name", "partitions", "config", "said"),
    [
        ("fixes", 1, {}, "--add-config message.timestamp.type=LogAppendTime"),
        ("config", 2, {}, "has 2 partitions"),
        ("config", 1, {}, "retention.ms is 604800000, and must be -1"),
        ("config", 1, {"cleanup.policy": "compact,delete", "retention.bytes": "9"}, "retention.bytes=-1"),
        ("events", 1, {"max.message.bytes": "9999"}, "--add-config max.message.bytes=1000000"),
        ("events", 1, {"cleanup.policy": "compact"}, "cleanup.policy is compact, and must be delete"),
    ],
)
def test_a_topic_with_a_wrong_setting_is_refused_with_the_remedy(kafka, name, partitions, config, said):
    admin, topic = connect(kafka), kafka.topic(name)
    admin.create_topics([NewTopic(topic, partitions, config=config)])[topic].result()
    while not partitions_of(kafka, name):
        time.sleep(0.05)
    with pytest.raises(UserError, match=topic) as error:
        ensure_topics(kafka)
    assert said in str(error.value)


def test_more_replicas_than_brokers_is_explained(kafka):
    with pytest.raises(UserError, match="Lower replication"):
        ensure_topics(replace(kafka, replication=3))


def test_output_is_noticed_in_any_partition(kafka):
    assert not has_output(kafka)
    ensure_topics(kafka)
    assert not has_output(kafka)
    write(kafka, [Record(kafka.topic("events"), 1, "van", b"{}")])
    assert has_output(kafka)


def test_only_heartbeats_share_a_key_and_the_log_reads_back_in_order(kafka):
    ensure_topics(kafka)
    log = ConfigLog(kafka)
    check_heartbeats(kafka)
    producer = Producer({"bootstrap.servers": kafka.brokers})
    producer.produce(kafka.topic("config"), None, b"tombstone")
    producer.flush()
    in_force_at = log.append([forget_message("device", f"van-{n % 2}") for n in range(2500)])

    tombstone, *edits = log.read()
    assert (tombstone.reason, tombstone.origin) == ("unreadable", f"{kafka.prefix}.config:0:1")
    assert [edit.id for edit in edits] == ["van-0", "van-1"] * 1250
    assert edits[-1].starts_at == in_force_at
    assert len(set(keys(kafka, "config"))) == 2502
    assert keys(kafka, "fixes") == [(0, HEARTBEAT_KEY), (1, HEARTBEAT_KEY)]


def test_a_login_that_may_not_write_fixes_is_told_to_turn_heartbeats_off(kafka, broker):
    ensure_topics(kafka)
    admin = connect(kafka)
    read_only = AclBinding(
        *(ResourceType.TOPIC, kafka.topic("fixes"), ResourcePatternType.LITERAL),
        *(f"User:{broker.username}", "*", AclOperation.READ, AclPermissionType.ALLOW),
    )
    admin.create_acls([read_only])[read_only].result()
    limited = replace(kafka, brokers=broker.sasl_address, properties=broker.sasl_properties)
    with pytest.raises(UserError, match=r"fixes.*Grant this login.*heartbeat_ms = 0"):
        check_heartbeats(limited)
    check_heartbeats(replace(limited, heartbeat_ms=0))
    assert keys(kafka, "config") == [(0, HEARTBEAT_KEY)] * 2


def test_a_login_that_could_not_recover_its_output_is_refused(kafka, broker):
    ensure_topics(kafka)
    limited = replace(kafka, brokers=broker.sasl_address, properties=broker.sasl_properties)
    check_outputs(limited)
    admin = connect(kafka)
    write_only = AclBinding(
        *(ResourceType.TOPIC, kafka.topic("raw"), ResourcePatternType.LITERAL),
        *(f"User:{broker.username}", "*", AclOperation.WRITE, AclPermissionType.ALLOW),
    )
    admin.create_acls([write_only])[write_only].result()
    with pytest.raises(UserError, match=r"may not read .*\.raw.*Grant it Read"):
        for _ in range(50):  # The broker learns of the rule a moment after the controller.
            check_outputs(limited)
