"""Keeps what cannot be delivered in the `undelivered` topic. A record is settled once the broker has it."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial

import msgspec
from confluent_kafka import KafkaError, KafkaException, Producer

from job.kafka.clients import client_config, explained
from job.live_settings import MAX_RECORD_BYTES, KafkaSettings
from state_schemas.outputs import Rejected
from state_schemas.record import replace
from steadfence.webhooks.letters import Logged
from steadfence.webhooks.tally import TroubleLog

_RETRY_S = 2
_CUT_CHARACTERS = 2**16
_PRODUCER = {"acks": "all", "message.max.bytes": MAX_RECORD_BYTES, "partitioner": "murmur2_random"}


class Parking:
    def __init__(
        self,
        kafka: KafkaSettings,
        sender: str,
        tally: TroubleLog,
        settle: Callable[[Logged], None],
        on_error: Callable[[KafkaError], None],
    ) -> None:
        self._topic, self._sender = kafka.topic("undelivered"), sender
        self._tally, self._settle, self._on_error = tally, settle, on_error
        self._again: deque[tuple[float, Logged, Rejected]] = deque()
        with explained(kafka, "write to"):
            self._producer = Producer(client_config(kafka, _PRODUCER))

    def park(self, logged: Logged, reason: str, detail: str) -> None:
        text = logged.value.decode(errors="backslashreplace")
        self._write(logged, Rejected(reason=reason, detail=detail, origin=logged.origin, record=text))

    def tend(self) -> None:
        self._producer.poll(0)
        while self._again and self._again[0][0] <= time.monotonic():
            self._write(*self._again.popleft()[1:])

    def flush(self, timeout_s: float) -> None:
        self._producer.flush(timeout_s)

    def _write(self, logged: Logged, kept: Rejected) -> None:
        written = partial(self._written, logged, kept)
        key = logged.key[:_CUT_CHARACTERS]
        try:
            self._producer.produce(
                self._topic,
                msgspec.json.encode(kept),
                key,
                on_delivery=written,
                headers={"sender": self._sender},
            )
        except KafkaException as failure:
            written(failure.args[0])

    def _written(self, logged: Logged, kept: Rejected, error: KafkaError | None, *_: object) -> None:
        if error is None:
            self._tally.trouble(
                f"{kept.origin} is in {self._topic} as {kept.reason}: {kept.detail}.", "parked"
            )
            self._settle(logged)
        elif error.code() == KafkaError.MSG_SIZE_TOO_LARGE and len(kept.record) > _CUT_CHARACTERS:
            detail = f"{kept.detail}; too large to keep whole"
            self._write(logged, replace(kept, detail=detail, record=kept.record[:_CUT_CHARACTERS]))
        else:
            self._on_error(error)
            self._again.append((time.monotonic() + _RETRY_S, logged, kept))
