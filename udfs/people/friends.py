"""Whom one person is linked to. There may be any number, so they are kept in pages, and a link touches only its own.

The same map counts the links of each entry distance, under keys that sort by distance and before every friend.
"""

from struct import Struct

from state_schemas.people import PageIndex
from udfs.storage.paged_map import PagedMap
from udfs.storage.pages import Pages

_DISTANCE, _FRIEND = "distance ", "friend "
_METRES = Struct(">d")
"""Positive big-endian doubles sort in the same order as their bytes, so they can be used in keys."""


class Friends:
    def __init__(self, index: PageIndex, pages: Pages) -> None:
        self._map, self._index = PagedMap(index, pages), index
        self._ids: list[str] | None = None
        self._least_near_m: float | None = None

    def __bool__(self) -> bool:
        return len(self._index.firsts) > 0

    def ids(self) -> list[str]:
        if self._ids is None:
            self._ids = [key.removeprefix(_FRIEND) for key in self._map.all_keys() if key.startswith(_FRIEND)]
        return self._ids

    def least_near_m(self) -> float:
        """The smallest `near_m` among the person's links, or 0 if there are none."""
        if self._least_near_m is None:
            first = self._map.first()
            self._least_near_m = (
                _METRES.unpack(bytes.fromhex(first.removeprefix(_DISTANCE)))[0] if first else 0.0
            )
        return self._least_near_m

    def put(self, friend_id: str, near_m: float) -> None:
        self.remove(friend_id)
        self._map.put(_FRIEND + friend_id, distance := _METRES.pack(near_m))
        self._count(distance, 1)

    def remove(self, friend_id: str) -> None:
        if distance := self._map.get(_FRIEND + friend_id):
            self._map.remove(_FRIEND + friend_id)
            self._count(distance, -1)

    def clear(self) -> None:
        self._map.clear()
        self._ids = self._least_near_m = None

    def save(self) -> None:
        self._map.save()

    def _count(self, distance: bytes, change: int) -> None:
        self._ids = self._least_near_m = None
        key = _DISTANCE + distance.hex()
        if count := int(self._map.get(key) or 0) + change:
            self._map.put(key, b"%d" % count)
        else:
            self._map.remove(key)
