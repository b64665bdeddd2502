"""The history's SQLite file. One gateway writes it, and any number of programs may read it."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from importlib.resources import files
from pathlib import Path
from sqlite3 import Connection, Row
from typing import Any, get_args

import msgspec

from state_schemas.config import Forget
from state_schemas.times import NEVER
from steadfence.erased import Erased
from steadfence.keeping.spans import OF_FIXES, Kind, key_of, packed, span_of, unpacked
from steadfence.streams import REJUDGED, AnyRecord

FILE, ARCHIVE = "history.sqlite", "archive"
"""Their names in the gateway's folder."""
STREAMS = ("events", "stops", "rejected", REJUDGED)
"""Those that the history takes."""

_SCHEMA = (files(__package__) / "schema.sql").read_text()
_EXPIRED_AT_ONCE = 500


def opened(folder: Path) -> Connection:
    """For writing. It makes the file if there is none."""
    (folder / FILE).touch(0o600)
    history = sqlite3.connect(folder / FILE, isolation_level=None, check_same_thread=False)
    history.row_factory = Row
    history.executescript(
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        f"PRAGMA secure_delete = ON; PRAGMA cache_size = -32768; {_SCHEMA}"
    )
    return history


@contextmanager
def reading(folder: Path | None) -> Iterator[Connection]:
    """All that is read within it is of one moment. Where there is no history, it is an empty one."""
    is_there = folder is not None and (folder / FILE).is_file()
    history = sqlite3.connect(folder / FILE if folder and is_there else ":memory:", isolation_level=None)
    history.row_factory = Row
    try:
        history.executescript("BEGIN" if is_there else _SCHEMA)
        yield history
    finally:
        history.close()


def fact(history: Connection, name: str, otherwise: Any = None) -> Any:
    found = history.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
    return msgspec.json.decode(found[0]) if found else otherwise


def set_fact(history: Connection, name: str, value: object) -> None:
    history.execute("REPLACE INTO facts VALUES (?, ?)", [name, msgspec.json.encode(value).decode()])


def tagged(history: Connection, name: str) -> list[Row]:
    """The spans that have this id, or a record with it, or name this person. By chance, it may give another too."""
    return history.execute(
        "SELECT spans.* FROM tags JOIN spans USING (span) WHERE tag = ?", [_tag(name)]
    ).fetchall()


def span_named(history: Connection, kind: Kind, name: str) -> Row | None:
    return next((row for row in tagged(history, name) if (row["kind"], row["id"]) == (kind, name)), None)


def check(record: AnyRecord) -> None:
    """Raises `ValueError` if `take` could not place it in time."""
    if key_of(record):
        span_of([record])


def take(history: Connection, records: Iterable[AnyRecord]) -> None:
    """They may come in any order, and more than once."""
    by_span: dict[tuple[Kind, str], list[AnyRecord]] = {}
    for record in records:
        if key := key_of(record):
            by_span.setdefault(key, []).append(record)
    now = next_change(history)
    for key, new in by_span.items():
        row = span_named(history, *key)
        had = unpacked(row["records"]) if row else []
        known = {getattr(one, "id", None) for one in had}
        # A record that a forget has made nameless stays so, though it comes again.
        if news := {name: one for one in new if (name := getattr(one, "id", None)) not in known}:
            _put(history, key, row, [*had, *news.values()], now)


def forget(history: Connection, request: Forget) -> bool:
    """Says whether it erased anything."""
    theirs = "SELECT * FROM spans WHERE device_id = ? AND (starts_at <= ? OR kind = 'misdated')"
    rows = (
        tagged(history, request.id)
        if request.kind == "person"
        else history.execute(theirs, [request.id, request.starts_at]).fetchall()
    )
    now, has_erased = next_change(history), False
    for row in rows:
        had, erased = (
            sorted(unpacked(row["records"]), key=lambda one: getattr(one, "seq", 0)),
            Erased([request]),
        )
        if (left := [kept for one in had if (kept := erased.left_of(one))]) != had:
            _put(history, (row["kind"], row["id"]), row, left, now)
            has_erased = True
    return has_erased


def expire(history: Connection, before: int, fixes_before: int) -> int:
    """Deletes some of what ended before then, and says how many. A visit that goes on stays, however old."""
    over = "SELECT * FROM spans WHERE kind = ?1 AND ends_at < ?2"
    # The end of a stop says all that its beginning did.
    endless = f"""SELECT * FROM spans INDEXED BY spans_end
        WHERE kind = ?1 AND ends_at = {NEVER} AND starts_at < ?2 AND (kind = 'stop' OR NOT stands)"""
    rows = [
        row
        for kind in get_args(Kind)
        for query in (over, endless)
        for row in history.execute(
            f"{query} LIMIT {_EXPIRED_AT_ONCE}",
            [kind, max(before, fixes_before) if kind in OF_FIXES else before],
        )
    ]
    for row in rows:
        _put(history, (row["kind"], row["id"]), row, [], 0)
    return len(rows)


def scrub(history: Connection) -> None:
    """Gives free pages back to the disk, and empties the write-ahead log, which still holds what was deleted."""
    history.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")


def next_change(history: Connection) -> int:
    """The clock's time, unless that has gone back. So a reader can ask for all that has changed since it last did."""
    [(last,)] = history.execute("SELECT coalesce(max(changed_at), 0) FROM spans")
    return max(int(last) + 1, time.time_ns() // 1_000_000)


def _put(
    history: Connection, key: tuple[Kind, str], row: Row | None, records: Sequence[AnyRecord], now: int
) -> None:
    """Puts these records in the place of the row's. With none, it deletes the row."""
    number, had = (row["span"], _tags(key[1], unpacked(row["records"]))) if row else (None, set())
    if records:
        values = [number, *key, *span_of(records), now, packed(records)]
        number = history.execute(
            "REPLACE INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values
        ).lastrowid
    else:
        history.execute("DELETE FROM spans WHERE span = ?", [number])
    tags = _tags(key[1], records) if records else set()
    history.executemany("DELETE FROM tags WHERE tag = ? AND span = ?", [(tag, number) for tag in had - tags])
    history.executemany("INSERT INTO tags VALUES (?, ?)", [(tag, number) for tag in tags - had])


def _tags(name: str, records: Sequence[AnyRecord]) -> set[int]:
    names = {getattr(one, field, None) for one in records for field in ("id", "person_id", "owner")}
    return {_tag(one) for one in (name, *names) if one}


def _tag(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(errors="replace"), digest_size=6).digest(), signed=True)
