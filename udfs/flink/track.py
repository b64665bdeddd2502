"""TRACK: gives the tracker its state, its timer and the fences."""

from collections.abc import Iterator
from typing import Any

from pyflink.datastream import RuntimeContext
from pyflink.datastream.functions import KeyedBroadcastProcessFunction

from state_schemas.codec import Decoder, encode
from state_schemas.config import Clock, Config
from state_schemas.device import Slot
from state_schemas.fixes import Delivery, Fix
from state_schemas.outputs import Rejected
from state_schemas.times import ALWAYS, DAY_MS, NEVER
from udfs.fences.catalog import Catalog, key_of
from udfs.flink.metrics import TrackMetrics
from udfs.flink.release import RELEASE, require_release
from udfs.flink.split import packed, tagged
from udfs.flink.state import KeyedPages, config_descriptor, keep_timer, value_state
from udfs.stages.parcels import Parcel
from udfs.tracking.tracker import Tally, Tracker

TALLY = "tally"

_POLL_MS = 45_000
"""PyFlink cannot reach keyed state from the broadcast side, so live, a silent device wakes to look for edits."""

_decode_config = Decoder[Config](Config)
_decode_delivery = Decoder[Delivery](Delivery)
_decode_slot = Decoder[Slot](Slot)


class Track(KeyedBroadcastProcessFunction):
    """Takes `(device_id, encoded Delivery)`, and encoded config records on the broadcast side."""

    def __init__(self, ends_at: int) -> None:
        """`ends_at` is where a file's input ends, and NEVER for a live job."""
        self._ends_at, self._live, self._release = ends_at, ends_at == NEVER, RELEASE

    def open(self, runtime_context: RuntimeContext) -> None:
        require_release(self._release)
        self._slot = value_state(runtime_context, "device")
        self._pages = KeyedPages(runtime_context, "pages")
        self._config = config_descriptor()
        self._metrics = TrackMetrics(runtime_context)
        self._catalog: Catalog | None = None
        self._watermark = self._pruned_at = ALWAYS

    def process_broadcast_element(self, value: bytes, ctx: Any) -> Iterator[object]:
        catalog, record = self._catalog or self._restore_catalog(ctx), _decode_config(value)
        if isinstance(record, Clock):
            catalog.add(record)
            self._metrics.levels["accuracy_limited_fences"] = len(catalog.accuracy_limited)
            self._metrics.levels["breaker_open"] = int(catalog.breaker_open_at(record.complete_until))
            self._metrics.flush()
            if self._live and self._watermark > self._pruned_at + DAY_MS // 24:
                self._pruned_at, stored = self._watermark, ctx.get_broadcast_state(self._config)
                for old in catalog.prune(self._watermark):
                    stored.remove(key_of(old))
        elif catalog.changes_anything(record):
            catalog.add(record)
            ctx.get_broadcast_state(self._config).put(key_of(record), value)
        yield from ()

    def process_element(self, value: tuple[str, bytes | Rejected], ctx: Any) -> Iterator[object]:
        device_id, record = value
        if isinstance(record, Rejected):
            self._metrics.note(record, None)
            yield tagged(record.stream, record, device_id)
        else:
            delivery = _decode_delivery(record)
            yield from self._advance(ctx, device_id, delivery.fixes, delivery.complete_until, None)

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[object]:
        yield from self._advance(ctx, ctx.get_current_key(), [], ALWAYS, timestamp)

    def _restore_catalog(self, ctx: Any) -> Catalog:
        # Broadcast state cannot be reached from `open`, and its `values` is broken in thread mode.
        entries = ctx.get_broadcast_state(self._config).items()
        self._catalog = Catalog(_decode_config(stored) for _, stored in entries)
        return self._catalog

    def _advance(
        self, ctx: Any, device_id: str, fixes: list[Fix], complete_until: int, fired: int | None
    ) -> Iterator[object]:
        timers, metrics = ctx.timer_service(), self._metrics
        watermark = timers.current_watermark()
        if self._live and watermark >= NEVER:
            return  # A drain is not the end of time.
        self._watermark = watermark
        if fixes and fixes[0].received_at <= watermark:
            metrics.counters.add("fixes_behind_watermark", len(fixes))
        catalog = self._catalog or self._restore_catalog(ctx)
        stored = self._slot.value()
        slot = _decode_slot(stored) if stored else Slot()
        metrics.check_out(slot)

        tally = metrics.tally if self._live else Tally()
        tracker = Tracker(device_id, slot.device, self._pages, catalog, tally, self._ends_at)
        horizon = max(watermark, min(complete_until, catalog.complete_until))
        parcels = []
        for output in tracker.advance(horizon, fixes):
            if isinstance(output, Parcel):
                parcels.append(output)
                continue
            if self._live:
                metrics.note(output, slot)
            yield tagged(output.stream, output, device_id)
        if parcels:
            yield from packed(parcels)
        if not self._live and (tally.used or tally.repeated):
            yield tagged(TALLY, tally, device_id)

        if tracker.is_empty:
            keep_timer(timers, slot.wake_at, fired, None)
            self._slot.clear()
            return
        poll_at = horizon + _POLL_MS if self._live and horizon > ALWAYS else NEVER
        slot.wake_at = keep_timer(timers, slot.wake_at, fired, min(tracker.wake_at(), poll_at))
        slot.device = tracker.device
        metrics.check_in(slot, horizon)
        self._slot.update(encode(slot))
