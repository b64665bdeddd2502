from contextlib import closing

from confluent_kafka import Consumer, TopicPartition

from job.kafka.clients import Record, client_config, write
from job.kafka.reading import earliest_offsets
from job.kafka.topics import ensure_topics
from job.live_settings import KafkaSettings
from state_schemas.times import DAY_MS
from steadfence.audit.archive import extend
from steadfence.gateway.view.identity import identity_of
from steadfence.gateway.view.items import JOURNALLED
from steadfence.keeping import store
from steadfence.up.trimming import trim
from tests.cluster.deployment import now_ms

NAMES = ("fixes", "events", "signal", "config", "open")


def test_only_what_is_old_and_that_both_the_job_and_the_history_have_read_is_deleted(broker, tmp_path):
    kafka = KafkaSettings(brokers=broker.address, prefix="trimmed", partitions=1)
    ensure_topics(kafka)
    write(kafka, [Record(kafka.topic(name), 0, "key", b"{}") for name in NAMES * 5])

    def firsts_after_trimming(days_on):
        trim(kafka, tmp_path, now_ms() + days_on * DAY_MS)
        return [earliest_offsets(kafka, name)[0] for name in NAMES]

    assert firsts_after_trimming(6) == [0, 0, 0, 0, 0]
    assert firsts_after_trimming(8) == [0, 0, 5, 0, 0]
    with closing(Consumer(client_config(kafka, {"group.id": kafka.prefix}))) as job:
        job.commit(offsets=[TopicPartition(kafka.topic("fixes"), 0, 3)], asynchronous=False)
    assert firsts_after_trimming(8) == [0, 0, 5, 0, 0]
    extend(tmp_path / store.ARCHIVE, kafka)
    store.set_fact(store.opened(tmp_path), "positions", [identity_of(kafka, JOURNALLED), [("events", 0, 2)]])
    assert firsts_after_trimming(6) == [0, 0, 5, 0, 0]
    assert firsts_after_trimming(8) == [3, 2, 5, 0, 0]
