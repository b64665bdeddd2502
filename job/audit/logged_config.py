"""The config topic's records as a job takes them, and as an archive keeps them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from job.errors import UserError
from job.kafka.config_log import Entry
from state_schemas.config import Edit, Link
from state_schemas.outputs import Rejected
from state_schemas.release import Release
from state_schemas.times import from_iso, to_iso
from udfs.config_messages import decode_release


class _Line(msgspec.Struct):
    offset: int
    logged_at: str
    message: str


def decoded(entries: Iterable[Entry]) -> Iterator[tuple[Entry, Edit | Link]]:
    """What the job takes from each entry."""
    for entry in entries:
        for edit in entry.decoded():
            if not isinstance(edit, Rejected):
                yield entry, replace(edit, order=entry.offset) if isinstance(edit, Link) else edit


def edits_in(entries: Iterable[Entry]) -> list[Edit | Link]:
    return [edit for _, edit in decoded(entries)]


def releases_in(entries: Iterable[Entry]) -> list[Release]:
    return [found for entry in entries if (found := decode_release(entry.payload, entry.logged_at))]


def write_entries(entries: Iterable[Entry], path: Path) -> None:
    lines = [
        _Line(entry.offset, to_iso(entry.logged_at), entry.payload.decode())
        for entry in entries
        if entry.payload and (edits_in([entry]) or releases_in([entry]))
    ]
    draft = path.with_name(f".{path.name}")
    draft.write_bytes(msgspec.json.Encoder().encode_lines(lines))
    draft.replace(path)


def read_entries(path: Path) -> list[Entry]:
    try:
        lines = msgspec.json.Decoder(_Line).decode_lines(path.read_bytes())
        return [Entry(path.name, n.offset, from_iso(n.logged_at), n.message.encode()) for n in lines]
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise UserError(f"{path} is not the config.jsonl of an archive: {error}.") from None
