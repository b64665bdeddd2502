"""Lets the view's past go, as the topics do. What is open stays, and so does the config that the history needs."""

from state_schemas.times import DAY_MS, NEVER
from steadfence.gateway.view.database import Connection
from steadfence.keeping.terms import RECENT_MS, Terms

_BATCH = 2000


def prune(view: Connection, now: int, terms: Terms) -> bool:
    """Some of what is too old. False once there is no more."""
    old = {"old": now - terms.recent_ms, "gone": now - terms.keep_ms, "batch": _BATCH, "kept": RECENT_MS}
    old["longest"] = 365 * DAY_MS
    # The events of a visit stay for as long as it does.
    gone = view.execute(
        """DELETE FROM journal WHERE seq IN (
            SELECT seq FROM journal WHERE issued_at < :old
            AND NOT EXISTS (SELECT 1 FROM visits WHERE visit_id = journal.visit_id AND ends_at >= :old) LIMIT :batch)
        RETURNING offset + 1, stream, partition""",
        old,
    ).fetchall()
    view.executemany(
        "UPDATE positions SET floor = max(floor, ?) WHERE stream = ? AND partition = ?", map(tuple, gone)
    )
    view.execute("DELETE FROM visits WHERE starts_at < :old AND ends_at < :old", old)
    if len(gone) == _BATCH:
        return True
    silent = "SELECT device_id FROM devices WHERE seen_at < :old AND device_id NOT IN (SELECT device_id FROM inside)"
    for rows in (
        "near WHERE NOT is_near AND issued_at < :old",
        "tracks WHERE ts < :old",
        f"devices WHERE device_id IN ({silent})",
        # The one before the week says whose the next fix is, and those within a visit say when it changed hands.
        """tenures AS own WHERE NOT is_listed AND since < :old AND (
            device_id NOT IN (SELECT device_id FROM devices) OR EXISTS (
                SELECT 1 FROM tenures WHERE device_id = own.device_id AND NOT is_listed AND since > own.since
                AND since < :old AND NOT EXISTS (
                    SELECT 1 FROM visits WHERE device_id = own.device_id AND starts_at < tenures.since)))""",
        "forgotten WHERE kind = 'visit' AND at < :old - :kept",
        # A visit in the history needs its terms, though it began long before the history does.
        """fences WHERE (ends_at < :gone - :longest OR features IS NULL AND starts_at < :gone - :longest)
            AND NOT EXISTS (SELECT 1 FROM visits
                WHERE fence_id = fences.fence_id AND owner = fences.owner AND starts_at < :old)""",
        "bookings WHERE due_at < :gone - :kept",
    ):
        view.execute(f"DELETE FROM {rows}", old)
    return False


def doubt_what_is_open(view: Connection, now: int) -> None:
    """After a long pause, the end of something may have left every topic. So `open` is read from its start."""
    if view.execute(
        "SELECT 1 FROM positions WHERE stream = 'open' AND read_at < ?", [now - RECENT_MS]
    ).fetchone():
        view.execute(
            "DELETE FROM journal WHERE visit_id IN (SELECT visit_id FROM visits WHERE ends_at = ?)", [NEVER]
        )
        view.execute("DELETE FROM visits WHERE ends_at = ?", [NEVER])
        view.execute("UPDATE devices SET inside_seq = NULL")
        for rows in ("inside", "near", "positions WHERE stream = 'open'"):
            view.execute(f"DELETE FROM {rows}")
