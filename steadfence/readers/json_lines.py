"""Fixes from JSON Lines or a JSON document. Each record is read by the same code as a live message."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from steadfence.readers.columns import admit_columns
from steadfence.readers.intake import Intake
from steadfence.readers.json_records import RECORDER_STAMP, Record, Records
from steadfence.readers.keys import Keys, choose_keys
from steadfence.readers.layout import NotFixes
from steadfence.readers.lines import leading_bytes, suffix_of
from steadfence.readers.reading import ReadOptions
from steadfence.readers.spelling import FileSpelling
from udfs.admission.messages import fields_of
from udfs.admission.rules import REQUIRED
from udfs.admission.trackers import tracker_of
from udfs.admission.values import Refusal

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".geojson", ".rec")
_BLOCK_BYTES = 4 << 20
_OPENING = re.compile(r"\{|\[\s*\{").match
_ARROW_TYPES: dict[frozenset[type], pa.DataType] = {
    frozenset(): pa.string(),
    frozenset({str}): pa.string(),
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
}


def is_json_lines(path: Path) -> bool:
    first = leading_bytes(path, 4096).decode(errors="replace").lstrip()
    return suffix_of(path) in _SUFFIXES or bool(_OPENING(first) or RECORDER_STAMP(first))


def read_json_lines(path: Path, intake: Intake, reading: ReadOptions) -> list[str]:
    """Gives the file's records to `intake`, and says how it was read."""
    source = Records(path, reading)
    keys = choose_keys(source, reading)
    if not keys:
        _require_keys(source)
    read, zone = (keys.fields_of, keys.layout.zone) if keys else (fields_of, reading.zone)
    spelling = FileSpelling(path, lambda: _times(source, keys), zone, reading.day_first)
    trackers: set[str | None] = set()
    for block in _blocks(source):
        lines, records, objects = [], [], []
        for line, record, value in block:
            try:
                if isinstance(value, Refusal):
                    raise value
                fields = read(value)
            except Refusal as refusal:
                intake.reject(line, record, refusal)
                continue
            if fields is not value and type(value) is dict:
                trackers.add(tracker_of(value))
            objects.append(fields)
            lines.append(line)
            records.append(record)

        doubtful: Iterable[int] = range(len(objects))
        if cells := _columns(objects):
            admitted, usable = admit_columns(cells, np.array(lines), spelling, intake.latest_receipt)
            intake.add(admitted)
            doubtful = np.flatnonzero(~usable).tolist()
        for place in doubtful:
            intake.offer(lines[place], records[place], objects[place], spelling)
    return [
        "JSON Lines" if source.document is None else "JSON",
        *sorted(f"{name} messages" for name in trackers if name),
        *(keys.layout.remarks if keys else []),
        *spelling.remarks,
    ]


def _blocks(source: Records) -> Iterator[list[Record]]:
    block: list[Record] = []
    size = 0
    for record in source:
        block.append(record)
        if (size := size + len(record[1])) >= _BLOCK_BYTES:
            yield block
            block, size = [], 0
    yield block


def _columns(objects: list[dict[str, Any]]) -> dict[str, pa.Array] | None:
    """The objects as columns, unless a key's values are of mixed kinds."""
    cells = {}
    for column in set().union(*objects):
        values = [fields.get(column) for fields in objects]
        kinds = frozenset(map(type, values)) - {NoneType}
        if kinds not in _ARROW_TYPES:
            return None
        try:
            cells[column] = pa.array(values, _ARROW_TYPES[kinds])
        except (OverflowError, pa.ArrowInvalid):
            return None
    return cells


def _require_keys(source: Records) -> None:
    missing, objects = set(REQUIRED), False
    for _, fields in _objects(source):
        missing, objects = missing - fields.keys(), True
        if not missing:
            return
    absent = ", ".join(key for key in REQUIRED if key in missing)
    fault = (
        f"no object has the key {absent}"
        if objects
        else f"no {'line' if source.document is None else 'record'} holds a fix{_first_fault(source)}"
    )
    raise NotFixes(
        f"{source.path}: {fault}. Write one object a line, as JSON in UTF-8, with the keys {', '.join(REQUIRED)} "
        "or as Traccar, OwnTracks, Overland or Amazon Location sends it."
    )


def _first_fault(source: Records) -> str:
    for line, _, value in source:
        try:
            if isinstance(value, Refusal):
                raise value
            fields_of(value)
        except Refusal as refusal:
            return f" ({'line' if source.document is None else 'record'} {line}: {refusal.detail})"
    return ""


def _objects(source: Records, keys: Keys | None = None) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, _, value in source:
        with suppress(Refusal):
            yield line, keys.fields_of(value) if keys else fields_of(value)


def _times(source: Records, keys: Keys | None) -> Iterator[tuple[int, str]]:
    for line, fields in _objects(source, keys):
        yield from ((line, fields[key]) for key in ("ts", "received_at") if type(fields.get(key)) is str)
