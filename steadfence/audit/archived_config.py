"""The config topic's records as an archive keeps them."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from job.errors import UserError
from job.kafka.config_log import Entry
from job.kafka.erasure import erased_offsets
from job.kafka.logged_config import edits_in, formats_in, releases_in
from state_schemas.times import from_iso, to_iso


class _Line(msgspec.Struct):
    offset: int
    logged_at: str
    message: str


def write_entries(entries: Iterable[Entry], path: Path) -> None:
    """What a `forget` has ended is left out, even while the topic still has it."""
    entries = list(entries)
    formats, erased = formats_in(entries), erased_offsets(entries)
    lines = [
        _Line(entry.offset, to_iso(entry.logged_at), entry.payload.decode())
        for entry in entries
        if entry.payload
        and entry.offset not in erased
        and (edits_in([entry], formats) or releases_in([entry]))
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
