"""Reads a topic's committed records, and lets no offset be committed past one that is not settled."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from job.kafka.clients import client_config, explained
from job.live_settings import KafkaSettings
from steadfence.webhooks.letters import Logged

MAX_OPEN, MAX_OPEN_BYTES = 10_000, 64 * 2**20
BATCH = 500
_CONSUMER = {
    "isolation.level": "read_committed",
    "auto.offset.reset": "earliest",
    # librdkafka commits what was stored: each second, when it loses a partition, and as it closes.
    "enable.auto.offset.store": False,
    "enable.auto.commit": True,
    "auto.commit.interval.ms": 1000,
    "partition.assignment.strategy": "range",  # which takes all partitions back at once, as `_revoked` expects
    "session.timeout.ms": 10_000,  # how long the successor of a killed `watch` waits
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
}


class TopicReader:
    def __init__(
        self,
        kafka: KafkaSettings,
        topic: str,
        group: str,
        wants: Callable[[bytes | None, bytes | None], bool],
        on_revoke: Callable[[], None],
        on_error: Callable[[KafkaError], None],
    ) -> None:
        self._kafka, self._topic, self._wants = kafka, topic, wants
        self._on_revoke, self._on_error = on_revoke, on_error
        self._open: defaultdict[int, dict[int, Logged]] = defaultdict(dict)
        self._open_bytes = 0
        self._read_to: dict[int, int] = {}
        self._stored: dict[int, int] = {}
        self._paused: bool | None = None
        self.is_behind = False
        own = _CONSUMER | {"group.id": group, "error_cb": on_error, "on_commit": self._committed}
        with explained(kafka, f"read the topic {topic} of"):
            self._consumer = Consumer(client_config(kafka, own))
            self._consumer.subscribe([topic], on_assign=self._assigned, on_revoke=self._revoked)

    def take(self) -> Iterator[Logged]:
        """Never waits. Call it often even when it is full, since that keeps the consumer in its group."""
        self._store()
        self.is_behind = False
        with explained(self._kafka, f"read the topic {self._topic} of"):
            for _ in range(BATCH):
                self._regulate()
                if (record := self._consumer.poll(0)) is None:
                    return
                if error := record.error():
                    if error.fatal() or error.code() == KafkaError._FATAL:
                        raise KafkaException(error)
                    self._on_error(error)
                    continue
                partition, offset = record.partition() or 0, record.offset() or 0
                self._read_to[partition] = offset + 1
                if self._wants(record.key(), record.value()) and offset not in self._open[partition]:
                    logged = Logged(
                        self._topic, partition, offset, record.key() or b"", record.value() or b""
                    )
                    self._open[partition][offset] = logged
                    self._open_bytes += len(logged.key) + len(logged.value)
                    yield logged
        self.is_behind = True

    def settle(self, logged: Logged) -> None:
        # After a rebalance the same offset may be open again, as another reading.
        if self._open[logged.partition].get(logged.offset) is logged:
            del self._open[logged.partition][logged.offset]
            self._open_bytes -= len(logged.key) + len(logged.value)

    def close(self) -> None:
        self._store()
        with suppress(KafkaException):  # What is not committed is sent again.
            self._consumer.close()

    def _regulate(self) -> None:
        share = max(sum(map(len, self._open.values())) / MAX_OPEN, self._open_bytes / MAX_OPEN_BYTES)
        # A pause throws away what was fetched, so it should not come at every record.
        full = share >= (0.8 if self._paused else 1)
        if full != self._paused:
            (self._consumer.pause if full else self._consumer.resume)(self._consumer.assignment())
            self._paused = full

    def _store(self) -> None:
        for partition, read_to in self._read_to.items():
            offset = next(iter(self._open[partition]), read_to)
            if offset != self._stored.get(partition):
                with suppress(KafkaException):  # The partition is being taken away.
                    self._consumer.store_offsets(offsets=[TopicPartition(self._topic, partition, offset)])
                    self._stored[partition] = offset

    def _committed(self, error: KafkaError | None, places: list[TopicPartition]) -> None:
        for found in (error, *(place.error for place in places)):
            if found and found.code() != KafkaError._NO_OFFSET:
                self._on_error(found)

    def _assigned(self, *_: object) -> None:
        self._paused = None  # A partition may come back as it was left: paused.

    def _revoked(self, *_: object) -> None:
        self._store()
        self._on_revoke()
        self._open, self._open_bytes, self._read_to, self._stored = defaultdict(dict), 0, {}, {}
