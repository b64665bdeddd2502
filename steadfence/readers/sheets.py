"""The rows of a small table, such as links or a roster, from CSV, xlsx, JSON or JSON Lines."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NamedTuple

import msgspec

from job.errors import UserError
from state_schemas.outputs import Rejected
from steadfence.readers.database import scratch_database
from steadfence.readers.documents import document_in, records_in
from steadfence.readers.header import Columns, find_header
from steadfence.readers.json_lines import is_json_lines
from steadfence.readers.lines import as_bytes, numbered_lines, require_file
from steadfence.readers.rows import fault_in, typed_rows
from steadfence.readers.workbook import is_workbook, read_workbook
from udfs.admission.messages import as_text
from udfs.admission.values import Refusal

_UNREADABLE = (ValueError, msgspec.DecodeError, RecursionError)


class Row(NamedTuple):
    file: str
    line: int
    """In a JSON list, its number."""
    text: str
    fields: dict[str, Any]
    rest: dict[str, Any]
    """The user's own columns."""
    fault: str | None = None
    groupings: str = ","
    """The marks that might stand for thousands."""

    def sound(self) -> dict[str, Any]:
        """Its fields, or `Refusal`."""
        if self.fault:
            raise Refusal("unreadable", self.fault)
        return self.fields

    def metadata(self) -> dict[str, Any]:
        """The user's own columns, with those of a JSON object named `metadata` among them."""
        own = dict(self.rest)
        if isinstance(own.get("metadata"), dict):
            own |= own.pop("metadata")
        return own

    def refused(self, reason: str, detail: str) -> Rejected:
        origin, record = f"{self.file}:{self.line}", as_text(as_bytes(self.text))
        return Rejected(reason=reason, detail=detail, origin=origin, record=record)


Complaint = Callable[[str], str | None]
"""Why a column of this name cannot pass for the user's own."""


def read_sheet(path: Path, columns: Columns, complaint: Complaint = lambda _: None) -> Iterator[Row]:
    require_file(path)
    file = as_text(os.fsencode(path.name))
    if is_workbook(path):
        sheets = read_workbook(
            path, lambda table, title: list(_cells(table, f"{file}[{title}]", columns, complaint))
        )
        yield from (row for rows in sheets.values() for row in rows or ())
        return
    if not is_json_lines(path):
        yield from _cells(path, file, columns, complaint)
        return
    for line, text in _objects(path, columns):
        try:
            yield Row(file, line, text, *_sorted_keys(text, columns, complaint))
        except Refusal as refusal:
            yield Row(file, line, text, {}, {}, refusal.detail)


def word_of(name: str) -> str:
    return name.strip().lower().replace(" ", "_").replace("-", "_")


def _cells(path: Path, file: str, columns: Columns, complaint: Complaint) -> Iterator[Row]:
    with scratch_database(Path(gettempdir())) as database:
        header = find_header(path, database, columns)
    for said in filter(None, map(complaint, header.names)):
        raise UserError(f"{path}:{header.line}: the column {said}.")
    groupings = "," if header.separator == "," else ",."
    others = {name: n for n, name in enumerate(header.names) if name and n not in header.places.values()}
    shortest = max(header.places[name] for name in columns.required) + 1
    for line, text, cells in typed_rows(path, header, shortest):
        if fault := fault_in(text, cells, header):
            yield Row(file, line, text, {}, {}, fault)
        else:
            fields = {name: cells[n] for name, n in header.places.items()}
            rest = {name: cell for name, n in others.items() if (cell := cells[n].strip())}
            yield Row(file, line, text, fields, rest, None, groupings)


def _objects(path: Path, columns: Columns) -> Iterator[tuple[int, str]]:
    """The text of each: a line of JSON Lines, or a record of a document."""
    if (document := document_in(path)) is None:
        yield from ((line, text) for line, text in numbered_lines(path) if text.strip())
        return

    def is_row(value: dict[str, Any]) -> bool:
        return set(columns.required) <= set(map(columns.column_for, value))

    records = records_in(path, document, is_row, re.compile(columns.required[0].encode(), re.I))
    yield from enumerate((text.decode(errors="surrogateescape") for text, _ in records), 1)


def _sorted_keys(text: str, columns: Columns, complaint: Complaint) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        found = msgspec.json.decode(as_bytes(text), type=dict[str, object])
    except _UNREADABLE as error:
        raise Refusal("unreadable", f"it is not a JSON object in UTF-8: {error}") from None
    fields, rest = {}, {}
    for key, value in found.items():
        if field := columns.column_for(key):
            if field in fields:
                raise Refusal("unreadable", f"it has two keys for {field}")
            fields[field] = value
        elif said := complaint(key):
            raise Refusal("unreadable", f"the key {said}")
        else:
            rest[key] = value
    return fields, rest
