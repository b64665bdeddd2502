"""TRACK: gives the tracker its state, its timer and the fences."""

from collections.abc import Iterator
from typing import Any

import msgspec
from pyflink.datastream import RuntimeContext
from pyflink.datastream.functions import KeyedBroadcastProcessFunction

from state_schemas.codec import Decoder, encode
from state_schemas.config import Clock, Config
from state_schemas.device import Device
from state_schemas.fixes import Delivery, Fix
from state_schemas.times import ALWAYS, NEVER
from udfs.fences.catalog import Catalog, key_of
from udfs.flink.split import Tagged, tagged
from udfs.flink.state import KeyedPages, config_descriptor, value_state
from udfs.tracking.tracker import Tally, Tracker

TALLY = "tally"

_decode_config = Decoder[Config](Config)
_decode_delivery = Decoder[Delivery](Delivery)
_decode_device = Decoder[Device](Device)


class Track(KeyedBroadcastProcessFunction):
    """Takes `(device_id, encoded Delivery)`, and encoded config records on the broadcast side."""

    def __init__(self, ends_at: int) -> None:
        self._ends_at = ends_at

    def open(self, runtime_context: RuntimeContext) -> None:
        self._device = value_state(runtime_context, "device")
        self._pages = KeyedPages(runtime_context, "pages")
        self._config = config_descriptor()
        self._catalog: Catalog | None = None

    def process_broadcast_element(self, value: bytes, ctx: Any) -> Iterator[Tagged]:
        catalog, record = self._catalog or self._restore_catalog(ctx), _decode_config(value)
        if isinstance(record, Clock):
            catalog.add(record)
        elif catalog.changes_anything(record):
            catalog.add(record)
            ctx.get_broadcast_state(self._config).put(key_of(record), value)
        yield from ()

    def process_element(self, value: tuple[str, bytes], ctx: Any) -> Iterator[Tagged]:
        delivery = _decode_delivery(value[1])
        yield from self._advance(ctx, delivery.device_id, delivery.fixes, delivery.complete_until, None)

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[Tagged]:
        yield from self._advance(ctx, ctx.get_current_key(), [], ALWAYS, timestamp)

    def _restore_catalog(self, ctx: Any) -> Catalog:
        # Broadcast state cannot be reached from `open`.
        entries = ctx.get_broadcast_state(self._config).items()
        self._catalog = Catalog(_decode_config(stored) for _, stored in entries)
        return self._catalog

    def _advance(
        self, ctx: Any, device_id: str, fixes: list[Fix], complete_until: int, fired: int | None
    ) -> Iterator[Tagged]:
        catalog, timers, tally = self._catalog or self._restore_catalog(ctx), ctx.timer_service(), Tally()
        stored = self._device.value()
        device = _decode_device(stored) if stored else Device()
        set_for = NEVER if fired == device.wake_at else device.wake_at
        tracker = Tracker(device_id, device, self._pages, catalog, tally, self._ends_at)
        horizon = max(timers.current_watermark(), min(complete_until, catalog.complete_until))
        outputs = tracker.advance(horizon, fixes)

        # A timer that is too early is left to fire, which costs less than moving it for every fix.
        wake_at = tracker.wake_at()
        if wake_at < set_for or tracker.is_empty:
            if set_for != NEVER:
                timers.delete_event_time_timer(set_for)
            if wake_at != NEVER:
                timers.register_event_time_timer(wake_at)
        if tracker.is_empty:
            self._device.clear()
        else:
            tracker.device.wake_at = min(wake_at, set_for)
            self._device.update(encode(tracker.device))
        for output in outputs:
            yield tagged(output, device_id)
        if tally.used or tally.repeated:
            yield TALLY, device_id, msgspec.json.encode(tally)
