"""A table of visits, stops or trips, added up."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, Protocol

from steadfence.tables.table import Kind

_SUMMED = ("length", "unobserved", "in_hours", "billable", "doubtful")
_UNITS_MS = {"h": 3_600_000, "s": 1000}
# A new column goes last, for programs that count the others.
_TIMES = [(name, unit) for names in (_SUMMED[:4], _SUMMED[4:]) for unit in _UNITS_MS for name in names]


class Rows(Protocol):
    columns: dict[str, Kind]

    def rows(self) -> Iterator[tuple[Any, ...]]: ...


class Totals:
    def __init__(self, table: Rows, keys: tuple[str, ...], counted: str) -> None:
        """There is a row for each value of the columns `keys`. `counted` is what the table's rows are called."""
        self._table, self._keys = table, keys
        self._times = [(name, unit) for name, unit in _TIMES if f"{name}_s" in table.columns]
        self._has_distance = "distance_m" in table.columns
        self.columns: dict[str, Kind] = dict.fromkeys(keys, "text")
        self.columns |= {counted: "count", "open": "count"}
        self.columns |= {f"{name}_{unit}": "seconds" for name, unit in self._times}
        self.columns |= {"distance_m": "count"} if self._has_distance else {}

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """A figure that no row of the group has stays empty."""
        groups = defaultdict[tuple[str, ...], Counter[str]](Counter)
        for values in self._table.rows():
            row = dict(zip(self._table.columns, values, strict=True))
            sums = groups[tuple(row[key] or "" for key in self._keys)]
            sums["rows"] += 1
            sums["open"] += row["status"] == "open"
            for name in _SUMMED:
                if (seconds := row.get(f"{name}_s")) is not None:
                    sums[name] += round(seconds * 1000)
            if row.get("distance_m") is not None:
                sums["distance_m"] += row["distance_m"]
        for names, sums in sorted(groups.items(), key=itemgetter(0)):
            times = (
                round(sums[name] / _UNITS_MS[unit], 3) if name in sums else None for name, unit in self._times
            )
            distance = [sums.get("distance_m")] * self._has_distance
            yield *(name or None for name in names), sums["rows"], sums["open"], *times, *distance
