"""The view's SQLite file: one writer at a time, and any number of readers that never wait for it."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from zlib import crc32

from job.errors import UserError

Connection = sqlite3.Connection
Row = sqlite3.Row

_SCHEMA = (files(__package__) / "schema.sql").read_text()


class Database:
    def __init__(self, folder: Path, identity: str) -> None:
        """`identity` names the topics. A file that is of others, or has another schema, is started afresh."""
        self._path, version = folder / "view.sqlite", crc32((_SCHEMA + identity).encode()) >> 1
        self._lock, self._local = threading.Lock(), threading.local()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self._version() != version:
                for path in folder.glob("view.sqlite*"):
                    path.unlink()
                self._path.touch(0o600)
                with closing(self._connect()) as new:
                    new.executescript(
                        f"PRAGMA journal_mode = WAL; {_SCHEMA} PRAGMA user_version = {version};"
                    )
        except OSError as error:
            raise UserError(
                f"Cannot keep the view in {folder}: {error.strerror}. Choose another --data."
            ) from None
        self._writer = self._connect()
        # A crash may lose the last writes, and their positions with them, so they are only read again.
        self._writer.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -65536"
        )

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._lock, self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """All that is read within it is of one moment. Do not `await` within it."""
        if not hasattr(self._local, "reader"):
            self._local.reader = self._connect()
        with self._local.reader as reader:
            reader.execute("BEGIN")
            yield reader

    def rows(self, query: str, values: Sequence[object] | dict[str, object] = ()) -> list[Row]:
        with self.reading() as reader:
            return reader.execute(query, values).fetchall()

    def scrub(self) -> None:
        """Empties the write-ahead log, which still holds what was deleted."""
        with self._lock:
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _connect(self) -> Connection:
        connection = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        connection.row_factory = Row
        return connection

    def _version(self) -> int | None:
        try:
            with closing(self._connect()) as connection:
                return int(connection.execute("PRAGMA user_version").fetchone()[0])
        except sqlite3.DatabaseError:
            return None
