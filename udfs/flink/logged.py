"""Decodes Kafka records, as `steadfence.Input` frames them."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace
from pyflink.common import Row
from pyflink.datastream import ProcessFunction, RuntimeContext

from state_schemas.config import LEAD_MS, Clock, Link
from state_schemas.outputs import Rejected
from udfs.config.messages import decode_config
from udfs.fences.formats import Formats
from udfs.flink.config_input import ConfigInput
from udfs.flink.metrics import Counters
from udfs.flink.release import RELEASE, require_release
from udfs.flink.split import TAGGED, tag_of, tagged
from udfs.flink.wrapping import unframe, unwrap, wrap


class DecodeFixes(ProcessFunction):
    """For the messages in which `steadfence.Keys` finds no plain device id."""

    def __init__(self, topic: str) -> None:
        self._topic, self._release = topic, RELEASE

    def open(self, runtime_context: RuntimeContext) -> None:
        require_release(self._release)

    def process_element(self, value: bytes, ctx: Any) -> Iterator[Row]:
        yield from map(wrap, unwrap(value, self._topic))


class ValidateConfig(ConfigInput):
    def __init__(self, topic: str, formats: Formats) -> None:
        """`formats` are those of the log up to this job's own release, which a restored job may not read again."""
        self._topic, self._formats, self._release = topic, formats, RELEASE

    def open(self, runtime_context: RuntimeContext) -> None:
        require_release(self._release)
        super().open(runtime_context)
        self._counters = Counters(runtime_context)

    def process_element(self, value: bytes, ctx: Any) -> Iterator[object]:
        payload, logged_at, origin, offset, is_heartbeat = unframe(value, self._topic)
        if is_heartbeat:
            yield from self._distribute([Clock(logged_at + LEAD_MS - 1)])
            return
        for result in decode_config(payload, logged_at, origin, self._formats.of(offset, payload)):
            if isinstance(result, Rejected):
                self._counters.add("rejected", label=("reason", result.reason))
                self._counters.flush()
                yield tag_of(TAGGED), tagged(result.stream, result, "")
            else:
                yield from self._distribute(
                    [replace(result, order=offset) if isinstance(result, Link) else result]
                )
