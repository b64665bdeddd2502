"""The records of a JSON file of fixes. Those of exports, which no tracker sends, are made plain objects."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec.json import encode

from steadfence.readers.documents import document_in, records_in
from steadfence.readers.lines import as_bytes, numbered_lines, stem_of, suffix_of
from steadfence.readers.reading import ReadOptions
from udfs.admission.messages import split_message
from udfs.admission.names import meaning_of, squashed
from udfs.admission.rules import COLUMNS
from udfs.admission.trackers import tracker_of
from udfs.admission.values import Refusal

Record = tuple[int, bytes, object]
"""Its line, or its number in a document; its text; and its value, or the `Refusal` of it."""

RECORDER_STAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}Z\t[^\t]*\t(?=\{)").match
"""What OwnTracks Recorder writes before each message."""
_PAIR = re.compile(r"(?:geo:)?(-?\d+\.\d+)°?, ?(-?\d+\.\d+)°?").fullmatch
_MAX_WRAPPER_KEYS = 20


class Records:
    """Can be gone through again."""

    def __init__(self, path: Path, reading: ReadOptions) -> None:
        self.path = path
        self.document = document_in(path)
        self._columns = reading.columns
        self._mapped = {squashed(name): column for column, name in reading.columns.items()}
        self._column_for = lru_cache(1000)(self._find_column)

    def __iter__(self) -> Iterator[Record]:
        number = 0
        for line, message, around in self._messages():
            try:
                parts = split_message(message)
            except Refusal as refusal:
                number += 1
                yield line or number, message, refusal
                continue
            for text, value in parts:
                usual = type(value) is not dict or (not around and COLUMNS.issuperset(value))
                plains = [value] if usual else list(self._plain(value, around))
                for plain in plains:
                    number += 1
                    yield line or number, text if len(plains) == 1 else encode(plain), plain

    def _messages(self) -> Iterator[tuple[int, bytes, dict[str, Any]]]:
        if self.document is None:
            for line, text in numbered_lines(self.path):
                if text and not text.isspace():
                    stamp = text[0] != "{" and RECORDER_STAMP(text)
                    yield line, as_bytes(text[stamp.end() :] if stamp else text), {}
            return
        named = re.escape(as_bytes(self._columns.get("lat", "lat").rpartition(".")[2]))
        telling = re.compile(
            rb'"(%b|\w{0,9}lat(itude\w{0,9}|lng)?|coordinates|position|point)"\s*:' % named, re.I
        )
        last: dict[str, Any] = {}
        inherited = last
        for record, around in records_in(self.path, self.document, self._is_fix, telling):
            if around is not last:
                last, inherited = around, self._inherited(around)
            yield 0, record, inherited

    def _find_column(self, key: str) -> str | None:
        return self._mapped.get(squashed(key)) or (meaning.column if (meaning := meaning_of(key)) else None)

    def _is_fix(self, value: dict[str, Any]) -> bool:
        if tracker_of(value):
            return True
        # A vehicle may have its last position beside its history.
        firsts = (items[0] for items in value.values() if type(items) is list and items)
        wraps = any(type(first) is dict and self._has_fix(first) for first in firsts)
        return not wraps and self._has_fix(_with_degrees(flattened(value)))

    def _has_fix(self, value: dict[str, Any]) -> bool:
        return {"lat", "ts"} <= set(map(self._column_for, value))

    def _inherited(self, around: dict[str, Any]) -> dict[str, Any]:
        """A wrapper may name the device of its fixes. Its other values are there for `--map`."""
        plain = (
            (key, value)
            for key, value in flattened(around).items()
            if type(value) in (str, int) and key != "type"
        )
        return {
            key if self._column_for(key) in ("device_id", "person_id", "group") else f"parent.{key}": value
            for key, value in islice(plain, _MAX_WRAPPER_KEYS)
        }

    def _plain(self, value: Any, around: dict[str, Any]) -> Iterator[dict[str, Any]]:
        match tracker_of(value):
            case None:
                yield around | _with_degrees(flattened(value))
            case "Overland" if not _is_overland(value):
                yield from (around | point for point in _points(value))
            case "OwnTracks" if not value.get("topic") and not value.get("device_id"):
                yield value | self._phone(value)
            case _:
                yield around | value

    def _phone(self, message: dict[str, Any]) -> dict[str, Any]:
        """The Recorder exports `username` and `device`, and keeps its own files in rec/USER/DEVICE."""
        folders = self.path.absolute().parts[-4:-1]
        if message.get("username") and message.get("device"):
            return {"topic": f"owntracks/{message['username']}/{message['device']}"}
        if suffix_of(self.path) == ".rec" and len(folders) == 3 and folders[0] == "rec":
            return {"topic": as_bytes("/".join(folders)).decode(errors="replace")}
        return {"device_id": message.get("tid") or stem_of(self.path)}


def flattened(value: dict[str, Any]) -> dict[str, Any]:
    """`{"position": {"lat": 1}}` has the key `position.lat`."""
    if dict not in map(type, value.values()):
        return value
    flat: dict[str, Any] = {}
    for key, field in value.items():
        if type(field) is dict and key not in COLUMNS:
            flat |= {f"{key:.100}.{inner}": item for inner, item in field.items()}
        else:
            flat[key] = field
    return flat


def _with_degrees(value: dict[str, Any]) -> dict[str, Any]:
    """Google writes ten-millionths of a degree, at times without their sign, or both degrees as one text."""
    for key, axis in ("latitudeE7", "lat"), ("longitudeE7", "lon"):
        if type(number := value.get(key)) is int and abs(number) < 2**32:
            value = {name: field for name, field in value.items() if name != key}
            value[axis] = (number - 2**32 if number >= 2**31 else number) / 1e7
    for key in "point", "position.LatLng":
        if type(text := value.get(key)) is str and ("°" in text or "geo:" in text) and (pair := _PAIR(text)):
            value = {name.removeprefix("position."): field for name, field in value.items() if name != key}
            value |= {"lat": float(pair[1]), "lon": float(pair[2])}
    return value


def _is_overland(feature: dict[str, Any]) -> bool:
    match feature:
        case {"properties": {"action": str(), "timestamp": _} | {"type": "trip"}} | {"device_id": _}:
            return True
        case {"properties": {"timestamp": _, **rest}}:
            return bool(rest.get("device_id") or rest.get("unique_id")) and not rest.keys() & {
                "accuracy",
                "accuracy_m",
                "valid",
            }
    return False


def _points(feature: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A GeoJSON point, or each vertex of a line that has their times."""
    properties = flattened(feature["properties"]) if type(feature.get("properties")) is dict else {}
    times = (
        properties.get("coordTimes")
        or properties.get("coordinateProperties.times")
        or properties.get("times")
    )
    match feature.get("geometry"):
        case {"type": "Point", "coordinates": [lon, lat, *_]}:
            rest = {key: value for key, value in properties.items() if squashed(key) not in ("lat", "lon")}
            yield rest | {"lat": lat, "lon": lon}
        case {"type": "LineString", "coordinates": list(line)} if type(times) is list and len(times) == len(
            line
        ):
            rest = {key: value for key, value in properties.items() if type(value) is not list}
            for ts, vertex in zip(times, line, strict=True):
                yield (
                    rest
                    | {"ts": ts}
                    | dict(zip(("lon", "lat"), vertex if type(vertex) is list else (), strict=False))
                )
        case geometry:
            yield properties | {"geometry": geometry.get("type") if type(geometry) is dict else None}
