"""Copies each change of the history to the tables.

A round finds the devices of which anything has changed, and writes each one's rows again from the first change on. It
notes its progress last, so a round that is cut short is simply done again.
"""

import time
from collections.abc import Callable, Iterable
from sqlite3 import Connection

from state_schemas.config import Forget
from state_schemas.times import DAY_MS, NEVER
from steadfence.gateway.view.follower import now_ms
from steadfence.gateway.view.stops import stretches_of
from steadfence.gateway.view.visits import Asked, page_of
from steadfence.postgres.tables import TABLES, VISITS, Database, Tables
from steadfence.tables.period import Period
from steadfence.tables.stops import STOPS, TRIPS, row_of

_REFRESH_S = 60
"""How often the rows that are not final are written again, for their length so far and their status."""
_FORGET_FOR_MS = 120_000
"""A forget is repeated for this long, since a round may have read the history just before it."""
_PAGE = 5000


class Copier:
    def __init__(self, database: Database, schema: str) -> None:
        self._database, self._tables = database, Tables(database, schema)
        self._refreshed_at = -float(_REFRESH_S)
        self._forgotten: set[tuple[str, str, int]] = set()

    def copy(self, view: Connection, is_stopping: Callable[[], bool]) -> None:
        """One round. `view` has the history attached."""
        began_at, had = now_ms(), self._tables.progress()
        [(changed_at,)] = view.execute("SELECT coalesce(max(changed_at), 0) FROM spans")
        # Edits that are logged in the same millisecond may reach the view one after another.
        [(booked_at,)] = view.execute(
            "SELECT coalesce(max(edited_at), 0) FROM bookings WHERE edited_at < ?", [began_at - 10_000]
        )
        for device_id, since in self._changed(view, *had).items():
            if is_stopping():
                return
            with view, self._database.transaction():
                view.execute("BEGIN")
                self._copy_device(view, device_id, since)
        forgets = {
            tuple(row)
            for row in view.execute("SELECT kind, id, at FROM forgotten WHERE kind IN ('device', 'person')")
        }
        self._tables.forget([Forget(*one) for one in forgets - self._forgotten])
        self._forgotten = {one for one in forgets if one[2] < began_at - _FORGET_FOR_MS}
        if (changed_at, booked_at) != tuple(had):
            self._tables.set_progress(changed_at, booked_at)

    def _changed(self, view: Connection, changed_at: int, booked_at: int) -> dict[str, int]:
        changes: list[Iterable[tuple[str, int]]] = [
            view.execute(
                """SELECT device_id, min(starts_at) FROM spans INDEXED BY spans_change
                WHERE changed_at > ? AND kind IN ('visit', 'stop') GROUP BY device_id""",
                [changed_at],
            ),
            # An appointment may be made, moved or called off after the visit that it is for.
            view.execute(
                f"""SELECT device_id, min(old.opens_at) - {DAY_MS}
                FROM bookings AS new INDEXED BY bookings_edit JOIN bookings AS old USING (device_id, id)
                WHERE new.edited_at > ? GROUP BY device_id""",
                [booked_at],
            ),
        ]
        if time.monotonic() > self._refreshed_at + _REFRESH_S:
            self._refreshed_at = time.monotonic()
            changes.append(self._tables.unsettled())
        firsts: dict[str, int] = {}
        for device_id, since in (one for own in changes for one in own):
            firsts[device_id] = min(since, firsts.get(device_id, NEVER))
        return firsts

    def _copy_device(self, view: Connection, device_id: str, since: int) -> None:
        def known(kind: str) -> list[str]:
            query = "SELECT id FROM spans WHERE device_id = ? AND kind = ? AND starts_at >= ?"
            return [name for (name,) in view.execute(query, [device_id, kind, since])]

        now, asked, after = now_ms(), Asked({"device_id": device_id}, since, NEVER), None
        visits: list[tuple[object, ...]] = []
        while True:
            rows, metadata, after = page_of(view, asked, after, _PAGE, now)
            visits += ((*row, own) for row, own in zip(rows, metadata, strict=True))
            if after is None:
                break
        self._tables.put(VISITS, visits, known("visit"))
        # A trip has the id of the stop at its end.
        for table, sort in zip(TABLES[1:], (STOPS, TRIPS), strict=True):
            stretches = stretches_of(view, sort, device_id, None, Period(since), now)
            self._tables.put(
                table,
                (row_of(one, (one.span.starts_at, one.span.ends_at)) for one in stretches),
                known("stop"),
            )
