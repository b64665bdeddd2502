"""Carries an operator's keyed state from one file run to the next.

A run's results include what its last fixes leave to do, such as the reorder hold's. The next run must do that again,
with the fixes that followed. So each key is saved as it stands at the input's end, before that last work.
"""

from collections.abc import Callable
from pathlib import Path

from udfs.flink.orders import Orders
from udfs.storage.carried import CarriedState, State


class Carry:
    def __init__(self, path: Path, stage: str, cells: int, orders: Orders) -> None:
        self.carried, self._stage, self._cells, self._orders = CarriedState(path), stage, cells, orders
        self._seen: set[str] = set()
        self._is_first_run = not self.carried.has_any(stage)

    def restore(self, key: str) -> bool:
        """Call it before each use of a key. True if it has just been given the last run's state."""
        if key in self._seen:  # A file run never restarts, so it can remember which it has seen.
            return False
        self._seen.add(key)
        if self._is_first_run or not (found := self.carried.get(self._stage, key)):
            return False
        for number, value in enumerate(found[0]):
            self._orders.set_cell(key, number, value)
        for number, page in found[1].items():
            self._orders.set_page(key, number, page)
        return True

    def save(self, kept_of: Callable[[State], State]) -> None:
        """Every key must have been written."""
        orders = self._orders
        states = (
            (key, kept_of(([orders.cell(key, number) for number in range(self._cells)], orders.pages(key))))
            for key in self._seen
        )
        self.carried.put_all(self._stage, states)

    def close(self) -> None:
        self.carried.close()
