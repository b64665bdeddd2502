"""Runs one key of a stage: items and deadlines in order of their time, once the watermark has passed it."""

from bisect import insort
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple, Protocol

from state_schemas.codec import Decoder, encode
from state_schemas.config import Forget, Link, Pause
from state_schemas.outputs import Alert, Proximity, Rejected
from state_schemas.people import Consent, Inbox, Item, Notice, Position, Sighting
from state_schemas.times import NEVER
from udfs.device.addressed import Addressed, StageName
from udfs.people.set_aside import set_aside
from udfs.storage.pages import Draft, Pages, is_logic_fault

_HOT_ITEMS = 64
_PAGE_ITEMS = 2 * _HOT_ITEMS

_decode_items = Decoder[list[Item]](list[Item])


class Wanted(NamedTuple):
    """For metrics: an event deserved an alert."""

    sent: bool
    in_past_hour: int


Product = Addressed | Proximity | Alert | Rejected | Wanted


class Logic(Protocol):
    stage: ClassVar[StageName]
    decode: ClassVar[Decoder[Any]]
    state: Any

    def __init__(self, key: str, state: Any, pages: Pages) -> None:
        """With no state, it starts afresh."""

    def take(self, item: Any, now: int) -> Iterable[Product]: ...

    def deadline(self) -> int: ...

    def expire(self, now: int) -> Iterable[Product]: ...

    def is_empty(self) -> bool: ...

    def save(self) -> None:
        """Writes whatever it keeps in pages."""


def _order(item: Item) -> tuple[Any, ...]:
    """Its time, and then whatever settles a tie the same way however the items were mixed on the way."""
    match item:
        case Link():
            return item.starts_at, 0, item.order, item.removed
        case Pause():
            return item.starts_at, 0, item.order, False
        case Forget():
            return item.starts_at, 1
        case Position():
            return item.at, 2, item.ts, item.device_id
        case Sighting():
            return item.at, 3, item.person_id, item.order
        case Consent():
            return item.at, 4, item.is_given, item.person_id, item.to
        case Notice():
            return item.at, 5, item.order


class Ordered:
    """Each step, which is one item or one deadline, goes from stored bytes to stored bytes. So one that fails leaves
    no trace, and whether it fails does not depend on which others the watermark let through with it."""

    def __init__(self, kind: type[Logic], key: str, inbox: Inbox, pages: Pages, ends_at: int = NEVER) -> None:
        self.inbox, self.pages, self.ends_at = inbox, pages, ends_at
        self._kind, self._key = kind, key
        try:
            self._due = self._logic(inbox.state, Draft(pages)).deadline() if inbox.state else NEVER
        except Exception as error:
            if not is_logic_fault(error):
                raise
            self._due = inbox.now  # Another release stored it. A step will meet the fault, and report it.

    def advance(self, horizon: int, items: list[Item]) -> list[Product]:
        inbox = self.inbox
        inbox.waiting += items
        while inbox.spilled and inbox.spilled[0][0] <= horizon:
            _, page = inbox.spilled.pop(0)
            inbox.waiting += _decode_items(self.pages[page])
            del self.pages[page]
        waiting, taken = sorted(inbox.waiting, key=_order), 0
        out: list[Product] = []
        while True:
            at, due = _order(waiting[taken])[0] if taken < len(waiting) else NEVER, self._deadline()
            if min(at, due) > min(horizon, NEVER - 1):
                break
            inbox.now = max(inbox.now, min(at, due))
            out += self._step(waiting[taken] if at <= due else None)
            taken += at <= due
        inbox.waiting = waiting[taken:]
        if len(inbox.waiting) > _HOT_ITEMS:
            self._spill()
        return out

    def _logic(self, state: bytes, pages: Pages) -> Logic:
        return self._kind(self._key, self._kind.decode(state) if state else None, pages)

    def _step(self, item: Item | None) -> list[Product]:
        """With no item, it is the deadline's turn."""
        inbox, draft = self.inbox, Draft(self.pages)
        try:
            logic = self._logic(inbox.state, draft)
            products = list(logic.take(item, inbox.now) if item else logic.expire(inbox.now))
            logic.save()
            state = b"" if logic.is_empty() else encode(logic.state)
            # What cannot be read back or sent on must fail here, and not in a later step or another stage.
            due = self._logic(state, draft).deadline() if state else NEVER
            encode(products)
        except Exception as error:
            if not is_logic_fault(error):
                raise
            inbox.stalled |= item is None
            return [set_aside(error, self._kind.stage, self._key, item, inbox.now)]
        draft.save()
        inbox.state, inbox.stalled, self._due = state, False, due
        return products

    def _spill(self) -> None:
        """In short runs, so that the watermark brings back little more than it has passed."""
        inbox = self.inbox
        for start in range(0, len(inbox.waiting), _PAGE_ITEMS):
            run = inbox.waiting[start : start + _PAGE_ITEMS]
            self.pages[inbox.next_page] = encode(run)
            insort(inbox.spilled, (_order(run[0])[0], inbox.next_page))
            inbox.next_page += 1
        inbox.waiting = []

    def wake_at(self) -> int:
        """NEVER if nothing is due."""
        inbox = self.inbox
        firsts = [_order(item)[0] for item in inbox.waiting[:1]] + [at for at, _ in inbox.spilled[:1]]
        return min([self._deadline(), *firsts])

    @property
    def is_empty(self) -> bool:
        return not (self.inbox.state or self.inbox.waiting or self.inbox.spilled)

    def _deadline(self) -> int:
        """Past a file's end, only what its last items leave to do at once."""
        due = NEVER if self.inbox.stalled else self._due
        return due if due <= max(self.ends_at, self.inbox.now) else NEVER
