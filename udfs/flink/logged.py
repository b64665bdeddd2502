"""Decodes Kafka records, as `steadfence.Input` frames them."""

from collections.abc import Iterator
from typing import Any

from pyflink.datastream import ProcessFunction, RuntimeContext

from state_schemas.config import LEAD_MS, Clock
from state_schemas.fixes import Delivery
from state_schemas.outputs import Rejected
from state_schemas.own import Claim
from udfs.config.messages import at_offset, decode_config
from udfs.fences.formats import Formats
from udfs.flink.config_input import ConfigInput
from udfs.flink.metrics import Counters
from udfs.flink.owner import owner_row, owner_tag
from udfs.flink.release import RELEASE, require_release
from udfs.flink.split import TAGGED, tag_of, tagged
from udfs.flink.wrapping import unframe, unwrap, wrap
from udfs.people.owner import CLAIM_EVERY_MS

_MOST_CLAIMS = 300_000


class DecodeFixes(ProcessFunction):
    """For the messages in which `steadfence.Keys` finds no plain device id."""

    def __init__(self, topic: str) -> None:
        self._topic, self._release = topic, RELEASE

    def open(self, runtime_context: RuntimeContext) -> None:
        require_release(self._release)
        self._claimed: set[tuple[str, str, int]] = set()

    def process_element(self, value: bytes, ctx: Any) -> Iterator[object]:
        for record in unwrap(value, self._topic):
            yield wrap(record)
            if isinstance(record, Delivery):
                for fix in record.fixes:
                    if fix.person_id:
                        yield from self._claim(fix.person_id, record.device_id, fix.received_at)

    def _claim(self, owner: str, device_id: str, at: int) -> Iterator[object]:
        if (claim := (owner, device_id, at // CLAIM_EVERY_MS)) not in self._claimed:
            if len(self._claimed) >= _MOST_CLAIMS:
                self._claimed.clear()
            self._claimed.add(claim)
            yield owner_tag(), owner_row(owner, [Claim(device_id, at)])


class ValidateConfig(ConfigInput):
    def __init__(self, topic: str, formats: Formats) -> None:
        """`formats` are those of the log up to this job's own release, which a restored job may not read again."""
        self._topic, self._formats, self._release = topic, formats, RELEASE

    def open(self, runtime_context: RuntimeContext) -> None:
        require_release(self._release)
        self._counters = Counters(runtime_context.get_metrics_group())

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
                yield from self._distribute([at_offset(result, offset)])
