"""TRACK: gives the operator Flink's state and timers, and spells out what it returns."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyflink.datastream import RuntimeContext
from pyflink.datastream.functions import KeyedBroadcastProcessFunction

from state_schemas.codec import encode
from state_schemas.outputs import Presence, Rejected
from state_schemas.times import NEVER
from udfs.device.addressed import Addressed
from udfs.device.context import Out
from udfs.device.operator import Operator, stored_config
from udfs.flink.carry import Carry
from udfs.flink.keys import current_name
from udfs.flink.metrics import TrackMetrics
from udfs.flink.release import RELEASE, require_release
from udfs.flink.split import packed, tagged, tagged_together, tombstone
from udfs.flink.state import config_descriptor, keyed_pages, value_state
from udfs.flink.wrapping import unwrap

TALLY = "tally"


class TrackFunction(KeyedBroadcastProcessFunction):
    """Takes what `unwrap` reads, and lists of encoded config records on the broadcast side."""

    def __init__(self, ends_at: int, topic: str = "", carried: Path | None = None) -> None:
        """`ends_at` is where a file's input ends, and NEVER for a live job."""
        self._ends_at, self._live, self._release = ends_at, ends_at == NEVER, RELEASE
        self._topic, self._carried = topic, carried

    def open(self, runtime_context: RuntimeContext) -> None:
        require_release(self._release)
        self._cells = value_state(runtime_context, "arrivals"), value_state(runtime_context, "device")
        self._pages = keyed_pages(runtime_context, "pages")
        self._config, self._current_name = config_descriptor(), current_name(runtime_context)
        self._metrics = TrackMetrics(runtime_context, self._live)
        self._operator: Operator | None = None
        self._stored: Any = None
        self._carry = Carry(self._carried, "track", self._ends_at, self._cells, self._pages)

    def process_broadcast_element(self, values: list[bytes], ctx: Any) -> Iterator[object]:
        operator = self._operator or self._restore(ctx)
        if self._stored is None:
            self._stored = ctx.get_broadcast_state(self._config)  # which costs more than any use of it
        operator.on_config(values, self._stored)
        yield from ()

    def process_element(self, value: bytes, ctx: Any) -> Iterator[object]:
        operator = self._operator or self._restore(ctx)
        for record in unwrap(value, self._topic):
            if isinstance(record, Rejected):
                self._metrics.note(record, None)
                yield tagged(record.stream, record, record.device_id or "")
                continue
            self._carry.restore(record.device_id, timers := ctx.timer_service())
            if (outputs := operator.on_fixes(record, timers)) or not self._live:
                yield from self._records(record.device_id, outputs)

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[object]:
        operator, device_id = self._operator or self._restore(ctx), self._current_name()
        carry, timers = self._carry, ctx.timer_service()
        if carry.is_due(device_id, timers):
            yield from self._records(
                device_id, operator.on_timer(device_id, timestamp, carry.at_the_end(timers))
            )
            carry.save(device_id, operator.wake_at(device_id))
        is_past = timers.current_watermark() > self._ends_at
        yield from self._records(device_id, operator.on_timer(device_id, timestamp, timers), is_past)

    def _restore(self, ctx: Any) -> Operator:
        # Broadcast state cannot be reached from `open`, and its `values` is broken in thread mode.
        config = stored_config(ctx.get_broadcast_state(self._config))
        self._operator = Operator(*self._cells, self._pages, config, self._metrics, self._ends_at)
        return self._operator

    def _records(self, device_id: str, outputs: Out, past_the_end: bool = False) -> list[object]:
        published = [output for output in outputs if not isinstance(output, Addressed)]
        addressed = packed(output for output in outputs if isinstance(output, Addressed))
        if self._live:
            records: list[object] = []
            for output in published:
                records.append(tagged(output.stream, output, device_id))
                if isinstance(output, Presence) and output.erased:
                    records.append(tombstone(output.stream, device_id))
            return [*records, *addressed]
        if (carried := self._carry.carried) and not past_the_end:
            for sent in outputs:
                if isinstance(sent, Addressed) and (at := getattr(sent.item, "at", 0)) > self._ends_at:
                    carried.put_later(sent.stage, sent.key, at, encode([sent.item]))
        tally = self._metrics.take_tally()
        tally.past_the_end = past_the_end
        progress = [tagged(TALLY, tally, device_id)] if tally.used or tally.repeated else []
        return [*tagged_together(published), *addressed, *progress]
