"""Writes to Kafka from the event loop, through one producer."""

import asyncio
import logging
from collections.abc import Sequence

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from job.kafka.clients import Record, client_config
from job.live_settings import MAX_RECORD_BYTES, KafkaSettings
from steadfence.gateway.problems import Refusal

BY_KEY = -1
"""As a record's partition."""

_POLL_S = 0.002
_PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",  # Java's, so that other producers put a device in the same partition
    "linger.ms": 2,
    "message.timeout.ms": 4000,
    "message.max.bytes": MAX_RECORD_BYTES,
    "queue.buffering.max.kbytes": 131_072,
    "reconnect.backoff.max.ms": 1000,
}
_log = logging.getLogger(__name__)


class Writer:
    def __init__(self, kafka: KafkaSettings) -> None:
        self._config = client_config(kafka, _PRODUCER)
        self._producer = Producer(self._config)
        self._unanswered = 0
        self._is_polling = self._is_failing = False

    async def write(self, records: Sequence[Record]) -> Message:
        """Returns one of the records once Kafka has them all; or `Refusal`. There must be at least one."""
        if self._is_failing and self._unanswered:
            raise _unavailable()  # One write at a time finds out whether it is back.
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Message] = loop.create_future()
        awaited = len(records)

        def delivered(error: KafkaError | None, message: Message) -> None:
            nonlocal awaited
            awaited -= 1
            self._unanswered -= 1
            refusal = self._refusal(error) if error else None
            self._is_failing &= error is not None
            if answer.done():
                return
            if refusal:
                answer.set_exception(refusal)
            elif not awaited:
                answer.set_result(message)

        if not self._is_polling:
            self._is_polling = True
            loop.call_later(_POLL_S, self._poll)
        try:
            for topic, partition, key, value in records:
                self._producer.produce(topic, value, key, partition, on_delivery=delivered)
                self._unanswered += 1
        except BufferError:
            answer.cancel()
            raise _unavailable() from None
        except KafkaException as failure:
            answer.cancel()
            if failure.args[0].code() == KafkaError._FATAL:
                self._renew()
            raise self._refusal(failure.args[0]) from None
        return await answer

    def _poll(self) -> None:
        try:
            self._producer.poll(0)
        except KafkaException:
            self._renew()
        self._is_polling = self._unanswered > 0
        if self._is_polling:
            asyncio.get_running_loop().call_later(_POLL_S, self._poll)

    def _renew(self) -> None:
        """After a fatal error, as when a broker has lost its data, a producer takes nothing more."""
        self._producer.purge()
        self._producer.flush(0)
        self._producer = Producer(self._config)

    def _refusal(self, error: KafkaError) -> Refusal:
        if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
            return Refusal(413, "too_large", "Kafka takes no record this large. Send less at once.")
        if not self._is_failing:
            _log.warning("Cannot write to Kafka: %s", error.name())
        self._is_failing = True
        return _unavailable()


def _unavailable() -> Refusal:
    return Refusal(503, "unavailable", "Kafka did not take it. Keep it, and send it again.")
