"""What Kafka says of the live job: how far behind it is, and what it has rejected."""

import time
from collections import Counter
from contextlib import closing

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from job.kafka.clients import REQUEST_S, client_config, explained
from job.kafka.topics import partitions_of
from job.live_settings import KafkaSettings

REJECTS_WINDOW_S = 3600
MOST_REJECTS_READ = 20_000


class Rejects(msgspec.Struct, frozen=True):
    by_reason: dict[str, int]
    complete: bool
    """False if there were too many, and only the newest were counted."""


class _Reason(msgspec.Struct):
    reason: str


def lag_records(kafka: KafkaSettings) -> int | None:
    """Fix records and heartbeats logged since the last checkpoint's offsets. None until there are some."""
    topic = kafka.topic("fixes")
    partitions = [TopicPartition(topic, number) for number in partitions_of(kafka, "fixes")]
    if not partitions:
        return None
    lag = 0
    with explained(kafka, f"read the offsets of {topic} on"), closing(_consumer(kafka)) as consumer:
        for partition in consumer.committed(partitions, REQUEST_S):
            first, end = consumer.get_watermark_offsets(partition, REQUEST_S)
            if partition.offset < 0 and end > first:
                return None
            lag += max(0, end - max(first, partition.offset))
    return lag


def recent_rejects(kafka: KafkaSettings, most: int = MOST_REJECTS_READ) -> Rejects:
    topic, since_ms = kafka.topic("rejected"), round((time.time() - REJECTS_WINDOW_S) * 1000)
    times = [TopicPartition(topic, number, since_ms) for number in partitions_of(kafka, "rejected")]
    reasons: Counter[str] = Counter()
    complete, ends, starts = True, {}, []
    with explained(kafka, f"read the topic {topic} of"), closing(_consumer(kafka)) as consumer:
        for start in consumer.offsets_for_times(times, REQUEST_S) if times else []:
            _, end = consumer.get_watermark_offsets(start, REQUEST_S)
            if 0 <= start.offset < end:
                affordable = end - max(1, most // len(times))
                complete &= start.offset >= affordable
                starts.append(TopicPartition(topic, start.partition, max(start.offset, affordable)))
                ends[start.partition] = end
        consumer.assign(starts)
        # Offsets alone would also count commit markers and aborted records.
        while ends:
            record = consumer.poll(REQUEST_S)
            if record is None:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"no answer in {REQUEST_S} s"))
            error, partition = record.error(), record.partition() or 0
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if error or (record.offset() or 0) >= ends.get(partition, 0):
                ends.pop(partition, None)
            else:
                reasons[_reason_of(record.value())] += 1
    return Rejects(dict(reasons.most_common()), complete)


def _reason_of(payload: bytes | None) -> str:
    try:
        return msgspec.json.decode(payload or b"", type=_Reason).reason
    except (ValueError, RecursionError):
        return "unknown"


def _consumer(kafka: KafkaSettings) -> Consumer:
    own = {
        "group.id": kafka.prefix,  # the job's own, so never joined or committed to
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "isolation.level": "read_committed",
        "fetch.wait.max.ms": 10,
    }
    return Consumer(client_config(kafka, own))
