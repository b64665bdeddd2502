"""Runs the keys of one operator from memory, and writes them out in the background.

A key that is in use is a *resident*: its state stays decoded, and it is woken from a calendar in memory. Its cells, its
pages and its one Flink timer are written together, so the store always holds a state that the key really had. All are
written before a checkpoint. None of this changes what comes out.
"""

from collections import deque
from heapq import heappop, heappush
from time import monotonic

from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.storage.pages import Draft, StoredPages, is_logic_fault
from udfs.storage.store import Store

MOST_RESIDENTS = 250_000
"""Keys beyond this number are written and dropped after each use. Evicting the oldest instead would not work: devices
report in rotation, so each would be evicted just before it was needed again."""
_IDLE_S = 150
"""A key that has had no record for between one and two such periods leaves memory."""
_KEY_JOURNAL_BYTES, _ALL_JOURNAL_BYTES, _ENTRY_BYTES = 65_536, 64_000_000, 48
_SLOT_BITS = 4
_LOOK_AHEAD_MS = 60_000
"""No calendar entry is further ahead than this, so outdated entries are soon cleared. A later wake-up is planned again.
"""


class Resident:
    """One key. Each operator has a kind of its own."""

    def __init__(self, key: str, store: Store) -> None:
        self.key, self.pages = key, Draft(StoredPages(store, key))
        self.wake_at = NEVER
        self.timer_at = NEVER
        """The time for which Flink's timer is set. After each write, it is no later than `wake_at`."""
        self.slot = NEVER
        """Where it is in the calendar."""
        self.journal: list[bytes | int] = []
        """Each record that it has taken, and each watermark that it has run to, since it was last written."""
        self.journal_bytes = 0
        self.is_empty = self.is_stored = self.is_changed = False
        self.was_used = True

    def load(self, is_first: bool) -> None:
        """Reads its cells. The first time, it also takes `timer_at` and `is_stored` from them."""
        raise NotImplementedError

    def take(self, record: bytes) -> int:
        """Puts a record aside. Returns the watermark by which it must now run."""
        raise NotImplementedError

    def advance(self, watermark: int, careful: bool) -> list[object]:
        """Does what is due, and sets `is_empty`. If `careful`, it sets aside a step that fails, and does not raise."""
        raise NotImplementedError

    def settle(self, outputs: list[object]) -> int:
        """Called after each `advance`, except while the journal is being replayed, so it may have effects outside the
        key. Returns when the key must run next."""
        raise NotImplementedError

    def save(self) -> None:
        """Writes its cells, or clears them if it is empty."""
        raise NotImplementedError


class KeyedOperator:
    """For each batch, call `take_shared`, `take` and `fire`, then `pass_time`, `run` until it is done, and `write`."""

    def __init__(self, store: Store, ends_at: int) -> None:
        """`ends_at` is where a file's input ends, and NEVER for a live job."""
        self.store, self.ends_at, self.watermark = store, ends_at, BEGINNING_OF_TIME
        self.outputs: list[tuple[str, list[object]]] = []
        """By key. Whoever calls `run` empties it."""
        self.changes = 0
        """How many times a key has gone from saved to changed."""
        self.is_repeating = False
        """True while a key's journal is being replayed after a failure."""
        self._residents: dict[str, Resident] = {}
        # The calendar and `_changed` hold keys, so that a resident's memory is freed when it is dropped.
        self._calendar: dict[int, list[str]] = {}
        self._slots: list[int] = []
        """A heap of the calendar's keys."""
        self._due: list[Resident] = []
        self._waiting: dict[str, bool] = {}
        """The keys that are due and for which there is no room, each with whether its timer has fired. They are read,
        run and dropped one at a time, because an edit may wake millions at once."""
        self._changed: deque[str] = deque()
        self._overflow: list[Resident] = []
        self._journal_bytes, self._swept_at = 0, monotonic()

    def resident_for(self, key: str) -> Resident:
        raise NotImplementedError

    def take_shared(self, value: bytes) -> None:
        """A broadcast record."""

    def restore(self, key: str, first_cell: bytes) -> None:
        """For an operator that asks to see every stored key as it starts."""

    def woken(self) -> set[str]:
        """The keys that must run now, though no timer says so."""
        return set()

    def take(self, key: str, record: bytes) -> None:
        resident = self._resident(key)
        resident.was_used, resident.is_empty = True, False
        self._note(resident, record, len(record))
        due = resident.take(record)
        if due < resident.wake_at:
            self._plan(resident, due)

    def fire(self, key: str) -> None:
        """Records that Flink's timer has fired.

        If the key needs a later one, it is set when the key is next written.
        """
        if self._has_room_for(key):
            self._note_fired(self._resident(key))
        else:
            self._waiting[key] = True

    def wake(self, key: str) -> None:
        if self._has_room_for(key):
            self._plan(self._resident(key), BEGINNING_OF_TIME)
        else:
            self._waiting.setdefault(key, False)

    def pass_time(self, watermark: int) -> None:
        self.watermark = watermark
        if self._is_draining():
            return
        for key in self.woken():
            self.wake(key)
        later: list[Resident] = []
        while self._slots and self._slots[0] <= watermark >> _SLOT_BITS:
            slot: int = heappop(self._slots)
            for key in self._calendar.pop(slot):
                resident = self._residents.get(key)
                if resident is not None and resident.slot == slot:
                    resident.slot = NEVER
                    (self._due if resident.wake_at <= watermark else later).append(resident)
        for resident in later:
            self._plan(resident, resident.wake_at)
        self._due.reverse()

    def run(self, most: int) -> bool:
        """Runs the keys that are due, until it has made about that many steps and outputs. True once all have run."""
        while self._due and most > 0:
            most -= self._run(self._due.pop())
        while self._waiting and most > 0:
            key, has_fired = self._waiting.popitem()
            resident = self._load(key, has_fired)
            most -= 1 if self._is_draining() else self._run(resident)
            self._drop(resident)
        return not (self._due or self._waiting)

    def write(self, most: int) -> bool:
        """Writes up to `most` changed keys, oldest change first, or more if memory is short. Returns True if none is
        left."""
        while self._changed:
            oldest = self._residents.get(self._changed[0])
            if oldest is not None and oldest.is_changed:
                if most <= 0 and self._journal_bytes <= _ALL_JOURNAL_BYTES:
                    break
                self._write(oldest)
                most -= 1
            self._changed.popleft()
        for resident in self._overflow:
            self._drop(resident)
        self._overflow.clear()
        if monotonic() > self._swept_at + _IDLE_S:
            self.sweep()
        return not self._changed

    def sweep(self) -> None:
        """Drops from memory the keys that have had no record since the last time."""
        self._swept_at = monotonic()
        for resident in list(self._residents.values()):
            if not (resident.was_used or resident.is_changed):
                self._drop(resident)
            resident.was_used = False

    def next_due(self) -> int:
        """The earliest watermark at which there may be work, unless a record arrives or a timer fires first."""
        return BEGINNING_OF_TIME if self._changed else self._slots[0] << _SLOT_BITS if self._slots else NEVER

    def _is_draining(self) -> bool:
        """`stop --drain` sends the largest watermark, which would make every deadline due at once. A live job may be
        restored and carry on, so it must do no work then."""
        return self.ends_at == NEVER <= self.watermark

    def _has_room_for(self, key: str) -> bool:
        return len(self._residents) < MOST_RESIDENTS or key in self._residents

    def _resident(self, key: str) -> Resident:
        resident = self._residents.get(key)
        if resident is None:
            resident = self._load(key, self._waiting.pop(key, None))
            if len(self._residents) > MOST_RESIDENTS:
                self._overflow.append(resident)
        return resident

    def _load(self, key: str, has_fired: bool | None) -> Resident:
        """`has_fired` is the key's value in `_waiting`, or None if it was not there."""
        resident = self._residents[key] = self.resident_for(key)
        resident.load(True)
        resident.is_empty = not resident.is_stored
        self._plan(resident, BEGINNING_OF_TIME if has_fired is False else resident.timer_at)
        if has_fired:
            self._note_fired(resident)
        return resident

    def _note_fired(self, resident: Resident) -> None:
        resident.timer_at = NEVER
        self._mark_changed(resident)

    def _run(self, resident: Resident) -> int:
        """Returns about how many steps and outputs it made."""
        self._note(resident, self.watermark, 0)
        try:
            outputs = resident.advance(self.watermark, False)
        except Exception as error:
            if not is_logic_fault(error):
                raise
            outputs = self._again_with_care(resident)
        self._plan(resident, resident.settle(outputs))
        if outputs:
            self.outputs.append((resident.key, outputs))
        steps = 1 + len(outputs) + resident.journal_bytes // 4096
        if resident.journal_bytes > _KEY_JOURNAL_BYTES:
            self._write(resident)
        return steps

    def _plan(self, resident: Resident, wake_at: int) -> None:
        resident.wake_at = wake_at
        slot = min(wake_at, self.watermark + _LOOK_AHEAD_MS) >> _SLOT_BITS
        if wake_at < NEVER and slot < resident.slot:
            resident.slot = slot
            planned = self._calendar.get(slot)
            if planned is None:
                self._calendar[slot] = [resident.key]
                heappush(self._slots, slot)
            else:
                planned.append(resident.key)

    def _note(self, resident: Resident, entry: bytes | int, size: int) -> None:
        resident.journal.append(entry)
        resident.journal_bytes += size + _ENTRY_BYTES
        self._journal_bytes += size + _ENTRY_BYTES
        self._mark_changed(resident)

    def _mark_changed(self, resident: Resident) -> None:
        if not resident.is_changed:
            resident.is_changed = True
            self.changes += 1
            self._changed.append(resident.key)

    def _again_with_care(self, resident: Resident) -> list[object]:
        """Recovers from a failed step: reloads the key and replays its journal in careful mode. Returns the last run's
        outputs."""
        resident.pages.discard()
        resident.load(False)
        outputs: list[object] = []
        self.is_repeating = True
        for entry in resident.journal:
            if isinstance(entry, bytes):
                resident.take(entry)
            else:
                outputs = resident.advance(entry, True)
        self.is_repeating = False
        # Inflate the journal's size so that `run` writes the key at once, and this replay is not repeated.
        resident.journal_bytes += _KEY_JOURNAL_BYTES
        self._journal_bytes += _KEY_JOURNAL_BYTES
        return outputs

    def _write(self, resident: Resident) -> None:
        # A timer that is too early is left to fire, which costs less than moving it.
        if resident.wake_at < resident.timer_at or resident.is_empty:
            if resident.timer_at < NEVER:
                self.store.unset_timer(resident.key, resident.timer_at)
            if resident.wake_at < NEVER:
                self.store.set_timer(resident.key, resident.wake_at)
            resident.timer_at = resident.wake_at
        if resident.is_stored or not resident.is_empty:
            resident.save()
        resident.pages.save()
        resident.journal.clear()
        self._journal_bytes -= resident.journal_bytes
        resident.journal_bytes, resident.is_changed, resident.is_stored = 0, False, not resident.is_empty
        if resident.is_empty:
            self._drop(resident)

    def _drop(self, resident: Resident) -> None:
        if resident.is_changed:
            self._write(resident)
        if self._residents.get(resident.key) is resident:
            del self._residents[resident.key]
        resident.slot = NEVER
