"""A spatial index in which one edit costs the same among ten fences as among a million."""

import math
from collections.abc import Iterable, Iterator

from state_schemas.config import Box

_FINEST_DEG = 1 / 64
_COARSER = 8

_Cells = dict[tuple[int, int], list[tuple[Box, str]]]


class Grid:
    """Each box is filed in the finest of a few grids in which it touches at most four cells."""

    def __init__(self) -> None:
        self._levels: dict[float, _Cells] = {}

    def add(self, box: Box, name: str) -> None:
        size = _size_for(box)
        cells = self._levels.setdefault(size, {})
        for cell in _cells_of(box, size):
            cells.setdefault(cell, []).append((box, name))

    def remove(self, box: Box, name: str) -> None:
        size = _size_for(box)
        cells = self._levels[size]
        for cell in _cells_of(box, size):
            cells[cell].remove((box, name))
            if not cells[cell]:
                del cells[cell]

    def touching(self, boxes: Iterable[Box]) -> set[str]:
        found = set()
        for box in boxes:
            west, south, east, north = box
            for size, cells in self._levels.items():
                wide = (east - west) * (north - south) > len(cells) * size * size
                for cell in cells if wide else _cells_of(box, size):
                    for (w, s, e, n), name in cells.get(cell, ()):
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
