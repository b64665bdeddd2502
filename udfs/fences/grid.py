"""A spatial index in which one edit costs the same among ten fences as among a million."""

from math import floor

from state_schemas.config import Box

_FINEST_DEG = 1 / 128
_COARSER = 8
_COLUMN = 2**16
"""A cell's number is column × this + row. It exceeds the rows of the finest grid, so that the numbers are unique."""


class _Entry:
    """The bounding box of all the boxes that one name has in a cell, and their count."""

    def __init__(self, name: str, box: Box) -> None:
        self.name, self.count = name, 0
        self.west, self.south, self.east, self.north = box


class _Level:
    def __init__(self, size: float) -> None:
        self.size = size
        self.cells: dict[int, dict[str, _Entry]] = {}

    def cells_of(self, box: Box) -> list[int]:
        first, last = floor(box[1] / self.size), floor(box[3] / self.size)
        return [
            column * _COLUMN + row
            for column in range(floor(box[0] / self.size), floor(box[2] / self.size) + 1)
            for row in range(first, last + 1)
        ]


class Grid:
    """Each box is filed in the finest of a few grids in which it touches at most four cells."""

    def __init__(self) -> None:
        self._levels: list[_Level] = []

    def add(self, box: Box, name: str) -> None:
        level = self._level_for(box)
        for cell in level.cells_of(box):
            entry = level.cells.setdefault(cell, {}).setdefault(name, _Entry(name, box))
            entry.west, entry.south = min(entry.west, box[0]), min(entry.south, box[1])
            entry.east, entry.north = max(entry.east, box[2]), max(entry.north, box[3])
            entry.count += 1

    def remove(self, box: Box, name: str) -> None:
        level = self._level_for(box)
        for cell in level.cells_of(box):
            entries = level.cells[cell]
            entries[name].count -= 1
            if not entries[name].count:
                del entries[name]
            if not entries:
                del level.cells[cell]

    def touching(self, boxes: list[Box]) -> set[str]:
        found: set[str] = set()
        for box in boxes:
            west, south, east, north = box
            for level in self._levels:
                is_wide = (east - west) * (north - south) > len(level.cells) * level.size * level.size
                for cell in list(level.cells) if is_wide else level.cells_of(box):
                    if entries := level.cells.get(cell):
                        for one in entries.values():
                            if (
                                one.west <= east
                                and one.east >= west
                                and one.south <= north
                                and one.north >= south
                            ):
                                found.add(one.name)
        return found

    def _level_for(self, box: Box) -> _Level:
        extent, size = max(box[2] - box[0], box[3] - box[1]), _FINEST_DEG
        while size < extent:
            size *= _COARSER
        for level in self._levels:
            if level.size == size:
                return level
        self._levels.append(_Level(size))
        return self._levels[-1]
