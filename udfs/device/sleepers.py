"""The devices that have nothing to do for a while. They cost nothing until their time comes, or an edit concerns them.

The index is in memory, and a restore builds it again from each device's `Nap`. It may wake a device for nothing.
"""

from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from math import floor
from zlib import crc32

from state_schemas.config import Box, Edit, Fence, Forget, Retune
from state_schemas.device import Device, Nap
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.geometry.earth import boxes_around
from udfs.history.revision import entries_of

RECENTLY_LOST_MS = 900_000
"""The metrics count a lost device for this long."""
SLOT_MS = 30_000
"""Sleepers are woken together, up to this long before their time."""
_CELLS_A_DEGREE = 128
_ROW = 361 * _CELLS_A_DEGREE
_ID_BUCKETS = 2**16

WakeKey = int | str
"""What an edit can touch: a map cell (0 or more), a fence's key, or a hash bucket of person and device ids (negative).
"""


def nap_of(device_id: str, device: Device, wake_at: int, horizon: int) -> Nap:
    """When the device must wake, and which edits must wake it sooner.

    The nap's `topics` must cover every fence edit that `Judge` reacts to, and every forget that `Lifetime` reacts to.
    """
    track, heard = device.track, device.heard
    boxes = [box for fix in (track.last, track.sharp) if fix for box in boxes_around(fix.lat, fix.lon, 2)]
    wake_keys: list[WakeKey] = [*{cell for box in boxes for cell in _cells(box)}, *track.pairs]
    names = {device_id, *(tenure.person_id for tenure in heard.tenures[-1:])}
    names.update(entry.person_id for entry in entries_of(device.published.visits.values()))
    wake_keys += {_id_bucket(name) for name in names if name and heard.born_at < NEVER}
    counted_until = heard.heard_at + RECENTLY_LOST_MS + SLOT_MS
    is_counted = device.reception.episode and counted_until - SLOT_MS > horizon
    return Nap(min(wake_at, counted_until) if is_counted else wake_at, wake_keys)


class Sleepers:
    def __init__(self) -> None:
        self._by_wake_key: dict[WakeKey, set[str]] = {}
        self._by_slot: dict[int, set[str]] = {}
        self._slots: list[int] = []
        """A heap of the keys of `_by_slot`."""
        self._roused: set[str] = set()

    def add(self, device_id: str, nap: Nap) -> None:
        for wake_key in nap.topics:
            self._by_wake_key.setdefault(wake_key, set()).add(device_id)
        if (slot := nap.until // SLOT_MS) not in self._by_slot:
            self._by_slot[slot] = set()
            heappush(self._slots, slot)
        self._by_slot[slot].add(device_id)

    def remove(self, device_id: str, nap: Nap) -> None:
        for wake_key in nap.topics:
            (sleepers := self._by_wake_key[wake_key]).remove(device_id)
            if not sleepers:
                del self._by_wake_key[wake_key]
        self._by_slot.get(nap.until // SLOT_MS, set()).discard(device_id)
        self._roused.discard(device_id)

    def rouse(self, device_id: str) -> None:
        self._roused.add(device_id)

    def hear_of(self, edit: Edit) -> None:
        wake_keys: Iterable[WakeKey] = ()
        if isinstance(edit, Fence):
            wake_keys = [edit.key, *(cell for box in edit.boxes for cell in self._occupied(box))]
        elif isinstance(edit, Forget):
            wake_keys = [_id_bucket(edit.id)]
        elif isinstance(edit, Retune):
            self._roused.update(*self._by_slot.values())
        for wake_key in wake_keys:
            self._roused.update(self._by_wake_key.get(wake_key, ()))

    def next_due(self) -> int:
        return BEGINNING_OF_TIME if self._roused else self._slots[0] * SLOT_MS if self._slots else NEVER

    def woken(self, watermark: int) -> set[str]:
        """The devices to wake. The caller must `remove` each of them, and may then add it again."""
        woken, self._roused = self._roused, set()
        while self._slots and self._slots[0] * SLOT_MS <= watermark:
            woken |= self._by_slot.pop(heappop(self._slots))
        return woken

    def _occupied(self, box: Box) -> Iterator[WakeKey]:
        west, south, east, north = _bounds(box)
        if (east - west + 1) * (north - south + 1) <= len(self._by_wake_key):
            return _cells(box)
        cells = (wake_key for wake_key in self._by_wake_key if isinstance(wake_key, int))
        return (cell for cell in cells if south <= cell // _ROW <= north and west <= cell % _ROW <= east)


def _bounds(box: Box) -> tuple[int, int, int, int]:
    west, south, east, north = box
    size = _CELLS_A_DEGREE
    return (
        floor((west + 180) * size),
        floor((south + 90) * size),
        floor((east + 180) * size),
        floor((north + 90) * size),
    )


def _cells(box: Box) -> Iterator[int]:
    west, south, east, north = _bounds(box)
    return (row * _ROW + column for row in range(south, north + 1) for column in range(west, east + 1))


def _id_bucket(name: str) -> int:
    return -1 - crc32(name.encode()) % _ID_BUCKETS
