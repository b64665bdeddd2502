"""Where a results folder stands, kept with the job's state in `inputs/state.sqlite`."""

import mmap
import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import closing
from hashlib import blake2b
from pathlib import Path

import msgspec
from msgspec import Struct

from job.errors import UserError
from state_schemas.codec import Decoder, UnknownFormatError, encode
from state_schemas.config import Logged
from state_schemas.times import to_iso
from steadfence.inputs import Inputs
from udfs.storage.carried import CarriedState

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS bookmark (id INTEGER PRIMARY KEY, record BLOB);
    CREATE TABLE IF NOT EXISTS rejected (digest BLOB PRIMARY KEY) WITHOUT ROWID;
"""


class Bookmark(Struct, array_like=True):
    ends_at: int
    config: list[Logged]
    sizes: dict[str, tuple[int, int]]
    """By stream, the bytes that are settled, and all. The rest was issued after `ends_at`, and is done again."""
    runs: int
    held: tuple[int, int]
    """How many fixes that rest used, and found repeated."""


def bookmark_of(out: Path) -> Bookmark:
    path, afresh = Inputs(out).state_path, "Run all the files again, with --overwrite in place of --resume."
    if not path.is_file():
        raise UserError(
            f"{out} holds results but no state to go on from, as after a replay, a run with --config, or one of "
            f"release 0.1.0. {afresh}"
        )
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            [(record,)] = database.execute("SELECT record FROM bookmark").fetchall()
        bookmark = Decoder[Bookmark](Bookmark)(record)
    except (sqlite3.Error, ValueError, UnknownFormatError) as error:
        raise UserError(f"Cannot read {path}: {str(error).rstrip('.')}. {afresh}") from None
    for stream, (_, size) in bookmark.sizes.items():
        if not (file := out / f"{stream}.jsonl").is_file() or file.stat().st_size != size:
            raise UserError(f"{file} is not as the last run left it. Put it back. Or else: {afresh}")
    return bookmark


def save_bookmark(carried: CarriedState, bookmark: Bookmark) -> None:
    carried.database.executescript(_SCHEMA)
    carried.database.execute("REPLACE INTO bookmark VALUES (1, ?)", [encode(bookmark)])


def not_yet_rejected(carried: CarriedState, lines: Iterable[bytes]) -> Iterator[bytes]:
    """Leaves out what an earlier run rejected, though it was on another line of another file."""
    database = carried.database
    database.executescript(f"{_SCHEMA} CREATE TEMP TABLE fresh (digest BLOB); BEGIN")
    for line in lines:
        content = msgspec.json.decode(line) | {"origin": None, "issued_at": None}
        digest = [blake2b(msgspec.json.encode(content), digest_size=12).digest()]
        if not database.execute("SELECT 1 FROM rejected WHERE digest = ?", digest).fetchall():
            database.execute("INSERT INTO fresh VALUES (?)", digest)
            yield line
    database.executescript("INSERT OR IGNORE INTO rejected SELECT * FROM fresh; DROP TABLE fresh")


def settled_bytes(path: Path, ends_at: int) -> int:
    """Of a stream that is in order of `issued_at`: how much was issued by then."""
    if not (size := path.stat().st_size):
        return 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:

        def is_later(place: int) -> bool:
            line = text[text.rfind(b"\n", 0, place) + 1 : text.find(b"\n", place)]
            return bool(msgspec.json.decode(line)["issued_at"] > to_iso(ends_at))

        return bisect_left(range(size), True, key=is_later)
