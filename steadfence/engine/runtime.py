"""Stands where Flink does, for one operator."""

from collections import defaultdict
from collections.abc import Iterable
from heapq import heappop, heappush
from typing import Any

from state_schemas.times import BEGINNING_OF_TIME
from udfs.storage.keyed import KeyedOperator

_STEPS = 20_000


class MemoryStore:
    """It is a `Store`."""

    def __init__(self) -> None:
        self.cells: dict[tuple[str, int], bytes] = {}
        self.pages = defaultdict[str, dict[int, bytes]](dict)
        self.shared: dict[str, bytes] = {}
        self.timers: dict[str, int] = {}
        self._by_time: list[tuple[int, str]] = []
        """A heap of the timers, which also holds some that have since been unset."""

    def cell(self, key: str, number: int) -> bytes | None:
        return self.cells.get((key, number))

    def page(self, key: str, number: int) -> bytes | None:
        return self.pages[key].get(number)

    def set_cell(self, key: str, number: int, value: bytes | None) -> None:
        self.put(self.cells, (key, number), value)

    def set_page(self, key: str, number: int, value: bytes | None) -> None:
        self.put(self.pages[key], number, value)

    def set_shared(self, name: str, value: bytes | None) -> None:
        self.put(self.shared, name, value)

    def set_timer(self, key: str, at: int) -> None:
        self.timers[key] = at
        heappush(self._by_time, (at, key))

    def unset_timer(self, key: str, at: int) -> None:
        del self.timers[key]

    def first_timer(self) -> tuple[int, str] | None:
        while self._by_time:
            at, key = self._by_time[0]
            if self.timers.get(key) == at:
                return at, key
            heappop(self._by_time)
        return None

    def put(self, where: dict[Any, bytes], name: object, value: bytes | None) -> None:
        if value is None:
            where.pop(name, None)
        else:
            where[name] = value


def run_batch(
    operator: KeyedOperator,
    store: MemoryStore,
    records: Iterable[tuple[str, bytes]],
    watermark: int = BEGINNING_OF_TIME,
) -> list[object]:
    """Gives it pairs of a key and bytes, and then the watermark. Returns all that comes out."""
    for key, record in records:
        operator.take(key, record)
    watermark = max(watermark, operator.watermark)
    while (timer := store.first_timer()) and timer[0] <= watermark:
        del store.timers[timer[1]]
        operator.fire(timer[1])
    operator.pass_time(watermark)
    while not operator.run(_STEPS):
        pass
    operator.write(0)
    outputs = [output for _, own in operator.outputs for output in own]
    operator.outputs.clear()
    return outputs
