"""A table of visits, added up by device or by fence."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from steadfence.visits.table import Kind, Table

_KEYS = {"device": ("device_id",), "fence": ("fence_id", "owner")}
_SUMMED = ("length", "unobserved", "in_hours", "billable", "doubtful")
_UNITS_MS = {"h": 3_600_000, "s": 1000}
# A new column goes last, for programs that count the others.
_TIMES = [(name, unit) for names in (_SUMMED[:4], _SUMMED[4:]) for unit in _UNITS_MS for name in names]


class Totals:
    def __init__(self, table: Table, by: str) -> None:
        self._table, self._keys = table, _KEYS[by]
        self.columns: dict[str, Kind] = dict.fromkeys(self._keys, "text")
        self.columns |= {"visits": "count", "open": "count"}
        self.columns |= {f"{name}_{unit}": "seconds" for name, unit in _TIMES}

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """A time that no visit of the group has stays empty."""
        groups = defaultdict[tuple[str, ...], Counter[str]](Counter)
        for row in self._table.rows():
            visit = dict(zip(self._table.columns, row, strict=True))
            sums = groups[tuple(visit[key] or "" for key in self._keys)]
            sums["visits"] += 1
            sums["open"] += visit["status"] == "open"
            for name in _SUMMED:
                if (seconds := visit[f"{name}_s"]) is not None:
                    sums[name] += round(seconds * 1000)
        for names, sums in sorted(groups.items(), key=itemgetter(0)):
            times = (
                round(sums[name] / _UNITS_MS[unit], 3) if name in sums else None for name, unit in _TIMES
            )
            yield *(name or None for name in names), sums["visits"], sums["open"], *times
