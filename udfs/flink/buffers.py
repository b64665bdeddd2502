"""TRACK's state, timers and output as Python sees them: writes gather in one list of orders for `steadfence.Track`."""

import pickle
from typing import Any

from msgspec import msgpack

from udfs.flink.state import accessed

ARRIVALS, DEVICE, PAGE, SET, UNSET, CONFIG, LINE, STAGE = range(8)
Order = tuple[int, str, int, bytes | None]

_decode_pages = msgpack.Decoder(list[tuple[int, bytes]]).decode


class Orders:
    """It also stands for the timers, the pages and the broadcast state. Those two hold pickles, as PyFlink's did."""

    def __init__(self, java: Any) -> None:
        self.java, self.key, self.watermark = java, "", -(2**63)
        """`key` is the current one."""
        self.reaches = self.watermark
        """The watermark at the end of this batch."""
        self.given: list[Order] = []
        self.due: dict[tuple[str, int], None] = {}
        """The timers that fire in this batch. Flink no longer has them."""
        self.cells = BufferedCell(self, ARRIVALS), BufferedCell(self, DEVICE)
        self._pages: dict[str, dict[int, bytes | None]] = {}

    def take(self, most_unwritten: int) -> list[Order]:
        """Java must have carried them out before anything else is read."""
        for cell in self.cells:
            cell.write(most_unwritten)
        orders, self.given = self.given, []
        for key, pages in self._pages.items():
            orders += [(PAGE, key, number, page and pickle.dumps(page)) for number, page in pages.items()]
        self._pages.clear()
        return orders

    def unwritten(self) -> int:
        return max(len(cell.unwritten) for cell in self.cells)

    # Timers

    def current_watermark(self) -> int:
        return self.watermark

    def register_event_time_timer(self, at: int) -> None:
        if at <= self.reaches:
            self.due[self.key, at] = None
        else:
            self.given.append((SET, self.key, at, None))

    def delete_event_time_timer(self, at: int) -> None:
        if (self.key, at) in self.due:
            del self.due[self.key, at]
        else:
            self.given.append((UNSET, self.key, at, None))

    # Pages

    def __getitem__(self, number: int) -> bytes:
        unwritten = self._pages.get(self.key)
        if unwritten and number in unwritten:
            page = unwritten[number]
        else:
            page = (stored := accessed(self.java.page, self.key.encode(), number)) and pickle.loads(stored)
        if page is None:
            raise KeyError(number)
        return page

    def __setitem__(self, number: int, page: bytes) -> None:
        self._pages.setdefault(self.key, {})[number] = page

    def __delitem__(self, number: int) -> None:
        self._pages.setdefault(self.key, {})[number] = None

    def whole(self) -> dict[int, bytes]:
        stored = _decode_pages(accessed(self.java.pagesOf, self.key.encode()))
        pages = {number: pickle.loads(page) for number, page in stored} | self._pages.get(self.key, {})
        return {number: page for number, page in pages.items() if page is not None}

    # Broadcast state

    def put(self, key: str, stored: bytes) -> None:
        self.given.append((CONFIG, key, 0, pickle.dumps(stored)))

    def remove(self, key: str) -> None:
        self.given.append((CONFIG, key, 0, None))


class BufferedCell:
    """While its value waits here, a device's next write replaces it."""

    def __init__(self, orders: Orders, kind: int) -> None:
        self._orders, self._kind = orders, kind
        self.unwritten: dict[str, bytes | None] = {}

    def value(self) -> bytes | None:
        if (key := self._orders.key) in self.unwritten:
            return self.unwritten[key]
        stored: bytes | None = accessed(self._orders.java.cell, key.encode(), self._kind)
        return stored

    def update(self, stored: bytes) -> None:
        self.unwritten[self._orders.key] = stored

    def clear(self) -> None:
        self.unwritten[self._orders.key] = None

    def write(self, most_left: int) -> None:
        """The newest go first: devices report in turn, so if the oldest did, none would be found here again."""
        unwritten, orders, kind = self.unwritten, self._orders.given, self._kind
        for _ in range(len(unwritten) - most_left):
            key, stored = unwritten.popitem()
            orders.append((kind, key, 0, stored))
