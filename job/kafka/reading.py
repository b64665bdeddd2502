"""Reads what a topic holds, without joining a group or committing an offset."""

from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

from job.kafka.clients import REQUEST_S, client_config, explained
from job.kafka.topics import offsets_of, partitions_of
from job.live_settings import HEARTBEAT_KEY, KafkaSettings


def is_heartbeat(record: Message) -> bool:
    """The key alone does not make one: a device may have any id."""
    return record.value() == b"{}" and record.key() == HEARTBEAT_KEY.encode()


def records_of(
    kafka: KafkaSettings, name: str, partition: int, start: int, stop: int | None = None
) -> Iterator[Message]:
    """Committed records from `start`: all before `stop`, waiting for open transactions, or else to the end."""
    if stop is not None and start >= stop:
        return
    topic = kafka.topic(name)
    own = {
        "group.id": kafka.prefix,  # required, but never joined or committed to
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "error",  # or records that expire during the read would be skipped in silence
        "isolation.level": "read_committed",
        "fetch.wait.max.ms": 10,
        "fetch.queue.backoff.ms": 10,  # or a long log is read in bursts, a second apart
    }
    with (
        explained(kafka, f"read the topic {topic} of"),
        closing(Consumer(client_config(kafka, own))) as consumer,
    ):
        yield from polled(consumer, TopicPartition(topic, partition, start), stop, wait=stop is not None)


def polled(consumer: Consumer, start: TopicPartition, stop: int | None, wait: bool) -> Iterator[Message]:
    """The records before `stop`. It ends at the partition's present end too, unless told to `wait`."""
    consumer.assign([start])
    while (record := consumer.poll(REQUEST_S)) is not None:
        error = record.error()
        if error and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        if (error and not wait) or (stop is not None and (record.offset() or 0) >= stop):
            return
        if not error:
            yield record
    raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"no answer in {REQUEST_S} s"))


def earliest_offsets(kafka: KafkaSettings, name: str) -> dict[int, int]:
    return offsets_of(kafka, name, OffsetSpec.earliest())  # type: ignore[no-untyped-call]


def latest_offsets(kafka: KafkaSettings, name: str) -> dict[int, int]:
    return offsets_of(kafka, name, OffsetSpec.latest())  # type: ignore[no-untyped-call]


def committed_offsets(kafka: KafkaSettings, name: str = "fixes", group: str | None = None) -> dict[int, int]:
    """For each partition that the group knew, the first offset that it has not done with.

    By default those are the first fixes that the job's last checkpoint had not seen.
    """
    asked = [TopicPartition(kafka.topic(name), number) for number in partitions_of(kafka, name)]
    # The admin client's `list_consumer_group_offsets` can crash the process while a group coordinator is loading.
    own = {"group.id": group or kafka.prefix, "enable.auto.commit": False}
    with (
        explained(kafka, f"read the offsets of the group {group or kafka.prefix} of"),
        closing(Consumer(client_config(kafka, own))) as consumer,
    ):
        places = consumer.committed(asked, REQUEST_S) if asked else []
    return {place.partition: place.offset for place in places if place.offset >= 0}


def offsets_after(kafka: KafkaSettings, name: str, time: int) -> dict[int, int]:
    """For each partition, its first record stamped after `time`, or else its end."""
    ends = latest_offsets(kafka, name)
    later = offsets_of(kafka, name, OffsetSpec.for_timestamp(max(time + 1, 0)))
    return {number: ends[number] if offset < 0 else offset for number, offset in later.items()}
