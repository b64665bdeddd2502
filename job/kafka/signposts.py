"""Reads the config topic without its heartbeats, which are most of it wherever Kafka does not compact it.

A signpost is a heartbeat whose header names a stretch of offsets that holds only heartbeats. The job writes them
(`steadfence.Signposts`). They point backwards, so the topic is read from its end, a window at a time.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from struct import Struct

from confluent_kafka import Consumer, Message, TopicPartition

from job.kafka.clients import REQUEST_S, client_config, explained
from job.kafka.reading import earliest_offsets, is_heartbeat, polled
from job.live_settings import KafkaSettings

HEADER = "heartbeats"
STRETCH = Struct(">qqq")
"""Its first offset, its last, and the time at which the last was logged."""
EVERY = 40
"""The heartbeats in a row that earn a signpost."""

_CONSUMER = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "fetch.wait.max.ms": 10,
    "fetch.queue.backoff.ms": 1,
    # Whatever is fetched past a window is thrown away.
    "queued.min.messages": 10 * EVERY,
    "max.partition.fetch.bytes": 2**17,
}


def config_records(kafka: KafkaSettings, wanted: Callable[[bytes], bool]) -> list[Message]:
    """Those whose keys are wanted, in order. The last record is always among them, and no other heartbeat is."""
    topic = kafka.topic("config")
    earliest = earliest_offsets(kafka, "config")[0]  # which also waits for a new topic to have a leader
    with (
        explained(kafka, f"read the topic {topic} of"),
        closing(Consumer(client_config(kafka, _CONSUMER | {"group.id": kafka.prefix}))) as consumer,
    ):
        _, stop = consumer.get_watermark_offsets(TopicPartition(topic, 0), REQUEST_S)
        kept: list[Message] = []
        width = 2 * EVERY
        while stop > earliest:
            start = max(earliest, stop - width)
            found, unread = _scan(_window(consumer, topic, start, stop), start, wanted, not kept)
            kept += reversed(found)
            # A compacted topic has few records for its offsets, and no signposts.
            stop, width = unread, 2 * (EVERY if unread < start else width)
    return kept[::-1]


def _scan(
    window: Iterator[Message], start: int, wanted: Callable[[bytes], bool], with_last: bool
) -> tuple[list[Message], int]:
    """The records to keep, and the offset before which there may be more."""
    found: list[Message] = []
    logged_at: dict[int | None, int] = {}
    unread, record = start, None
    for record in window:
        if not is_heartbeat(record):
            if wanted(record.key() or b""):
                found.append(record)
            continue
        if len(logged_at) < 10 * EVERY:
            logged_at[record.offset()] = record.timestamp()[1]
        stretch = dict(record.headers() or ()).get(HEADER)
        if isinstance(stretch, bytes) and len(stretch) == STRETCH.size:
            first, last, last_logged_at = STRETCH.unpack(stretch)
            # In a copy of the topic, the offsets mean other records.
            if logged_at.get(last) == last_logged_at:
                unread = min(unread, first)
    if with_last and record is not None and not (found and found[-1] is record):
        found.append(record)
    return found, unread


def _window(consumer: Consumer, topic: str, start: int, stop: int) -> Iterator[Message]:
    return polled(consumer, TopicPartition(topic, 0, start), stop, wait=False)
