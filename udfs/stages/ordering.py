"""Runs one key of a stage: items and deadlines in order of their time, once the watermark has passed it."""

from bisect import insort
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple, Protocol

from state_schemas.codec import Decoder, encode
from state_schemas.config import Forget, Link
from state_schemas.outputs import Alert, Proximity
from state_schemas.people import Inbox, Item, Notice, Position, Sighting
from state_schemas.times import NEVER
from udfs.stages.parcels import Parcel
from udfs.tracking.pages import Pages

_HOT_ITEMS = 64
_PAGE_ITEMS = 2 * _HOT_ITEMS

_decode_items = Decoder[list[Item]](list[Item])


class Wanted(NamedTuple):
    """For metrics: an event deserved an alert."""

    sent: bool
    in_past_hour: int


Product = Parcel | Proximity | Alert | Wanted


class Logic(Protocol):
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
        case Forget():
            return item.starts_at, 1
        case Position():
            return item.at, 2, item.ts, item.device_id
        case Sighting():
            return item.at, 3, item.person_id, item.order
        case Notice():
            return item.at, 4, item.order


class Ordered:
    def __init__(self, kind: type[Logic], key: str, inbox: Inbox, pages: Pages, ends_at: int = NEVER) -> None:
        self.inbox, self.pages, self.ends_at = inbox, pages, ends_at
        self._logic = kind(key, kind.decode(inbox.state) if inbox.state else None, pages)

    def advance(self, horizon: int, items: list[Item]) -> list[Product]:
        inbox, logic = self.inbox, self._logic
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
            out += logic.take(waiting[taken], inbox.now) if at <= due else logic.expire(inbox.now)
            taken += at <= due
        logic.save()
        inbox.waiting, inbox.state = waiting[taken:], b"" if logic.is_empty() else encode(logic.state)
        if len(inbox.waiting) > _HOT_ITEMS:
            self._spill()
        return out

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
        due = self._logic.deadline()
        return due if due <= max(self.ends_at, self.inbox.now) else NEVER
