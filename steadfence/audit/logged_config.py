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
from udfs.config.messages import decode_config, decode_release
from udfs.fences.formats import Formats


class _Line(msgspec.Struct):
    offset: int
    logged_at: str
    message: str


def formats_in(entries: Iterable[Entry]) -> Formats:
    return Formats((entry.offset, release) for entry in entries for release in releases_in([entry]))


def decoded(entries: Iterable[Entry], formats: Formats | None = None) -> Iterator[tuple[Entry, Edit | Link]]:
    """What the job takes from each entry. For a part of the log, give the `formats` of the whole."""
    entries = list(entries)
    formats = formats or formats_in(entries)
    for entry in entries:
        for edit in decode_config(
            entry.payload, entry.logged_at, "", formats.of(entry.offset, entry.payload)
        ):
            if not isinstance(edit, Rejected):
                yield entry, replace(edit, order=entry.offset) if isinstance(edit, Link) else edit


def edits_in(entries: Iterable[Entry], formats: Formats | None = None) -> list[Edit | Link]:
    return [edit for _, edit in decoded(entries, formats)]


def releases_in(entries: Iterable[Entry]) -> list[Release]:
    return [found for entry in entries if (found := decode_release(entry.payload, entry.logged_at))]


def write_entries(entries: Iterable[Entry], path: Path) -> None:
    entries = list(entries)
    formats = formats_in(entries)
    lines = [
        _Line(entry.offset, to_iso(entry.logged_at), entry.payload.decode())
        for entry in entries
        if entry.payload and (edits_in([entry], formats) or releases_in([entry]))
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
