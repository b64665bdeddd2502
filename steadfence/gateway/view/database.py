"""The view's SQLite file: one writer at a time, and any number of readers that never wait for it."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from zlib import crc32

from job.errors import UserError
from steadfence.repairs import report_repair

Connection = sqlite3.Connection
Row = sqlite3.Row

_SCHEMA = (files(__package__) / "schema.sql").read_text()
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Database:
    def __init__(self, folder: Path, identity: str) -> None:
        """`identity` names the topics. A file that is damaged, is of others or has another schema is started afresh."""
        self._path, version = folder / "view.sqlite", crc32((_SCHEMA + identity).encode()) >> 1
        self._damage_note = folder / "view.sqlite-damage"
        """Tells the next start of damage that a query met, which SQLite's own check may not see."""
        self._lock, self._local = threading.Lock(), threading.local()
        self.is_damaged = False
        """A query has met damage. Only opening the file again mends that."""
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._is_usable(version):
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
        with self._noting_damage(), self._lock, self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """All that is read within it is of one moment. Do not `await` within it."""
        if not hasattr(self._local, "reader"):
            self._local.reader = self._connect()
        with self._noting_damage(), self._local.reader as reader:
            reader.execute("BEGIN")
            yield reader

    def rows(self, query: str, values: Sequence[object] | dict[str, object] = ()) -> list[Row]:
        with self.reading() as reader:
            return reader.execute(query, values).fetchall()

    def scrub(self) -> None:
        """Empties the write-ahead log, which still holds what was deleted."""
        with self._noting_damage(), self._lock:
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            # The low byte is the kind of error. One that Python raised itself has no code.
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                self._damage_note.write_text(str(error))
                self.is_damaged = True
            raise

    def _connect(self) -> Connection:
        connection = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        connection.row_factory = Row
        return connection

    def _is_usable(self, version: int) -> bool:
        if not self._path.exists():
            return False
        try:
            with closing(self._connect()) as connection:
                found = connection.execute("PRAGMA user_version").fetchone()[0]
                if found not in (0, version):
                    return False
                damage = self._damage(connection) if found else "it is empty"
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            damage = str(error)
        if damage:
            report_repair(f"The view {self._path} is damaged ({damage}). Building it again from Kafka.")
        return not damage

    def _damage(self, connection: Connection) -> str | None:
        if self._damage_note.exists():
            return self._damage_note.read_text()
        # It reads every page, and compares each index with its table.
        verdict: str = connection.execute("PRAGMA integrity_check(1)").fetchone()[0]
        return None if verdict == "ok" else verdict.splitlines()[-1]
