"""What an operator needs of its runtime: the current key's stored bytes, and its one timer."""

from collections import OrderedDict
from typing import Generic, Protocol, TypeVar

from state_schemas.codec import Decoder, encode
from state_schemas.times import NEVER

T = TypeVar("T")

_TURNOVER = 16


class Cell(Protocol):
    """One value of the current key."""

    def value(self) -> bytes | None: ...

    def update(self, stored: bytes, /) -> None: ...

    def clear(self) -> None: ...


class Broadcast(Protocol):
    """The config records, which all keys share."""

    def put(self, key: str, stored: bytes, /) -> None: ...

    def remove(self, key: str, /) -> None: ...


class Timers(Protocol):
    def current_watermark(self) -> int: ...

    def register_event_time_timer(self, at: int, /) -> None: ...

    def delete_event_time_timer(self, at: int, /) -> None: ...


def keep_timer(timers: Timers, set_for: int, fired: int | None, wake_at: int | None) -> int:
    """Keeps a key's one timer at or before `wake_at`, or with None removes it. Returns when it is now set for.

    A timer that is too early is left to fire, which costs less than moving it for every record.
    """
    if fired == set_for:
        set_for = NEVER
    if wake_at is not None and wake_at >= set_for:
        return set_for
    return move_timer(timers, set_for, wake_at)


def move_timer(timers: Timers, set_for: int, wake_at: int | None) -> int:
    if set_for != NEVER:
        timers.delete_event_time_timer(set_for)
    if wake_at is None:
        return NEVER
    timers.register_event_time_timer(wake_at)
    return wake_at


class Cached(Generic[T]):
    """A cell whose latest values are also kept here, decoded: a read of RocksDB costs a sixth of a fix."""

    def __init__(self, cell: Cell, kind: type[T], most: int) -> None:
        self._cell, self._kind, self._decode, self._most = cell, kind, Decoder[T](kind), most
        self._recent: OrderedDict[str, T] = OrderedDict()
        self._turned_away = 0

    def take(self, key: str) -> T:
        """`key` must be the current one. Follow this with `put` or `clear`; until then it gives what is stored."""
        if value := self._recent.pop(key, None):
            return value
        stored = self._cell.value()
        return self._decode(stored) if stored else self._kind()

    def put(self, key: str, value: T, needed_soon: bool = True) -> None:
        self._cell.update(encode(value))
        if not needed_soon:
            return
        if len(self._recent) >= self._most:
            # Devices report in turn. If each newcomer took the oldest's place, none would be found again.
            self._turned_away += 1
            if self._turned_away % _TURNOVER:
                return
            self._recent.popitem(last=False)
        self._recent[key] = value

    def clear(self) -> None:
        self._cell.clear()
