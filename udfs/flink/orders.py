"""An operator's state, timers and output as Python sees them: one list of orders for `steadfence.Batches`."""

import pickle
from typing import Any

from msgspec import json, msgpack

from udfs.flink.keys import key_for
from udfs.storage.pages import StoreError

CELL, PAGE, SET, UNSET, SHARED, LINE, SEND = 0, 1, 2, 3, 4, 5, 6
TARGETS = ("track", "owner", "fuse", "proximity", "cooldown", "site", "all-devices", "all-owners")
"""The operators that a row can be sent to. The last two are broadcasts, to TRACK and to OWNER."""
TALLY = "tally"
"""A stream of a file run's progress."""

Order = tuple[int, str, int, bytes | None]

_NUMBERS = {target: number for number, target in enumerate(TARGETS)}
_decode_pages = msgpack.Decoder(list[tuple[int, bytes]]).decode
_to_json = json.Encoder().encode


class Orders:
    """It is a `Store`. Pages and shared records are kept as pickles, as PyFlink's own operators kept them."""

    def __init__(self, java: Any, is_live: bool) -> None:
        self._java, self._is_live = java, is_live
        self._given: list[Order] = []
        self._cells: dict[tuple[str, int], bytes | None] = {}
        self._pages: dict[str, dict[int, bytes | None]] = {}
        """`_cells` and `_pages` hold the writes that Java has not received yet."""
        self._lines: dict[str, list[bytes]] = {}

    def take(self) -> list[Order]:
        """Returns the pending orders and clears them. Java must carry them out before any more state is read."""
        for stream, lines in self._lines.items():
            # JSON text never holds a carriage return.
            self._given.append((LINE, stream + "\n" + b"\r".join(lines).decode() + "\n", 0, None))
        orders, self._given = self._given, []
        self._cells.clear()
        self._pages.clear()
        self._lines.clear()
        return orders

    # Output

    def publish(self, stream: str, record: object, key: str) -> None:
        """As text of three lines: the stream, the JSON and the key. With no record, it is a tombstone.

        For files, a stream's records go together, since a record costs Flink more than the line that it carries.
        """
        text: bytes = b"" if record is None else _to_json(record)
        if self._is_live:
            self._given.append((LINE, f"{stream}\n{text.decode()}\n{key}", 0, None))
        else:
            self._lines.setdefault(stream, []).append(text)

    def send(self, target: str, key: str, record: bytes) -> None:
        self._given.append((SEND, key_for(key), _NUMBERS[target], record))

    # State

    def cell(self, key: str, number: int) -> bytes | None:
        if (key, number) in self._cells:
            return self._cells[key, number]
        return self._read("cell", key, number)

    def page(self, key: str, number: int) -> bytes | None:
        if (unsent := self._pages.get(key)) and number in unsent:
            return unsent[number]
        stored = self._read("page", key, number)
        return None if stored is None else bytes(pickle.loads(stored))

    def pages(self, key: str) -> dict[int, bytes]:
        stored: dict[int, bytes | None] = {
            number: pickle.loads(page) for number, page in _decode_pages(self._read("pagesOf", key) or b"")
        }
        return {
            number: page for number, page in (stored | self._pages.get(key, {})).items() if page is not None
        }

    def set_cell(self, key: str, number: int, value: bytes | None) -> None:
        self._cells[key, number] = value
        self._given.append((CELL, key_for(key), number, value))

    def set_page(self, key: str, number: int, value: bytes | None) -> None:
        self._pages.setdefault(key, {})[number] = value
        self._given.append((PAGE, key_for(key), number, None if value is None else pickle.dumps(value)))

    def set_shared(self, name: str, value: bytes | None) -> None:
        self._given.append((SHARED, name, 0, None if value is None else pickle.dumps(value)))

    def set_timer(self, key: str, at: int) -> None:
        self._given.append((SET, key_for(key), at, None))

    def unset_timer(self, key: str, at: int) -> None:
        self._given.append((UNSET, key_for(key), at, None))

    def _read(self, method: str, key: str, *numbers: int) -> bytes | None:
        """Reads state from Java. Its failures arrive as ordinary Python errors, so they are wrapped to tell them from
        logic faults."""
        try:
            value: bytes | None = getattr(self._java, method)(key_for(key).encode(), *numbers)
        except Exception as error:
            raise StoreError(str(error)) from error
        return value
