"""The Python side of `steadfence.Batches`: a batch comes in one call, and orders go back in parts."""

from collections.abc import Iterator
from typing import Any

from msgspec import msgpack
from mypy_extensions import mypyc_attr

from state_schemas.codec import encode
from state_schemas.people import Item
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.device.addressed import Addressed
from udfs.flink.orders import Orders

Rows = list[tuple[str, bytes]]

decode_rows = msgpack.Decoder(Rows).decode
_decode_timers = msgpack.Decoder(list[tuple[str, int]]).decode
_pack = msgpack.Encoder().encode


class Batch:
    def __init__(
        self,
        shared: Rows,
        records: Rows,
        fired: list[tuple[str, int]],
        before: int,
        watermark: int,
        is_snapshot: bool,
    ) -> None:
        """All that came between the watermark `before` and this one. A checkpoint follows if `is_snapshot`."""
        self.shared, self.records, self.fired = shared, records, fired
        self.before, self.watermark = (
            min(max(before, BEGINNING_OF_TIME), NEVER),
            min(max(watermark, BEGINNING_OF_TIME), NEVER),
        )
        self.is_snapshot = is_snapshot


@mypyc_attr(allow_interpreted_subclasses=True)
class Worker:
    """One Flink operator."""

    def __init__(self, java: Any, is_live: bool) -> None:
        self.orders, self.is_live = Orders(java, is_live), is_live
        self._items: dict[str, dict[str, list[Item]]] = {}
        self._parts: Iterator[None] = iter([])

    def work(self, batch: Batch) -> Iterator[None]:
        """Processes a batch. It yields whenever Java should carry out the orders so far, so that they do not pile up in
        memory."""
        raise NotImplementedError

    def next_due(self) -> int:
        """The earliest watermark at which there is work. Java can skip an empty batch with an earlier watermark."""
        return NEVER

    def restore(self, shared: bytes) -> bool:
        """Takes the stored broadcast state. True asks for every key's first cell, through `restore_keys`."""
        return False

    def restore_keys(self, cells: bytes) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Flink is done with it."""

    def address(self, one: Addressed) -> None:
        """The items for one key go in one record, since each record costs a trip through Flink."""
        by_key = self._items.get(one.stage)
        if by_key is None:
            by_key = self._items[one.stage] = {}
        items = by_key.get(one.key)
        if items is None:
            by_key[one.key] = [one.item]
        else:
            items.append(one.item)

    def begin(
        self, shared: bytes, records: bytes, fired: bytes, before: int, watermark: int, is_snapshot: bool
    ) -> bytes:
        rows = decode_rows(shared), decode_rows(records)
        self._parts = self.work(
            Batch(rows[0], rows[1], _decode_timers(fired), before, watermark, is_snapshot)
        )
        return self.go_on()

    def go_on(self) -> bytes:
        """Runs the next part of the batch. Returns its orders, whether the batch is finished, and `next_due`."""
        is_done = next(self._parts, self) is self
        for stage, by_key in self._items.items():
            for key, items in by_key.items():
                self.orders.send(stage, key, encode(items))
        self._items.clear()
        return _pack((self.orders.take(), int(is_done), self.next_due()))
