"""Carries an operator's keyed state from one file run to the next.

A run's results include what its last fixes leave to do, such as the reorder hold's. The next run must do that again,
with the fixes that followed. So each key is saved as it stands at the input's end, before that last work.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from state_schemas.times import NEVER
from udfs.storage.carried import Carried
from udfs.storage.store import Cell, Timers


class Carry:
    def __init__(
        self, path: Path | None, stage: str, ends_at: int, cells: Sequence[Cell], pages: Any = None
    ) -> None:
        """With no path, it does nothing. The cells and the pages are those of the key that a call is about."""
        self.carried = Carried(path) if path else None
        self._stage, self._ends_at, self._cells, self._pages = stage, ends_at, cells, pages
        self._is_saved: dict[str, bool] = {}

    def restore(self, key: str, timers: Timers) -> None:
        """Call it before each use of a key. A file run never restarts, so it can remember which it has seen."""
        if self.carried and key not in self._is_saved:
            self._is_saved[key] = False
            timers.register_event_time_timer(NEVER)  # so that it is saved, though nothing else is due
            if found := self.carried.get(self._stage, key):
                wake_at, (values, pages) = found
                for cell, value in zip(self._cells, values, strict=True):
                    if value:
                        cell.update(value)
                for number, page in pages.items():
                    self._pages[number] = page
                if wake_at < NEVER:
                    timers.register_event_time_timer(wake_at)

    def is_due(self, key: str, timers: Timers) -> bool:
        """If so, let the key work with `at_the_end`, and then `save` it."""
        return self._is_saved.get(key) is False and timers.current_watermark() > self._ends_at

    def at_the_end(self, timers: Timers) -> Timers:
        return _Stopped(timers, self._ends_at)

    def save(
        self, key: str, wake_at: int, values: list[bytes | None] | None = None, but: Sequence[int] = ()
    ) -> None:
        """`values` stand in for the cells', and the pages `but` are left out."""
        assert self.carried
        stored = self._pages.whole() if self._pages is not None else {}
        pages = {number: page for number, page in stored.items() if number not in but}
        self.carried.put(self._stage, key, wake_at, (values or [cell.value() for cell in self._cells], pages))
        self._is_saved[key] = True

    def close(self) -> None:
        if self.carried:
            self.carried.close()


class _Stopped:
    def __init__(self, timers: Timers, at: int) -> None:
        self._timers, self._at = timers, at

    def current_watermark(self) -> int:
        return self._at

    def register_event_time_timer(self, at: int) -> None:
        self._timers.register_event_time_timer(at)

    def delete_event_time_timer(self, at: int) -> None:
        self._timers.delete_event_time_timer(at)
