"""Whom one person is linked to. There may be any number, so they are kept in pages, and a link touches only its own.

The same map counts the links of each entry distance, under keys that sort by distance and before every friend.
"""

from struct import Struct

from state_schemas.people import PageIndex
from udfs.storage.paged_map import PagedMap
from udfs.storage.pages import Pages

_DISTANCE, _FRIEND = "distance ", "friend "
_METRES = Struct(">d")
"""Positive numbers sort as these bytes do."""


class Friends:
    def __init__(self, index: PageIndex, pages: Pages) -> None:
        self._map = PagedMap(index, pages)

    def __bool__(self) -> bool:
        return self._map.first() is not None

    def ids(self) -> list[str]:
        return [key.removeprefix(_FRIEND) for key in self._map.all_keys() if key.startswith(_FRIEND)]

    def least_near_m(self) -> float:
        """0 with no links."""
        first = self._map.first()
        return _METRES.unpack(bytes.fromhex(first.removeprefix(_DISTANCE)))[0] if first else 0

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

    def save(self) -> None:
        self._map.save()

    def _count(self, distance: bytes, change: int) -> None:
        key = _DISTANCE + distance.hex()
        if count := int(self._map.get(key) or 0) + change:
            self._map.put(key, b"%d" % count)
        else:
            self._map.remove(key)
