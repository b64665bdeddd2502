"""Gives a stage after TRACK its state and its timer."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from pyflink.datastream import KeyedProcessFunction, RuntimeContext

from state_schemas.codec import Decoder, encode
from state_schemas.outputs import Alert, Presence, Proximity, Rejected
from state_schemas.people import Inbox, Item
from state_schemas.times import NEVER
from udfs.device.addressed import Addressed
from udfs.flink.carry import Carry
from udfs.flink.keys import current_name, name_in
from udfs.flink.metrics import Counters
from udfs.flink.release import RELEASE, require_release
from udfs.flink.split import tagged, to_stages, tombstone
from udfs.flink.state import keyed_pages, value_state
from udfs.naming import INTERNAL_ERROR
from udfs.people.ordering import Logic, Ordered, Wanted
from udfs.storage.pages import Draft
from udfs.storage.store import Timers, keep_timer

_decode_inbox = Decoder[Inbox](Inbox)
_decode_items = Decoder[list[Item]](list[Item])


class Stage(KeyedProcessFunction):
    """Takes `(key, encoded items)`."""

    def __init__(self, logic: type[Logic], ends_at: int, carried: Path | None = None) -> None:
        self._carried = carried
        self._logic, self._ends_at, self._release = logic, ends_at, RELEASE

    def open(self, runtime_context: RuntimeContext) -> None:
        require_release(self._release)
        self._inbox = value_state(runtime_context, "inbox")
        self._pages = Draft(pages := keyed_pages(runtime_context, "pages"))
        self._carry = Carry(self._carried, self._logic.stage, self._ends_at, [self._inbox], pages)
        self._counters, self._current_name = (
            Counters(runtime_context.get_metrics_group()),
            current_name(runtime_context),
        )
        self._count(Wanted(False, 0), 0)
        self._count_sent(0)
        self._count_rejected(0)

    def process_element(self, value: tuple[str, bytes], ctx: Any) -> Iterator[object]:
        self._carry.restore(key := name_in(value[0]), timers := ctx.timer_service())
        yield from self._advance(timers, key, _decode_items(value[1]), None)

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[object]:
        key, timers = self._current_name(), ctx.timer_service()
        if self._carry.is_due(key, timers):
            yield from self._advance(self._carry.at_the_end(timers), key, [], timestamp)
            # What still waits is dated after the end. TRACK will send it again.
            inbox = _decode_inbox(stored) if (stored := self._inbox.value()) else Inbox()
            kept = encode(replace(inbox, waiting=[], spilled=[])) if inbox.state else None
            self._carry.save(key, inbox.wake_at, [kept], but=[page for _, page in inbox.spilled])
        yield from self._advance(timers, key, [], timestamp)

    def _advance(self, timers: Timers, key: str, items: list[Item], fired: int | None) -> Iterator[object]:
        watermark = timers.current_watermark()
        stored = self._inbox.value()
        inbox = _decode_inbox(stored) if stored else Inbox()
        if self._ends_at == NEVER <= watermark:
            # A drain is not the end of time, but it has used up the timer.
            inbox.wake_at = NEVER
            self._inbox.update(encode(inbox))
            return
        ordered, addressed = Ordered(self._logic, key, inbox, self._pages, self._ends_at), []
        for product in ordered.advance(watermark, items):
            if isinstance(product, Addressed):
                addressed.append(product)
            elif isinstance(product, Wanted):
                self._count(product, 1)
            elif isinstance(product, Rejected):
                self._count_rejected(1)
                yield tagged(product.stream, product, product.device_id or "")
            else:
                if isinstance(product, Alert) and not product.retracts:
                    self._count_sent(1)
                yield tagged(
                    product.stream, product, product.person_id if isinstance(product, Proximity) else key
                )
                if isinstance(product, Proximity) and self._ends_at == NEVER:
                    # No device's id begins with a space.
                    pair = f" {len(product.person_id)}:{product.person_id}{product.friend_id}"
                    yield tagged(Presence.stream, product, pair)
                    if product.type == "friend_departed":
                        yield tombstone(Presence.stream, pair)
        self._pages.save()
        yield from to_stages(addressed)
        inbox.wake_at = keep_timer(
            timers, inbox.wake_at, fired, None if ordered.is_empty else ordered.wake_at()
        )
        if ordered.is_empty:
            self._inbox.clear()
        else:
            self._inbox.update(encode(inbox))

    def _count_rejected(self, count: int) -> None:
        if self._ends_at == NEVER:
            self._counters.add("rejected", count, ("reason", INTERNAL_ERROR))
            self._counters.flush()

    def _count_sent(self, count: int) -> None:
        if self._ends_at == NEVER:
            self._counters.add("alerts_sent", count)
            self._counters.flush()

    def _count(self, wanted: Wanted, count: int) -> None:
        if self._ends_at == NEVER:
            self._counters.add("alerts_held_back", count * (not wanted.sent))
            self._counters.observe("alerts_per_pair_hour", wanted.in_past_hour, count)
            self._counters.flush()
