"""Flink state that holds plain bytes, and the one timer that goes with it."""

from typing import Any, Generic, TypeVar

from pyflink.common import Types
from pyflink.datastream import RuntimeContext
from pyflink.datastream.state import MapStateDescriptor, ValueStateDescriptor

from state_schemas.codec import Decoder, encode
from state_schemas.times import NEVER

T = TypeVar("T")


def _bytes() -> Any:
    # Byte-array state crashes on an empty read in thread mode. Only `bytes` is ever pickled here.
    return Types.PICKLED_BYTE_ARRAY()


def value_state(context: RuntimeContext, name: str) -> Any:
    """Java's own state, which takes bytes as they are. PyFlink's wrapper would pickle them on every fix."""
    return context.get_state(ValueStateDescriptor(name, _bytes()))._state


def config_descriptor() -> MapStateDescriptor:
    return MapStateDescriptor("config", Types.STRING(), _bytes())


def keep_timer(timers: Any, set_for: int, fired: int | None, wake_at: int | None) -> int:
    """Keeps a key's one timer at or before `wake_at`, or with None removes it. Returns when it is now set for.

    A timer that is too early is left to fire, which costs less than moving it for every record.
    """
    if fired == set_for:
        set_for = NEVER
    if wake_at is not None and wake_at >= set_for:
        return set_for
    return move_timer(timers, set_for, wake_at)


def move_timer(timers: Any, set_for: int, wake_at: int | None) -> int:
    if set_for != NEVER:
        timers.delete_event_time_timer(set_for)
    if wake_at is None:
        return NEVER
    timers.register_event_time_timer(wake_at)
    return wake_at


class KeyedPages:
    """The current key's `Pages`. Changes wait for `save`, since one call may rewrite an index many times."""

    def __init__(self, context: RuntimeContext, name: str) -> None:
        self._map = context.get_map_state(MapStateDescriptor(name, Types.LONG(), _bytes()))
        self._unsaved: dict[int, bytes | None] = {}

    def __getitem__(self, number: int) -> bytes:
        page: bytes = self._unsaved.get(number) or self._map.get(number)
        return page

    def __setitem__(self, number: int, page: bytes) -> None:
        self._unsaved[number] = page

    def __delitem__(self, number: int) -> None:
        self._unsaved[number] = None

    def save(self) -> None:
        """Call this before the key changes."""
        for number, page in self._unsaved.items():
            if page is None:
                self._map.remove(number)
            else:
                self._map.put(number, page)
        self._unsaved.clear()


class RecentState(Generic[T]):
    """A value state whose latest values are also kept here, decoded: a read of RocksDB costs a sixth of a fix."""

    def __init__(self, context: RuntimeContext, name: str, kind: type[T], most: int) -> None:
        self._most = most
        self._state, self._kind, self._decode = value_state(context, name), kind, Decoder[T](kind)
        self._recent: dict[str, T] = {}

    def take(self, key: str) -> T:
        """`key` must be the current one. Follow this with `put` or `clear`."""
        if value := self._recent.pop(key, None):
            return value
        stored = self._state.value()
        return self._decode(stored) if stored else self._kind()

    def put(self, key: str, value: T, needed_soon: bool = True) -> None:
        self._state.update(encode(value))
        if needed_soon:
            if len(self._recent) >= self._most:
                self._recent.clear()
            self._recent[key] = value

    def clear(self) -> None:
        self._state.clear()
