"""A spatial index in which one edit costs the same among ten fences as among a million."""

import math
from collections.abc import Iterable, Iterator

from state_schemas.config import Box

_FINEST_DEG = 1 / 128
_COARSER = 8

_Cells = dict[tuple[int, int], dict[str, tuple[Box, int]]]
"""For each name in a cell, one box around all of its own there, and their number."""


class Grid:
    """Each box is filed in the finest of a few grids in which it touches at most four cells."""

    def __init__(self) -> None:
        self._levels: dict[float, _Cells] = {}

    def add(self, box: Box, name: str) -> None:
        size = _size_for(box)
        cells = self._levels.setdefault(size, {})
        for cell in _cells_of(box, size):
            names = cells.setdefault(cell, {})
            (w, s, e, n), count = names.get(name, (box, 0))
            around = (min(w, box[0]), min(s, box[1]), max(e, box[2]), max(n, box[3])) if count else box
            names[name] = around, count + 1

    def remove(self, box: Box, name: str) -> None:
        size = _size_for(box)
        cells = self._levels[size]
        for cell in _cells_of(box, size):
            around, count = cells[cell].pop(name)
            if count > 1:
                cells[cell][name] = around, count - 1
            if not cells[cell]:
                del cells[cell]

    def touching(self, boxes: Iterable[Box]) -> set[str]:
        found = set()
        for box in boxes:
            west, south, east, north = box
            for size, cells in self._levels.items():
                wide = (east - west) * (north - south) > len(cells) * size * size
                for cell in cells if wide else _cells_of(box, size):
                    for name, ((w, s, e, n), _) in cells[cell].items() if cell in cells else ():
                        if w <= east and e >= west and s <= north and n >= south:
                            found.add(name)
        return found


def _size_for(box: Box) -> float:
    extent, size = max(box[2] - box[0], box[3] - box[1]), _FINEST_DEG
    while size < extent:
        size *= _COARSER
    return size


def _cells_of(box: Box, size: float) -> Iterator[tuple[int, int]]:
    for x in range(math.floor(box[0] / size), math.floor(box[2] / size) + 1):
        for y in range(math.floor(box[1] / size), math.floor(box[3] / size) + 1):
            yield x, y
