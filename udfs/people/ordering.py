"""Runs one key of a stage: items and deadlines in order of their time, once the watermark has passed it."""

from bisect import insort
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from mypy_extensions import mypyc_attr

from state_schemas.codec import Decoder, encode
from state_schemas.config import Forget, Link
from state_schemas.people import Consent, Inbox, Item, Notice, Position, Sighting
from state_schemas.sites import Approach, Count, Progress
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.device.addressed import StageName
from udfs.people.set_aside import set_aside
from udfs.storage.keyed import KeyedOperator, Resident
from udfs.storage.pages import Draft, Pages, is_logic_fault
from udfs.storage.store import Store

_HOT_ITEMS = 64
_PAGE_ITEMS = 2 * _HOT_ITEMS

_decode_inbox = Decoder[Inbox](Inbox)
_decode_items = Decoder[list[Item]](list[Item])


class Wanted(NamedTuple):
    """Tells the metrics that an event qualified for an alert, and whether the alert was sent at once."""

    sent: bool
    in_past_hour: int


@mypyc_attr(allow_interpreted_subclasses=True)
class Logic:
    """One key's rules in a stage."""

    def take(self, item: Any, now: int) -> Iterable[object]:
        """Gives `Addressed`, `Proximity`, `Alert` and `Wanted`."""
        raise NotImplementedError

    def deadline(self) -> int:
        raise NotImplementedError

    def expire(self, now: int) -> Iterable[object]:
        raise NotImplementedError

    def is_empty(self) -> bool:
        raise NotImplementedError

    def save(self) -> object:
        """Writes whatever it keeps in pages, and gives the rest of its state."""
        raise NotImplementedError


Rules = Callable[[str, bytes, Pages], Logic]
"""Builds a key's logic from the key, its encoded state and its pages. Empty state means a new key."""


def time_of(item: Item) -> int:
    return (
        item.at
        if isinstance(item, (Sighting, Position, Notice, Consent, Count, Progress, Approach))
        else item.starts_at
    )


def _order(item: Item) -> tuple[Any, ...]:
    """Sorts by time. Ties are broken by the items' contents, so the order does not depend on how they arrived."""
    if isinstance(item, Sighting):
        return item.at, 3, item.person_id, item.order
    if isinstance(item, Position):
        return item.at, 2, item.ts, item.device_id
    if isinstance(item, Notice):
        return item.at, 5, item.order
    if isinstance(item, Consent):
        return item.at, 4, item.is_given, item.person_id, item.to
    if isinstance(item, (Count, Progress, Approach)):
        return item.at, 6, item.order
    if isinstance(item, Forget):
        return item.starts_at, 1
    return item.starts_at, 0, item.order, isinstance(item, Link) and item.removed


class Ordered(Resident):
    """One key of a stage. A step is one item or one deadline."""

    def __init__(self, key: str, stage: "Stage") -> None:
        super().__init__(key, stage.store)
        self._stage, self._inbox = stage, Inbox()
        self._waiting: list[Item] = []
        self._logic: Logic | None = None
        """The decoded logic, if any. While it is set, `_inbox.state` may be out of date."""
        self._now, self._due, self._is_stalled = BEGINNING_OF_TIME, NEVER, False

    def load(self, is_first: bool) -> None:
        stored = self._stage.store.cell(self.key, 0)
        inbox = self._inbox = _decode_inbox(stored) if stored else Inbox()
        self._waiting, self._now, self._is_stalled, self._logic = (
            inbox.waiting,
            inbox.now,
            inbox.stalled,
            None,
        )
        if is_first:
            self.timer_at, self.is_stored = inbox.wake_at, stored is not None
        try:
            self._due = (
                self._stage.rules(self.key, inbox.state, Draft(self.pages)).deadline()
                if inbox.state
                else NEVER
            )
        except Exception as error:
            if not is_logic_fault(error):
                raise
            # The state may be from another release. Make it due now, so that a step meets the fault and reports it.
            self._due = inbox.now

    def take(self, record: bytes) -> int:
        """A record with no items only wakes the key."""
        items = _decode_items(record)
        due = NEVER if items else BEGINNING_OF_TIME
        for item in items:
            due = min(due, time_of(item))
        self._waiting.extend(items)
        return due

    def advance(self, watermark: int, careful: bool) -> list[object]:
        waiting, spilled, taken = self._waiting, self._inbox.spilled, 0
        while spilled and spilled[0][0] <= watermark:
            _, page = spilled.pop(0)
            waiting.extend(_decode_items(self.pages[page]))
            del self.pages[page]
        if len(waiting) > 1:
            waiting.sort(key=_order)
        out: list[object] = []
        while True:
            at, due = time_of(waiting[taken]) if taken < len(waiting) else NEVER, self._deadline()
            if min(at, due) > min(watermark, NEVER - 1):
                break
            self._now, item = max(self._now, min(at, due)), waiting[taken] if at <= due else None
            if careful:
                out.extend(self._step_with_care(item))
            else:
                self._step(item, out)
            taken += at <= due
        self._waiting = waiting[taken:]
        self._spill()
        self.is_empty = not (self._logic is not None or self._inbox.state or self._waiting or spilled)
        return out

    def settle(self, outputs: list[object]) -> int:
        wake_at, spilled = self._deadline(), self._inbox.spilled
        if self._waiting:
            wake_at = min(wake_at, time_of(self._waiting[0]))
        return min(wake_at, spilled[0][0]) if spilled else wake_at

    def save(self) -> None:
        inbox = self._inbox
        if len(self._waiting) > _HOT_ITEMS:
            self._waiting.sort(key=_order)
            self._spill()
        if self._logic is not None:
            inbox.state = encode(self._logic.save())
        inbox.wake_at, inbox.now, inbox.stalled = self.timer_at, self._now, self._is_stalled
        inbox.waiting = self._waiting
        self._stage.store.set_cell(self.key, 0, None if self.is_empty else encode(inbox))

    def _step(self, item: Item | None, out: list[object]) -> None:
        """Gives the logic an item, or runs its deadline if `item` is None."""
        if self._logic is None:
            self._logic = self._stage.rules(self.key, self._inbox.state, self.pages)
        logic = self._logic
        out.extend(logic.expire(self._now) if item is None else logic.take(item, self._now))
        self._is_stalled = False
        if logic.is_empty():
            logic.save()
            self._logic, self._inbox.state, self._due = None, b"", NEVER
        else:
            self._due = logic.deadline()

    def _step_with_care(self, item: Item | None) -> list[object]:
        """Runs a step on a fresh copy of the stored state, so that a step which fails changes nothing."""
        rules, draft = self._stage.rules, Draft(self.pages)
        try:
            logic = rules(self.key, self._inbox.state, draft)
            products = list(logic.expire(self._now) if item is None else logic.take(item, self._now))
            kept = logic.save()
            state = b"" if logic.is_empty() else encode(kept)
            due = rules(self.key, state, draft).deadline() if state else NEVER
        except Exception as error:
            if not is_logic_fault(error):
                raise
            self._is_stalled |= item is None
            return [set_aside(error, self._stage.name, self.key, item, self._now)]
        draft.save()
        self._inbox.state, self._is_stalled, self._due = state, False, due
        return products

    def _spill(self) -> None:
        """Moves waiting items to pages. The pages are small, so that little is loaded beyond what the watermark has
        passed."""
        if len(self._waiting) > _HOT_ITEMS:
            inbox = self._inbox
            for start in range(0, len(self._waiting), _PAGE_ITEMS):
                run = self._waiting[start : start + _PAGE_ITEMS]
                self.pages[inbox.next_page] = encode(run)
                insort(inbox.spilled, (time_of(run[0]), inbox.next_page))
                inbox.next_page += 1
            self._waiting = []

    def _deadline(self) -> int:
        """The logic's next deadline. After the end of a file, only deadlines that are already due may fire."""
        due = NEVER if self._is_stalled else self._due
        return due if due <= max(self._stage.ends_at, self._now) else NEVER


class Stage(KeyedOperator):
    """Its records are encoded lists of items."""

    def __init__(self, store: Store, name: StageName, rules: Rules, ends_at: int = NEVER) -> None:
        super().__init__(store, ends_at)
        self.name: StageName = name
        self.rules = rules

    def resident_for(self, key: str) -> Resident:
        return Ordered(key, self)
