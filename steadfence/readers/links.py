"""Links from CSV or JSON Lines."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import gettempdir

import msgspec

from job.errors import UserError
from state_schemas.config import Link
from state_schemas.outputs import Rejected
from steadfence.readers.database import scratch_database
from steadfence.readers.header import Columns, find_header
from steadfence.readers.json_lines import is_json_lines
from steadfence.readers.lines import as_bytes, numbered_lines, require_file
from steadfence.readers.rows import fault_in, typed_rows
from udfs.admission.messages import as_text
from udfs.admission.values import Refusal
from udfs.config.links import BAD_LINK, FIELDS, parse_link

_NAMES = {name: name for name in FIELDS} | {"enter_m": "near_m", "exit_m": "far_m"}
_NEAR_MISS = re.compile(
    r"(near|far|enter|exit|cooldown|moved)_?\(?(k?m|mi|ft|miles|met(er|re)s|m?s|secs?|seconds|mins?|minutes|h|hours)?\)?"
    r"|remove"
).fullmatch

_Row = tuple[int, str, Mapping[str, object] | str, str]
"""Its line, its text, its fields or why it has none, and the marks that might stand for thousands."""


@dataclass(frozen=True)
class LinkFile:
    links: list[Link]
    """One for each pair, as its last usable row has it. Some may be `removed`."""
    refused: list[Rejected]


def read_links(path: Path) -> LinkFile:
    require_file(path)
    name = as_text(os.fsencode(path.name))
    links: dict[tuple[str, str], Link] = {}
    refused = []
    for line, text, fields, groupings in _objects(path) if is_json_lines(path) else _rows(path):
        try:
            if isinstance(fields, str):
                raise Refusal(BAD_LINK, fields)
            link = parse_link(fields, groupings)
        except Refusal as refusal:
            record = as_text(as_bytes(text))
            refused.append(
                Rejected(reason=BAD_LINK, detail=refusal.detail, origin=f"{name}:{line}", record=record)
            )
        else:
            links[link.a, link.b] = link
    return LinkFile(list(links.values()), refused)


def _word(name: str) -> str:
    return name.strip().lower().replace(" ", "_").replace("-", "_")


@lru_cache(256)
def _field_for(name: str) -> str | None:
    return _NAMES.get(_word(name))


@lru_cache(256)
def _near_miss(name: str) -> str | None:
    """Other columns are the user's own, but to pass over `near_km` would silently give the default."""
    if _field_for(name) or not _NEAR_MISS(_word(name)):
        return None
    return f"{name!r} would be ignored. Use {', '.join(FIELDS[2:])}, with metres and seconds"


def _rows(path: Path) -> Iterator[_Row]:
    with scratch_database(Path(gettempdir())) as database:
        header = find_header(path, database, Columns(("a", "b"), _field_for, "link"))
    for complaint in filter(None, map(_near_miss, header.names)):
        raise UserError(f"{path}:{header.line}: the column {complaint}.")
    groupings = "," if header.separator == "," else ",."
    places = header.places.items()
    shortest = max(header.places["a"], header.places["b"]) + 1
    for line, text, row in typed_rows(path, header, shortest):
        yield line, text, fault_in(text, row, header) or {name: row[n] for name, n in places}, groupings


def _objects(path: Path) -> Iterator[_Row]:
    for line, text in numbered_lines(path):
        if text.strip():
            fields = _fields_in(text)
            if isinstance(fields, str) and text.lstrip().startswith("["):
                raise UserError(f"{path}:{line} starts a JSON list. Write one object a line, with a and b.")
            yield line, text, fields, ","


def _fields_in(text: str) -> dict[str, object] | str:
    try:
        found = msgspec.json.decode(as_bytes(text), type=dict[str, object])
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        return f"it is not a JSON object in UTF-8: {error}"
    fields = {}
    for key, value in found.items():
        if field := _field_for(key):
            if field in fields:
                return f"it has two keys for {field}"
            fields[field] = value
        elif complaint := _near_miss(key):
            return f"the key {complaint}"
    return fields
