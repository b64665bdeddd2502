"""TRACK: gives the tracker its state, its timer and the fences."""

from collections.abc import Iterator
from typing import Any

from pyflink.datastream import RuntimeContext
from pyflink.datastream.functions import KeyedBroadcastProcessFunction

from state_schemas.codec import Decoder
from state_schemas.config import Clock, Config
from state_schemas.device import Arrivals, Slot
from state_schemas.fixes import Delivery, from_log
from state_schemas.outputs import Output, Rejected
from state_schemas.times import ALWAYS, DAY_MS, NEVER
from udfs.fences.catalog import Catalog, key_of
from udfs.flink.metrics import TrackMetrics
from udfs.flink.release import RELEASE, require_release
from udfs.flink.split import packed, tagged, tagged_together
from udfs.flink.state import KeyedPages, RecentState, config_descriptor, keep_timer, move_timer
from udfs.flink.wrapping import unwrap
from udfs.stages.parcels import Parcel
from udfs.tracking.clock import POLL_MS
from udfs.tracking.lull import receive
from udfs.tracking.tracker import HOT_HELD, Tally, Tracker

TALLY = "tally"

_decode_config = Decoder[Config](Config)


class Track(KeyedBroadcastProcessFunction):
    """Takes what `unwrap` reads, and lists of encoded config records on the broadcast side."""

    def __init__(self, ends_at: int, topic: str = "") -> None:
        """`ends_at` is where a file's input ends, and NEVER for a live job."""
        self._ends_at, self._live, self._release = ends_at, ends_at == NEVER, RELEASE
        self._topic = topic

    def open(self, runtime_context: RuntimeContext) -> None:
        require_release(self._release)
        self._arrivals = RecentState(runtime_context, "arrivals", Arrivals, most=20_000)
        self._slot = RecentState(runtime_context, "device", Slot, most=2000)
        self._pages = KeyedPages(runtime_context, "pages")
        self._config = config_descriptor()
        self._metrics = TrackMetrics(runtime_context)
        self._catalog: Catalog | None = None
        self._stored: Any = None
        self._watermark = self._pruned_at = ALWAYS

    def process_broadcast_element(self, values: list[bytes], ctx: Any) -> Iterator[object]:
        catalog = self._catalog or self._restore_catalog(ctx)
        if self._stored is None:
            self._stored = ctx.get_broadcast_state(self._config)  # which costs more than any use of it
        for value in values:
            record = _decode_config(value)
            if isinstance(record, Clock):
                self._tick(catalog, record)
            elif catalog.changes_anything(record):
                catalog.add(record)
                self._stored.put(key_of(record), value)
        yield from ()

    def _tick(self, catalog: Catalog, clock: Clock) -> None:
        catalog.add(clock)
        self._metrics.levels["accuracy_limited_fences"] = len(catalog.accuracy_limited)
        self._metrics.levels["breaker_open"] = int(catalog.breaker_open_at(clock.complete_until))
        self._metrics.flush()
        if self._live and self._watermark > self._pruned_at + DAY_MS // 24:
            self._pruned_at = self._watermark
            for old in catalog.prune(self._watermark):
                self._stored.remove(key_of(old))

    def process_element(self, value: bytes, ctx: Any) -> Iterator[object]:
        for record in unwrap(value, self._topic):
            if isinstance(record, Rejected):
                self._metrics.note(record, None)
                yield tagged(record.stream, record, record.device_id or "")
                continue
            fixes, arrivals = record.fixes, self._arrivals.take(record.device_id)
            if fixes[0].received_at <= self._watermark:
                self._metrics.counters.add("fixes_behind_watermark", len(fixes))
            if record.complete_until > ALWAYS or arrivals.count + len(fixes) > HOT_HELD:
                yield from self._advance(ctx, record, arrivals, None)
                continue
            wake_at = receive(arrivals, record.device_id, fixes, self._catalog or self._restore_catalog(ctx))
            if wake_at != arrivals.wake_at:
                arrivals.wake_at = move_timer(ctx.timer_service(), arrivals.wake_at, wake_at)
            self._arrivals.put(record.device_id, arrivals)

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[object]:
        device_id = ctx.get_current_key()
        yield from self._advance(ctx, Delivery(device_id, []), self._arrivals.take(device_id), timestamp)

    def _restore_catalog(self, ctx: Any) -> Catalog:
        # Broadcast state cannot be reached from `open`, and its `values` is broken in thread mode.
        entries = ctx.get_broadcast_state(self._config).items()
        self._catalog = Catalog(_decode_config(stored) for _, stored in entries)
        return self._catalog

    def _advance(self, ctx: Any, delivery: Delivery, arrivals: Arrivals, fired: int | None) -> list[object]:
        timers, metrics, device_id = ctx.timer_service(), self._metrics, delivery.device_id
        watermark = timers.current_watermark()
        if self._live and watermark >= NEVER:
            # A drain is not the end of time, but it has used up the timer.
            self._arrivals.put(device_id, Arrivals(log=arrivals.log, count=arrivals.count))
            return []
        self._watermark = watermark
        catalog = self._catalog or self._restore_catalog(ctx)
        slot = self._slot.take(device_id)
        metrics.check_out(slot)

        tally = metrics.tally if self._live else Tally()
        tracker = Tracker(device_id, slot.device, self._pages, catalog, tally, self._ends_at)
        horizon = max(watermark, min(delivery.complete_until, catalog.complete_until))
        outputs = tracker.advance(horizon, from_log(arrivals.log, arrivals.count) + delivery.fixes)
        self._pages.save()
        records = self._records(device_id, outputs, slot) if outputs else []
        if not self._live and (tally.used or tally.repeated):
            records.append(tagged(TALLY, tally, device_id))

        if tracker.is_empty:
            keep_timer(timers, arrivals.wake_at, fired, None)
            self._slot.clear()
            self._arrivals.clear()
            return records
        wake_at, lull = tracker.rest()
        poll_at = horizon + POLL_MS if self._live and horizon > ALWAYS else NEVER
        wake_at = keep_timer(timers, arrivals.wake_at, fired, min(wake_at, poll_at))
        slot.device = tracker.device
        metrics.check_in(slot, horizon)
        self._slot.put(device_id, slot, needed_soon=self._live and lull is None)
        self._arrivals.put(device_id, Arrivals(wake_at, lull))
        return records

    def _records(self, device_id: str, outputs: list[Output | Parcel], slot: Slot) -> list[object]:
        published = [output for output in outputs if not isinstance(output, Parcel)]
        parcels = packed(output for output in outputs if isinstance(output, Parcel))
        if not self._live:
            return [*tagged_together(published), *parcels]
        for output in published:
            self._metrics.note(output, slot)
        return [*(tagged(output.stream, output, device_id) for output in published), *parcels]
