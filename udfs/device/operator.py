"""TRACK without Flink: when each device's scheduler runs, what is stored of it, and the config that all share.

Flink's adapter and the tests drive this same class. It decides when work is done, never what comes out.
"""

from state_schemas.codec import Decoder, encode
from state_schemas.config import Clock, Config
from state_schemas.device import Arrivals, Nap, Slot
from state_schemas.fixes import Delivery, Fix, as_log, from_log
from state_schemas.own import ForDevice
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.config.in_force import InForce, in_force, key_of
from udfs.device.context import Tally
from udfs.device.frames import unwrap
from udfs.device.notices import POLL_MS
from udfs.device.own import OwnConfig
from udfs.device.scheduler import HOT_HELD, Scheduler
from udfs.device.sleepers import Sleepers, nap_of
from udfs.device.watcher import Watcher
from udfs.storage.keyed import KeyedOperator, Resident
from udfs.storage.store import Store

ARRIVALS, DEVICE = 0, 1
"""The numbers of a device's two cells."""
_PRUNE_EVERY_MS = 3_600_000

_decode_config = Decoder[Config](Config)
_decode_arrivals = Decoder[Arrivals](Arrivals)
_decode_slot = Decoder[Slot](Slot)


class Tracker(KeyedOperator):
    def __init__(
        self, store: Store, shared: list[bytes], watcher: Watcher, ends_at: int, topic: str = ""
    ) -> None:
        """`shared` is the stored config. `ends_at` is where a file's input ends, and NEVER for a live job."""
        super().__init__(store, ends_at)
        self.config, self.watcher, self.topic = (
            in_force([_decode_config(one) for one in shared]),
            watcher,
            topic,
        )
        self.scheduler, self.sleepers = Scheduler(self.config, ends_at), Sleepers()
        self.tally, self._pruned_at = Tally(), BEGINNING_OF_TIME

    def resident_for(self, key: str) -> Resident:
        return _Tracked(key, self)

    def restore(self, key: str, first_cell: bytes) -> None:
        if nap := _decode_arrivals(first_cell).nap:
            self.sleepers.add(key, nap)
            self.watcher.count_nap(nap, 1)
            if self.ends_at < NEVER:
                # A replay fires no deadline after `ends_at`, so wake the device to work out its deadline again.
                self.sleepers.rouse(key)

    def woken(self) -> set[str]:
        return self.sleepers.woken(self.watermark)

    def next_due(self) -> int:
        return min(super().next_due(), self.sleepers.next_due())

    def take_shared(self, value: bytes) -> None:
        record = _decode_config(value)
        if isinstance(record, Clock):
            self.config.add(record)
            self.watcher.tick(self.config, record, self.tally)
            self._prune()
        elif self.config.add(record):
            self.store.set_shared(key_of(record), value)
            self.sleepers.hear_of(record)

    def _prune(self) -> None:
        """Drops old config. This is safe because config arrives between watermarks, when all work due has been done."""
        if self.ends_at == NEVER and self._pruned_at + _PRUNE_EVERY_MS < self.watermark < NEVER:
            self._pruned_at = self.watermark
            for old in self.config.prune(self.watermark):
                self.store.set_shared(key_of(old), None)


class _Tracked(Resident):
    """One device. New fixes are stored in a small cell of their own, so that they do not rewrite all its state."""

    def __init__(self, key: str, tracker: Tracker) -> None:
        super().__init__(key, tracker.store)
        self._tracker = tracker
        self._nap: Nap | None = None
        self._slot = Slot()
        self._config: InForce | None = None
        self._unseen: list[Fix] = []
        self._news: list[Delivery] | None = None
        """Deliveries that carry the device's own config or a `complete_until`."""
        self._rejected: list[object] | None = None
        self._has_run = False
        """Whether the scheduler has run since the device was last saved."""
        self._due = NEVER

    def load(self, is_first: bool) -> None:
        store, counted = self._tracker.store, self._slot.counted
        stored_arrivals, stored_slot = store.cell(self.key, ARRIVALS), store.cell(self.key, DEVICE)
        arrivals = _decode_arrivals(stored_arrivals) if stored_arrivals else Arrivals()
        self._slot, self._config = _decode_slot(stored_slot) if stored_slot else Slot(), None
        self._unseen, self._news, self._rejected = from_log(arrivals.log, arrivals.count), None, None
        if is_first:
            self.timer_at, self._nap, self.is_stored = (
                arrivals.wake_at,
                arrivals.nap,
                stored_arrivals is not None,
            )
        else:
            self._slot.counted = counted

    def take(self, record: bytes) -> int:
        tracker, due = self._tracker, NEVER
        for one in unwrap(record, tracker.topic):
            if not isinstance(one, Delivery):
                self._rejected, due = [*(self._rejected or []), one], BEGINNING_OF_TIME
            elif one.complete_until > BEGINNING_OF_TIME or not one.fixes:
                self._unseen.extend(one.fixes)
                self._news, due = [*(self._news or []), one], BEGINNING_OF_TIME
            else:
                self._unseen.extend(one.fixes)
                received_at = one.fixes[0].received_at
                if received_at <= tracker.watermark and not tracker.is_repeating:
                    tracker.watcher.behind_watermark(len(one.fixes))
                # `reorder_s` is not known until the config for that time has arrived, so wake at the time of receipt.
                is_known = received_at <= tracker.config.complete_until
                hold_ms = (
                    round(tracker.config.catalog.settings_at(received_at).reorder_s * 1000) if is_known else 0
                )
                due = min(due, BEGINNING_OF_TIME if len(self._unseen) > HOT_HELD else received_at + hold_ms)
        return due

    def advance(self, watermark: int, careful: bool) -> list[object]:
        tracker, scheduler, device, horizon = (
            self._tracker,
            self._tracker.scheduler,
            self._slot.device,
            watermark,
        )
        own: list[ForDevice] | None = None
        if device.heard.predates_tenures:
            OwnConfig(tracker.config, self.pages).upgrade(self.key, device)
        if self._news is not None:
            own = [record for delivery in self._news for record in delivery.own]
            # A file's config has no times of receipt, so only the first watermark says that all of it is in.
            if watermark > BEGINNING_OF_TIME:
                horizon = max([watermark, *[delivery.complete_until for delivery in self._news]])
            if own:
                OwnConfig(tracker.config, self.pages).add(device, own)
                self._config = None
        if self._config is None:
            self._config = OwnConfig(tracker.config, self.pages).in_force(device)
        scheduler.turn_to(self.key, device, self.pages, self._config, careful)
        if own:
            scheduler.expect(own)
        outputs = scheduler.advance(horizon, self._unseen)
        device = self._slot.device = scheduler.context.device
        if device.tidy_own_at <= min(horizon, tracker.ends_at):
            OwnConfig(tracker.config, self.pages).tidy(self.key, device, min(horizon, tracker.ends_at))
            self._config = None
        self.is_empty = scheduler.is_empty
        self._due = NEVER if self.is_empty else scheduler.next_wake(tracker.config.complete_until)
        if self._rejected is not None:
            outputs = self._rejected + outputs
        self._unseen.clear()
        self._news, self._rejected, self._has_run = None, None, True
        return outputs

    def settle(self, outputs: list[object]) -> int:
        tracker, slot, wake_at, now = self._tracker, self._slot, self._due, self._tracker.watermark
        if self._nap:
            tracker.sleepers.remove(self.key, self._nap)
            tracker.watcher.count_nap(self._nap, -1)
            self._nap = None
        tracker.tally.add(tracker.scheduler.context.tally)
        tracker.watcher.did(outputs, slot, now, self.is_empty)
        if self.is_empty:
            return NEVER
        if now <= BEGINNING_OF_TIME:
            return BEGINNING_OF_TIME + 1  # Edits may still be on their way.
        if tracker.ends_at < NEVER:
            return wake_at  # A file run knows its edits, and does not poll.
        wake_at = min(wake_at, slot.device.tidy_own_at)
        if wake_at <= now + POLL_MS or slot.device.waiting.held or slot.device.waiting.spilled:
            return min(wake_at, now + POLL_MS)
        nap = self._nap = nap_of(self.key, slot.device, wake_at, now)
        tracker.watcher.falls_asleep(slot, nap)
        tracker.sleepers.add(self.key, nap)
        return NEVER

    def save(self) -> None:
        store = self._tracker.store
        if self.is_empty:
            store.set_cell(self.key, ARRIVALS, None)
            store.set_cell(self.key, DEVICE, None)
            return
        arrivals = Arrivals(self.timer_at, as_log(self._unseen), len(self._unseen), self._nap)
        store.set_cell(self.key, ARRIVALS, encode(arrivals))
        if self._has_run:
            store.set_cell(self.key, DEVICE, encode(self._slot))
            self._has_run = False
