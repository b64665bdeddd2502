"""TRACK without Flink: when each device's scheduler runs, what is stored of it, and the config that all share.

Flink's adapter and the tests drive this same class. It decides when work is done, never what comes out.
"""

from collections.abc import Iterable
from typing import Protocol

from state_schemas.codec import Decoder
from state_schemas.config import Clock, Config
from state_schemas.device import Arrivals, Nap, Slot
from state_schemas.fixes import Delivery, from_log
from state_schemas.times import ALWAYS, NEVER
from udfs.config.in_force import InForce, key_of
from udfs.device.context import Out, Tally
from udfs.device.lull import receive
from udfs.device.notices import POLL_MS
from udfs.device.own import OwnConfig
from udfs.device.scheduler import HOT_HELD, Scheduler
from udfs.device.sleepers import Sleepers, nap_of
from udfs.storage.pages import Draft, Pages, is_logic_fault
from udfs.storage.store import Broadcast, Cached, Cell, Timers, keep_timer, move_timer

_PRUNE_EVERY_MS = 3_600_000
_CACHED_DEVICES = 30_000

_decode_config = Decoder[Config](Config)
_decode_arrivals = Decoder[Arrivals](Arrivals)


class Watcher(Protocol):
    """Looks on, for metrics."""

    def behind_watermark(self, count: int) -> None: ...

    def check_out(self, slot: Slot) -> None: ...

    def did(self, outputs: Out, tally: Tally, slot: Slot) -> None: ...

    def check_in(self, slot: Slot, horizon: int) -> None: ...

    def falls_asleep(self, slot: Slot, nap: Nap) -> None: ...

    def count_nap(self, nap: Nap, sign: int) -> None: ...

    def tick(self, config: InForce, clock: Clock) -> None: ...


def stored_config(stored: Iterable[bytes]) -> InForce:
    return InForce(map(_decode_config, stored))


class Operator:
    """The cells, the pages and the timers are those of the device that a call is about."""

    def __init__(
        self, arrivals: Cell, slot: Cell, pages: Pages, config: InForce, watcher: Watcher, ends_at: int
    ) -> None:
        """`ends_at` is where a file's input ends, and NEVER for a live job."""
        self._arrivals, self._slot = (
            Cached(arrivals, Arrivals, _CACHED_DEVICES),
            Cached(slot, Slot, _CACHED_DEVICES),
        )
        self._pages, self.config, self._watcher = Draft(pages), config, watcher
        self._own = OwnConfig(config, self._pages)
        self._ends_at, self._live = ends_at, ends_at == NEVER
        self._watermark = self._pruned_at = ALWAYS
        self._sleepers = Sleepers()

    def restore(self, device_id: str, arrivals: bytes) -> None:
        """Call it for each stored device, before all else."""
        if nap := _decode_arrivals(arrivals).nap:
            self._sleepers.add(device_id, nap)
            self._watcher.count_nap(nap, 1)
            if not self._live:
                self._sleepers.rouse(device_id)  # In a replay, its deadlines stop at the end.

    def woken(self, watermark: int) -> set[str]:
        """Ask after each watermark and each edit, and call `on_timer` for them all before a checkpoint."""
        if self._live and watermark >= NEVER:
            return set()
        self._watermark = watermark
        return self._sleepers.woken(watermark)

    def on_config(self, values: list[bytes], stored: Broadcast) -> None:
        for value in values:
            record = _decode_config(value)
            if isinstance(record, Clock):
                self.config.add(record)
                self._watcher.tick(self.config, record)
                self._prune(stored)
            elif self.config.add(record):
                stored.put(key_of(record), value)
                self._sleepers.hear_of(record)

    def _prune(self, stored: Broadcast) -> None:
        """Config comes between watermarks, so every device has done what was due by the last one."""
        if self._live and self._watermark > self._pruned_at + _PRUNE_EVERY_MS:
            self._pruned_at = self._watermark
            for old in self.config.prune(self._watermark):
                stored.remove(key_of(old))

    def on_fixes(self, delivery: Delivery, timers: Timers) -> Out:
        fixes, arrivals = delivery.fixes, self._arrivals.take(delivery.device_id)
        if not fixes:
            return self._advance(delivery, arrivals, timers, None)
        if fixes[0].received_at <= self._watermark:
            self._watcher.behind_watermark(len(fixes))
        if delivery.complete_until > ALWAYS or arrivals.count + len(fixes) > HOT_HELD:
            return self._advance(delivery, arrivals, timers, None)
        wake_at = receive(arrivals, fixes, self.config)
        if wake_at != arrivals.wake_at:
            arrivals.wake_at = move_timer(timers, arrivals.wake_at, wake_at)
        self._arrivals.put(delivery.device_id, arrivals)
        return []

    def wake_at(self, device_id: str) -> int:
        return self._arrivals.take(device_id).wake_at

    def on_timer(self, device_id: str, fired: int, timers: Timers) -> Out:
        return self._advance(Delivery(device_id, []), self._arrivals.take(device_id), timers, fired)

    def _advance(self, delivery: Delivery, arrivals: Arrivals, timers: Timers, fired: int | None) -> Out:
        device_id, watermark = delivery.device_id, timers.current_watermark()
        if self._live and watermark >= NEVER:
            # A drain is not the end of time, but it has used up the timer.
            self._arrivals.put(device_id, Arrivals(log=arrivals.log, count=arrivals.count, nap=arrivals.nap))
            return []
        self._watermark = watermark
        # A file's config has no times of receipt, so only the first watermark says that all of it is in.
        horizon = max(watermark, delivery.complete_until) if watermark > ALWAYS else watermark
        fixes = from_log(arrivals.log, arrivals.count) + delivery.fixes
        slot = self._slot.take(device_id)
        self._watcher.check_out(slot)
        if arrivals.nap:
            self._sleepers.remove(device_id, arrivals.nap)
            self._watcher.count_nap(arrivals.nap, -1)
        for careful in (False, True):
            tally = Tally()
            try:
                if slot.device.heard.predates_tenures:
                    self._own.upgrade(device_id, slot.device)
                if delivery.own:
                    self._own.add(slot.device, delivery.own)
                config = self._own.in_force(slot.device)
                scheduler = Scheduler(
                    device_id, slot.device, self._pages, config, tally, self._ends_at, careful
                )
                if delivery.own:
                    scheduler.expect(delivery.own)
                outputs = scheduler.advance(horizon, fixes)
                if scheduler.device.tidy_own_at <= (now := min(horizon, self._ends_at)):
                    self._own.tidy(device_id, scheduler.device, now)
                wake_at, lull = (None, None) if scheduler.is_empty else scheduler.next_wake()
                break
            except Exception as error:
                if careful or not is_logic_fault(error):
                    raise
                # Again from what is stored, a step at a time, to set aside just the one that fails.
                self._pages.discard()
                slot = self._slot.take(device_id)
        self._pages.save()
        slot.device = scheduler.device
        self._watcher.did(outputs, tally, slot)
        if wake_at is None:
            keep_timer(timers, arrivals.wake_at, fired, None)
            self._slot.clear()
            self._arrivals.clear()
            return outputs
        self._watcher.check_in(slot, horizon)
        nap, waiting = None, slot.device.waiting
        if self._live:
            wake_at, polls_at = min(wake_at, slot.device.tidy_own_at), horizon + POLL_MS
            if wake_at > polls_at and not (waiting.held or waiting.spilled):
                nap = nap_of(device_id, slot.device, wake_at, horizon)
                self._watcher.falls_asleep(slot, nap)
                self._watcher.count_nap(nap, 1)
                self._sleepers.add(device_id, nap)
            elif horizon > ALWAYS:
                wake_at = min(wake_at, polls_at)
        elif watermark <= ALWAYS:
            wake_at = ALWAYS + 1  # Edits may still be on their way, and a file run does not poll.
        wake_at = keep_timer(timers, arrivals.wake_at, fired, None if nap else wake_at)
        is_about = not nap or horizon - slot.device.heard.heard_at < POLL_MS
        self._slot.put(device_id, slot, needed_soon=self._live and is_about)
        self._arrivals.put(device_id, Arrivals(wake_at, lull, nap=nap), needed_soon=is_about)
        return outputs
