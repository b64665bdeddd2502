"""The state that one file run leaves for the next, in SQLite. Its bytes are those of Flink's state, formats and all."""

import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from state_schemas.codec import Decoder, encode

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS keys (stage TEXT, key BLOB, state BLOB, UNIQUE (stage, key));
    CREATE TABLE IF NOT EXISTS later (stage TEXT, key BLOB, at INTEGER, items BLOB);
"""
State = tuple[list[bytes | None], dict[int, bytes]]
"""A key's cells and pages."""

_decode_state = Decoder[State](State)


class CarriedState:
    """The state that is carried between runs.

    A run works on a copy, which is kept only if the run succeeds. So the database does not have to survive a crash.
    """

    def __init__(self, path: Path) -> None:
        self.database = sqlite3.connect(path, timeout=600, isolation_level=None, check_same_thread=False)
        self.database.executescript(f"PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; {_SCHEMA}")

    def has_any(self, stage: str) -> bool:
        return bool(self.database.execute("SELECT 1 FROM keys WHERE stage = ? LIMIT 1", [stage]).fetchall())

    def get(self, stage: str, key: str) -> State | None:
        query = "SELECT state FROM keys WHERE stage = ? AND key = ?"
        rows = self.database.execute(query, [stage, key.encode()]).fetchall()
        return _decode_state(rows[0][0]) if rows else None

    def put_all(self, stage: str, states: Iterable[tuple[str, State]]) -> None:
        self.database.execute("BEGIN IMMEDIATE")
        for key, state in states:
            names = [stage, key.encode()]
            if any(state[0]):
                self.database.execute(
                    "REPLACE INTO keys (stage, key, state) VALUES (?, ?, ?)", [*names, encode(state)]
                )
            else:
                self.database.execute("DELETE FROM keys WHERE stage = ? AND key = ?", names)
        self.database.execute("COMMIT")

    def keys_of(self, stage: str) -> list[str]:
        return [
            key.decode() for (key,) in self.database.execute("SELECT key FROM keys WHERE stage = ?", [stage])
        ]

    def put_later(self, stage: str, key: str, at: int, items: bytes) -> None:
        """What was sent to a stage before the run's end, but is dated after it."""
        self.database.execute("INSERT INTO later VALUES (?, ?, ?, ?)", [stage, key.encode(), at, items])

    def take_later(self, stage: str, ends_at: int) -> Iterator[tuple[str, bytes]]:
        """Returns all the postponed items of the stage.

        Those dated after `ends_at` also stay stored for the next run.
        """
        rows = self.database.execute("SELECT key, items FROM later WHERE stage = ?", [stage]).fetchall()
        self.database.execute("DELETE FROM later WHERE stage = ? AND at <= ?", [stage, ends_at])
        return ((key.decode(), items) for key, items in rows)

    def close(self) -> None:
        self.database.close()
