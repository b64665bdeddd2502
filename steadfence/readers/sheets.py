"""The rows of a small table, such as links or a roster, from CSV, JSON or JSON Lines."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NamedTuple

import msgspec

from job.errors import UserError
from state_schemas.outputs import Rejected
from steadfence.readers.database import scratch_database
from steadfence.readers.header import Columns, find_header
from steadfence.readers.json_lines import is_json_lines
from steadfence.readers.lines import as_bytes, blocks, numbered_lines, require_file
from steadfence.readers.rows import fault_in, typed_rows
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

    def refused(self, reason: str, detail: str) -> Rejected:
        origin, record = f"{self.file}:{self.line}", as_text(as_bytes(self.text))
        return Rejected(reason=reason, detail=detail, origin=origin, record=record)


Complaint = Callable[[str], str | None]
"""Why a column of this name cannot pass for the user's own."""


def read_sheet(path: Path, columns: Columns, complaint: Complaint = lambda _: None) -> Iterator[Row]:
    require_file(path)
    file = as_text(os.fsencode(path.name))
    if not is_json_lines(path):
        yield from _cells(path, file, columns, complaint)
        return
    for line, text in _objects(path):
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


def _objects(path: Path) -> Iterator[tuple[int, str]]:
    """The text of each: a line of JSON Lines, or an item of a list, or the whole file."""
    lines = ((line, text) for line, text in numbered_lines(path) if text.strip())
    line, first = next(lines, (0, ""))
    if first.lstrip().startswith("[") or first.strip() == "{":
        whole = as_bytes("\n".join(block for _, block in blocks(path)))
        try:
            items = msgspec.json.decode(whole if "[" in first else b"[%b]" % whole, type=list[msgspec.Raw])
        except _UNREADABLE as error:
            raise UserError(
                f"{path} is not a JSON list: {error}. Mend it, or write one object a line."
            ) from None
        yield from enumerate((bytes(item).decode(errors="surrogateescape") for item in items), 1)
    elif first:
        yield line, first
        yield from lines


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
