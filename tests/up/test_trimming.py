from contextlib import closing

from confluent_kafka import Consumer, TopicPartition

from job.kafka.clients import Record, client_config, write
from job.kafka.reading import earliest_offsets
from job.kafka.topics import ensure_topics
from job.live_settings import KafkaSettings
from state_schemas.times import NEVER
from steadfence.up.trimming import trim

NAMES = ("fixes", "events", "config", "open")


def test_only_what_is_both_old_and_read_is_deleted(broker):
    kafka = KafkaSettings(brokers=broker.address, prefix="trimmed", partitions=1)
    ensure_topics(kafka)
    write(kafka, [Record(kafka.topic(name), 0, "key", b"{}") for name in NAMES * 5])

    def firsts_after_trimming(before_ms):
        trim(kafka, before_ms)
        return [earliest_offsets(kafka, name)[0] for name in NAMES]

    assert firsts_after_trimming(1) == [0, 0, 0, 0]
    assert firsts_after_trimming(NEVER) == [0, 5, 0, 0]
    with closing(Consumer(client_config(kafka, {"group.id": kafka.prefix}))) as job:
        job.commit(offsets=[TopicPartition(kafka.topic("fixes"), 0, 3)], asynchronous=False)
    assert firsts_after_trimming(1) == [0, 5, 0, 0]
    assert firsts_after_trimming(NEVER) == [3, 5, 0, 0]
