"""Carries what the view has taken over into the history, which outlasts it."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection, Row

from state_schemas.config import Forget
from state_schemas.outputs import Overdue, Rejected
from state_schemas.record import replace
from state_schemas.times import NEVER, from_iso
from steadfence.gateway.view.custody import custody_of
from steadfence.keeping import store
from steadfence.repairs import report_repair
from steadfence.streams import AnyRecord, record_in

_PAGE = 5000
_log = logging.getLogger(__name__)


class Lasting:
    """Only the view's one writer may call it. It commits first, so the history is never behind the view."""

    def __init__(self, folder: Path, is_suspect: bool) -> None:
        """A whole check would read a year of visits, so the file gets one only if it `is_suspect`."""
        try:
            self.history = store.opened(folder)
            if (
                is_suspect
                and (verdict := self.history.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok"
            ):
                self.history.close()
                raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        except sqlite3.OperationalError:
            raise  # The disk is full, or the like. That is no reason to give up the file.
        except sqlite3.DatabaseError as error:
            self.history = _afresh(folder, error)
        self._seq = 0
        self._forgets: set[tuple[str, str, int]] = set()
        self._forgets_sum: tuple[object, ...] = ()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.history:
            self.history.execute("BEGIN IMMEDIATE")
            yield self.history

    def turn_to(self, view: Connection) -> None:
        """Goes on where it left off in this view's journal. If that was another view's, it takes all of this one."""
        seq, digest = store.fact(self.history, "journal", (0, ""))
        self._seq = seq * bool(
            view.execute("SELECT 1 FROM journal WHERE seq = ? AND hex(digest) = ?", [seq, digest]).fetchone()
        )

    def follow(self, view: Connection, identity: str | None) -> None:
        """With the `identity` of the topics, it also notes how far into them the history reaches."""
        query = f"SELECT seq, hex(digest), stream, data FROM journal WHERE seq > ? ORDER BY seq LIMIT {_PAGE}"
        while rows := view.execute(query, [self._seq]).fetchall():
            with self.writing() as history:
                store.take(history, (one for row in rows for one in _kept_of(view, row)))
                store.set_fact(history, "journal", rows[-1][:2])
                if identity and len(rows) < _PAGE:
                    positions = view.execute("SELECT stream, partition, next FROM positions")
                    store.set_fact(history, "positions", [identity, [tuple(one) for one in positions]])
            self._seq = rows[-1][0]
        self._follow_forgets(view)

    def _follow_forgets(self, view: Connection) -> None:
        forgotten = "FROM forgotten WHERE kind IN ('device', 'person')"
        if (
            total := tuple(view.execute(f"SELECT count(*), total(at) {forgotten}").fetchone())
        ) == self._forgets_sum:
            return
        forgets = {tuple(row) for row in view.execute(f"SELECT kind, id, at {forgotten}")}
        with self.writing() as history:
            erased = [store.forget(history, Forget(*one)) for one in forgets - self._forgets]
        if any(erased):
            store.scrub(self.history)
        self._forgets, self._forgets_sum = forgets, total

    def doubt_what_is_open(self, view: Connection) -> None:
        """Hides the visits whose EXIT left Kafka while no gateway ran. Call it once the view has caught up."""
        going_on = {
            name for (name,) in view.execute("SELECT visit_id FROM visits WHERE ends_at = ?", [NEVER])
        }
        with self.writing() as history:
            now = store.next_change(history)
            rows = history.execute(
                "SELECT span, id, stands FROM spans WHERE kind = 'visit' AND ends_at = ?", [NEVER]
            )
            changes = [(not stands, now, span) for span, name, stands in rows if stands != (name in going_on)]
            history.executemany("UPDATE spans SET stands = ?, changed_at = ? WHERE span = ?", changes)


def _kept_of(view: Connection, row: Row) -> Iterator[AnyRecord]:
    if row["stream"] not in store.STREAMS:
        return
    try:
        record = record_in(row["data"])
        # Whoever writes to the topics may have written anything, and it must not stop the rest.
        store.check(record)
    except (ValueError, OverflowError) as fault:
        _log.warning("Left a record of %s out of the history: %s", row["stream"], fault)
        return
    # Release 0.2.0 did not always say whose a record was, and a forget must find it.
    if (
        isinstance(record, Overdue | Rejected)
        and not record.person_id
        and record.device_id
        and record.issued_at
    ):
        with suppress(sqlite3.OperationalError):  # Nor did its view know.
            holder = custody_of(view, record.device_id).at(from_iso(record.issued_at))
            record = replace(record, person_id=holder)
    yield record


def _afresh(folder: Path, error: Exception) -> Connection:
    aside = folder / f"damaged-history-{len(list(folder.glob('damaged-history-*'))) + 1}"
    aside.mkdir()
    for path in folder.glob(f"{store.FILE}*"):
        path.rename(aside / path.name)
    report_repair(
        f"The history {folder / store.FILE} is damaged ({error}), and has been moved to {aside}. A new one begins "
        "with what Kafka still holds. `steadfence restore` brings back the rest from a backup."
    )
    return store.opened(folder)
