"""Decodes Kafka records, as `steadfence.Input` frames them."""

from collections.abc import Iterator
from struct import Struct
from typing import Any

from msgspec.structs import replace
from pyflink.datastream import ProcessFunction, RuntimeContext

from state_schemas.codec import encode
from state_schemas.config import LEAD_MS, Clock, Link
from state_schemas.outputs import Rejected
from udfs.admission.messages import decode_message
from udfs.config_messages import decode_config
from udfs.flink.config_input import ConfigInput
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


class ValidateConfig(_Logged, ConfigInput):
    def open(self, runtime_context: RuntimeContext) -> None:
        _Logged.open(self, runtime_context)
        ConfigInput.open(self, runtime_context)
        self._counters = Counters(runtime_context)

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
                yield tag_of(TAGGED), tagged(result.stream, result, "")
            else:
                yield from self._distribute(
                    replace(result, order=offset) if isinstance(result, Link) else result
                )
