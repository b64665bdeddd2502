"""The view's SQLite file, and the history's beside it: one writer at a time, and readers that never wait for it."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from zlib import crc32

from job.errors import UserError
from state_schemas.times import BEGINNING_OF_TIME
from steadfence.gateway.view.lasting import Lasting
from steadfence.keeping import store
from steadfence.repairs import report_repair

Connection = sqlite3.Connection
Row = sqlite3.Row

FILE = "view.sqlite"

_SCHEMA = (files(__package__) / "schema.sql").read_text()
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def connection_to(folder: Path, with_history: bool = False) -> Connection:
    connection = sqlite3.connect(folder / FILE, isolation_level=None, check_same_thread=False)
    connection.row_factory = Row
    connection.create_function(
        "casefold", 1, str.casefold, deterministic=True
    )  # SQLite's `lower` knows only ASCII.
    if with_history:
        connection.execute("ATTACH ? AS history", [str(folder / store.FILE)])
    return connection


def is_built(folder: Path) -> bool:
    """For another process: whether there is a view that has caught up with the topics once."""
    if not (folder / FILE).exists():
        return False
    with closing(connection_to(folder)) as view:
        return bool(view.execute("PRAGMA application_id").fetchone()[0])


def mark_built(view: Connection) -> None:
    view.execute("PRAGMA application_id = 1")


class Database:
    def __init__(self, folder: Path, identity: str) -> None:
        """`identity` names the topics. A view that is damaged, is of others or has another schema is started afresh."""
        self.folder, self._path, version = folder, folder / FILE, crc32((_SCHEMA + identity).encode()) >> 1
        self._damage_note = folder / f"{FILE}-damage"
        """Tells the next start of damage that a query met, which SQLite's own check may not see."""
        self._lock, self._local = threading.Lock(), threading.local()
        self.is_damaged = False
        """A query has met damage. Only opening the file again mends that."""
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.lasting = Lasting(folder, self._damage_note.exists())
            if not self._is_usable(version):
                self._rescue()
                for path in folder.glob(f"{FILE}*"):
                    path.unlink()
                self._path.touch(0o600)
                with closing(connection_to(folder)) as new:
                    new.executescript(
                        f"PRAGMA journal_mode = WAL; {_SCHEMA} PRAGMA user_version = {version};"
                    )
        except (OSError, sqlite3.OperationalError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            raise UserError(f"Cannot keep the view in {folder}: {why}. Choose another --data.") from None
        self._writer = connection_to(folder)
        # A crash may lose the last writes, and their positions with them, so they are only read again.
        self._writer.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -65536"
        )
        self.lasting.turn_to(self._writer)
        self._follow_forgets()

    def _follow_forgets(self) -> None:
        """Keeps `last_forget_at` in memory, so that a fix from after it, as nearly all are, needs no query."""
        [stored] = self._writer.execute("SELECT max(at) FROM forgotten").fetchone()
        self.last_forget_at: int = BEGINNING_OF_TIME if stored is None else stored

        def note(at: int) -> None:
            self.last_forget_at = max(self.last_forget_at, at)

        self._writer.create_function("note_forget", 1, note)
        for change in ("INSERT", "UPDATE"):
            self._writer.execute(
                f"CREATE TEMP TRIGGER on_{change} AFTER {change} ON forgotten BEGIN SELECT note_forget(new.at); END"
            )

    def _rescue(self) -> None:
        """The view of an earlier release may hold the ENTER of a long visit, which Kafka no longer does."""
        with suppress(sqlite3.DatabaseError, UnicodeDecodeError), closing(connection_to(self.folder)) as old:
            if not self._damage(old):
                self.lasting.turn_to(old)
                self.lasting.follow(old, None)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._noting_damage(), self._lock, self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """It has the history's tables too. All that is read within it is of one moment. Do not `await` within it."""
        if not hasattr(self._local, "reader"):
            self._local.reader = connection_to(self.folder, with_history=True)
        with self._noting_damage(), self._local.reader as reader:
            reader.execute("BEGIN")
            yield reader

    def rows(self, query: str, values: Sequence[object] | dict[str, object] = ()) -> list[Row]:
        with self.reading() as reader:
            return reader.execute(query, values).fetchall()

    def scrub(self) -> None:
        """Empties the write-ahead logs, which still hold what was deleted."""
        with self._noting_damage(), self._lock:
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            store.scrub(self.lasting.history)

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

    def _is_usable(self, version: int) -> bool:
        if not self._path.exists():
            return False
        try:
            with closing(connection_to(self.folder)) as connection:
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
