"""The keys of a file's JSON objects, taken as the columns of a table are."""

from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from steadfence.readers.json_records import Records, flattened
from steadfence.readers.layout import SAMPLE_ROWS, NotFixes, lay_out, unit_of
from steadfence.readers.reading import ReadOptions
from udfs.admission.messages import fields_of
from udfs.admission.names import DATE, UNITS, meaning_of, squashed
from udfs.admission.rules import COLUMNS
from udfs.admission.trackers import tracker_of
from udfs.admission.values import Refusal, Spelling

_MAX_KEYS = 1000


class Keys:
    """Chosen once for the file, so that an object which lacks a key is not read by some other key."""

    def __init__(self, path: Path, first_objects: list[dict[str, Any]], reading: ReadOptions) -> None:
        self._reading = reading
        self._column_for = lru_cache(_MAX_KEYS)(self._find_column)
        objects = list(map(flattened, first_objects))
        spellings: dict[str, list[str]] = {}
        for key in dict.fromkeys(key for found in objects for key in found):
            spellings.setdefault(squashed(key), []).append(key)
        keys = list(spellings.values())

        def sample(place: int) -> list[object]:
            same = set(keys[place])
            return [value for found in objects for key, value in found.items() if key in same]

        self.layout = lay_out(path, str(path), [same[0] for same in keys], sample, reading, "key")
        self._columns: dict[str, str | None] = dict.fromkeys(spellings)
        self._columns |= {squashed(keys[place][0]): column for column, place in self.layout.places.items()}
        self._as_written = (
            all(self._column_for(column) == column for column in self.layout.places)
            and self.layout.device is None
            and not (
                reading.columns or reading.speed_unit or self.layout.endings or DATE in self.layout.places
            )
        )

    def fields_of(self, value: object) -> dict[str, Any]:
        """As `messages.fields_of`."""
        if type(value) is not dict or (self._as_written and COLUMNS.issuperset(value)) or tracker_of(value):
            return fields_of(value)
        fields = {}
        for key, field in flattened(value).items():
            if column := self._column_for(key):
                if column in fields:
                    raise Refusal("unreadable", f"two keys stand for {column}")
                fields[column] = field
        return self.layout.completed(fields, Spelling().grouping)

    def _find_column(self, key: str) -> str | None:
        if squashed(key) in self._columns or not (meaning := meaning_of(key)):
            return self._columns.get(squashed(key))
        # A key that first appears far into the file may fill a column that is still free.
        layout, column = self.layout, meaning.column
        if column == DATE or column in layout.places or column in self._reading.columns:
            return None
        if column in UNITS:
            if not (unit := unit_of(column, key, self._reading)):
                return None
            layout.units[column] = unit
        layout.places[column] = len(layout.names)
        layout.names.append(key)
        self._columns[squashed(key)] = column
        return column


def choose_keys(records: Records, reading: ReadOptions) -> Keys | None:
    """None for a file that has only trackers' messages, whose keys are fixed, or no object at all."""
    objects = list(islice((value for _, _, value in records if type(value) is dict), SAMPLE_ROWS))
    plain = [value for value in objects if not tracker_of(value)]
    try:
        return Keys(records.path, plain, reading) if plain else None
    except NotFixes:
        if any(value.get("geometry") in ("Polygon", "MultiPolygon", "LineString") for value in plain):
            raise NotFixes(
                f"{records.path} is GeoJSON of shapes, not of points with times. "
                "If they are fences, name it after --fences."
            ) from None
        if len(plain) == len(objects):
            raise
        return None
