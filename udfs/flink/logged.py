"""Decodes Kafka records, as `steadfence.Input` frames them."""

from collections.abc import Iterator
from struct import Struct
from typing import Any

from pyflink.datastream import ProcessFunction, RuntimeContext

from state_schemas.codec import encode
from state_schemas.config import LEAD_MS, Breaker, Clock
from state_schemas.outputs import Rejected
from udfs.admission.messages import decode_message
from udfs.config_messages import BREAKER_KEY, breaker_signal, decode_config
from udfs.flink.metrics import Counters
from udfs.flink.release import RELEASE, require_release
from udfs.flink.split import TAGGED, tag_of, tagged

_FRAME = Struct(">qiqb")
_TOMBSTONE, _HEARTBEAT = 1, 2


class _Logged(ProcessFunction):
    def __init__(self, topic: str) -> None:
        self._topic, self._release = topic, RELEASE

    def open(self, runtime_context: RuntimeContext) -> None:
        require_release(self._release)


class DecodeFixes(_Logged):
    """A rejection goes on to TRACK with the deliveries: a side output would stop Flink fusing `key_by`."""

    def process_element(self, value: bytes, ctx: Any) -> Iterator[tuple[str, bytes | Rejected]]:
        logged_at, partition, offset, kind = _FRAME.unpack_from(value)
        payload = None if kind == _TOMBSTONE else value[_FRAME.size :]
        for result in decode_message(payload, logged_at, f"{self._topic}:{partition}:{offset}"):
            yield result.device_id or "", result if isinstance(result, Rejected) else encode(result)


class ValidateConfig(_Logged):
    """Yields records to broadcast. It runs once, unlike TRACK, so it also tells consumers of the breaker."""

    def open(self, runtime_context: RuntimeContext) -> None:
        super().open(runtime_context)
        self._counters, self._tagged = Counters(runtime_context), tag_of(TAGGED)

    def process_element(self, value: bytes, ctx: Any) -> Iterator[object]:
        logged_at, partition, offset, kind = _FRAME.unpack_from(value)
        if kind == _HEARTBEAT:
            yield encode(Clock(logged_at + LEAD_MS - 1))
            return
        payload = None if kind == _TOMBSTONE else value[_FRAME.size :]
        for result in decode_config(payload, logged_at, f"{self._topic}:{partition}:{offset}"):
            if isinstance(result, Rejected):
                self._counters.add("rejected", label=("reason", result.reason))
                self._counters.flush()
                yield self._tagged, tagged(result.stream, result, "")
                continue
            yield encode(result)
            if isinstance(result, Breaker):
                signal = breaker_signal(result)
                yield self._tagged, tagged(signal.stream, signal, BREAKER_KEY)
