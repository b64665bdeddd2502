"""Reads some topics into the view for ever, in a thread of its own, and outlasts any outage of Kafka."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from job.errors import UserError
from job.kafka.clients import client_config
from job.kafka.reading import earliest_offsets, latest_offsets
from job.kafka.topics import partitions_of
from job.live_settings import KafkaSettings
from state_schemas.config import LEAD_MS
from steadfence.gateway.view.database import Connection, Database
from steadfence.gateway.view.items import JOURNALLED, Item, Positions

_BATCH = 200
_LOOK_FOR_PARTITIONS_S = 30
_CONSUMER = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "isolation.level": "read_uncommitted",
    "fetch.queue.backoff.ms": 5,
    "queued.max.messages.kbytes": 8192,
    "reconnect.backoff.max.ms": 1000,
}
_log = logging.getLogger(__name__)

Take = Callable[[Connection, str, Message], Sequence[Item]]


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Follower(threading.Thread):
    def __init__(
        self,
        kafka: KafkaSettings,
        database: Database,
        streams: Sequence[str],
        take: Take,
        tell: Callable[[list[Item]], None],
        finish: Callable[[Connection], None] = lambda _: None,
    ) -> None:
        """`finish` is the last step of each batch. `tell` is called once that is in the view, with what `take` gave."""
        super().__init__(name=f"follow {streams[0]}", daemon=True)
        self._kafka, self._database, self._take, self._tell = kafka, database, take, tell
        self._finish = finish
        self._streams = {kafka.topic(stream): stream for stream in streams}
        self.stopping, self.caught_up = threading.Event(), threading.Event()
        """The second is set once it has read all that was there when it began."""
        self.positions: Positions = {}
        self.after: Follower | None = None
        """It waits until this one has caught up, and is never ahead of it by more than an edit's lead."""
        self._after_is_in_until = 0

    def run(self) -> None:
        while self.after and not self.after.caught_up.wait(0.1):
            if self.stopping.is_set():
                return
        while not self.stopping.is_set():
            try:
                self._follow()
            except (UserError, KafkaException) as error:
                _log.warning("%s: %s", self.name, error)
                self.stopping.wait(1)

    def _follow(self) -> None:
        self.positions = self._starts()
        # The client reports the end of a partition only once a fetch is empty, and on a busy one none is.
        ends = {stream: latest_offsets(self._kafka, stream) for stream in self._streams.values()}
        looked_at = time.monotonic()
        config = client_config(self._kafka, _CONSUMER | {"group.id": self._kafka.prefix})
        # A question on the connection that fetches would wait for the fetch, which may take half a second.
        with closing(Consumer(config)) as consumer, closing(Consumer(config)) as asker:
            consumer.assign(
                [TopicPartition(self._kafka.topic(name), n, at) for (name, n), at in self.positions.items()]
            )
            while not self.stopping.is_set():
                if (first := consumer.poll(0.2)) is not None:
                    messages = [first, *consumer.consume(_BATCH, 0)]
                    if not self._waited_for_edits(asker, messages):
                        return
                    self._take_batch(messages)
                if not self.caught_up.is_set() and all(
                    at >= ends[stream][number] for (stream, number), at in self.positions.items()
                ):
                    self.caught_up.set()
                if time.monotonic() > looked_at + _LOOK_FOR_PARTITIONS_S:
                    looked_at = time.monotonic()
                    if self._has_grown(consumer):
                        return

    def _waited_for_edits(self, asker: Consumer, messages: list[Message]) -> bool:
        """A hand-over must be in the view before the fixes that follow it, however the threads have fared."""
        logged_at = max((message.timestamp()[1] for message in messages if not message.error()), default=0)
        if self.after and logged_at >= self._after_is_in_until + LEAD_MS:
            ends = asker.get_watermark_offsets(TopicPartition(self._kafka.topic("config"), 0), timeout=5)
            while ends and self.after.positions.get(("config", 0), 0) < ends[1]:
                if self.stopping.wait(0.002):
                    return False
            self._after_is_in_until = logged_at if ends else 0
            return ends is not None
        return True

    def _has_grown(self, consumer: Consumer) -> bool:
        topics = consumer.list_topics(timeout=5).topics
        with self._database.writing() as view:
            view.executemany(
                "UPDATE positions SET read_at = ? WHERE stream = ?",
                [(now_ms(), s) for s in self._streams.values()],
            )
        return sum(len(topics[topic].partitions) for topic in self._streams if topic in topics) > len(
            self.positions
        )

    def _starts(self) -> Positions:
        """Where the view stands, or past what has expired since."""
        starts: Positions = {}
        for stream in self._streams.values():
            if not partitions_of(self._kafka, stream):
                raise UserError(f"There is no topic {self._kafka.topic(stream)}.")
            earliest = earliest_offsets(self._kafka, stream)
            with self._database.writing() as view:
                for partition, offset in earliest.items():
                    view.execute(
                        """INSERT INTO positions VALUES (?1, ?2, ?3, ?3, ?4)
                        ON CONFLICT DO UPDATE SET next = ?3, floor = ?3 WHERE next < ?3""",
                        [stream, partition, offset, now_ms()],
                    )
                rows = view.execute("SELECT partition, next FROM positions WHERE stream = ?", [stream])
                starts |= {(stream, partition): offset for partition, offset in rows}
        return starts

    def _take_batch(self, messages: list[Message]) -> None:
        items: list[Item] = []
        moved: Positions = {}
        with self._database.writing() as view:
            for message in messages:
                error = message.error()
                if error and error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                place = self._streams[message.topic() or ""], message.partition() or 0
                # At the end, it also moves past the marks that close transactions.
                moved[place] = (message.offset() or 0) + (not error)
                if error:
                    continue
                try:
                    for item in self._take(view, place[0], message):
                        item.positions = self.positions | moved if place[0] in JOURNALLED else None
                        items.append(item)
                except (ValueError, OverflowError, RecursionError) as fault:
                    _log.warning(
                        "Passed over %s:%s:%s: %s", message.topic(), place[1], message.offset(), fault
                    )
            view.executemany(
                "UPDATE positions SET next = ? WHERE stream = ? AND partition = ?",
                [(at, *one) for one, at in moved.items()],
            )
            self._finish(view)
        self.positions |= moved
        self._tell(items)
