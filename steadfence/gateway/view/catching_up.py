"""Where a subscriber starts: from a snapshot of what is open, or from the journal after its cursor."""

from typing import Any

from steadfence.gateway.hub import Interest
from steadfence.gateway.view.database import Connection, Database
from steadfence.gateway.view.items import Item, Positions
from steadfence.gateway.view.present import DEVICES, INSIDE, NEARBY, as_device, as_plain, is_still_theirs

MOST_IN_A_SNAPSHOT = 10_000
_PAGE_ITEMS, _PAGE_CHARS = 500, 256 * 1024


class Gone(Exception):
    """The journal no longer reaches back to the cursor."""


def snapshot_of(database: Database, interest: Interest) -> tuple[int, Positions, dict[str, Any]]:
    """With the journal's last seq and the positions of that same moment."""
    subject = [interest.grant.subject] if interest.grant.scope == "person" else []
    of_devices = [("device_id", interest.devices), ("person_id", interest.people), ("person_id", subject)]
    with database.reading() as view:

        def rows(query: str, *filters: tuple[str, Any]) -> list[Any]:
            where, values = _where(*filters)
            return view.execute(
                f"SELECT * FROM ({query}) WHERE {where} LIMIT ?", [*values, MOST_IN_A_SNAPSHOT + 1]
            ).fetchall()

        inside = rows(INSIDE, *of_devices, ("fence_id", interest.fences))
        inside = [row for row in inside if not subject or is_still_theirs(view, row)]
        devices = (
            []
            if interest.fences or not interest.streams & {"fixes", "signal"}
            else rows(f"{DEVICES} WHERE ts IS NOT NULL", *of_devices, ("position_of", subject))
        )
        has_pairs = "proximity" in interest.streams and not (interest.devices or interest.fences)
        nearby = rows(NEARBY, ("person_id", interest.people), ("person_id", subject)) if has_pairs else []
        parts = {
            "inside": map(as_plain, inside),
            "nearby": map(as_plain, nearby),
            "devices": map(as_device, devices),
        }
        data: dict[str, Any] = {name: list(part)[:MOST_IN_A_SNAPSHOT] for name, part in parts.items()}
        data["truncated"] = max(map(len, (inside, devices, nearby))) > MOST_IN_A_SNAPSHOT
        return _last_seq(view), _positions(view, "next"), data


def first_seq(database: Database, positions: Positions) -> int:
    """Of the records that the cursor does not count in."""
    first = (
        "SELECT seq FROM journal WHERE stream = ? AND partition = ? AND offset >= ? ORDER BY offset LIMIT 1"
    )
    with database.reading() as view:
        found = (
            view.execute(first, [*place, positions.get(place, 0)]).fetchone()
            for place in _positions(view, "next")
        )
        return min((int(row[0]) for row in found if row), default=_last_seq(view) + 1)


def page_after(
    database: Database, interest: Interest, seq: int, positions: Positions
) -> tuple[list[Item], int, Positions | None]:
    """Some that it may want, the seq that they reach, and if those are the last, the view's positions."""
    where, values = _where(
        ("+stream", interest.streams), ("+device_id", interest.devices), ("fence_id", interest.fences)
    )
    if interest.grant.scope == "person":
        where, values = (
            f"{where} AND coalesce(recipient, person_id) = ?",
            [*values, interest.grant.subject],
        )
    with database.reading() as view:
        floors = _positions(view, "floor").items()
        if any(place[0] in interest.streams and positions.get(place, 0) < floor for place, floor in floors):
            raise Gone
        columns = "stream, data, device_id, person_id, recipient, fence_id, owner, seq, partition, offset"
        items, chars = [], 0
        for row in view.execute(
            f"SELECT {columns} FROM journal WHERE seq > ? AND {where} ORDER BY seq", [seq, *values]
        ):
            items.append(item := Item(*row))
            chars += len(item.data)
            if len(items) >= _PAGE_ITEMS or chars > _PAGE_CHARS:
                return items, item.seq, None
        return items, max(seq, _last_seq(view)), _positions(view, "next")


def _where(*filters: tuple[str, Any]) -> tuple[str, list[str]]:
    """Each column must have one of its values, unless it is given none."""
    given = [(column, list(values)) for column, values in filters if values]
    tests = [f"{column} IN ({', '.join('?' * len(values))})" for column, values in given]
    return " AND ".join(tests) or "TRUE", [value for _, values in given for value in values]


def _positions(view: Connection, column: str) -> Positions:
    return {
        (stream, number): at
        for stream, number, at in view.execute(f"SELECT stream, partition, {column} FROM positions")
    }


def _last_seq(view: Connection) -> int:
    return int(view.execute("SELECT coalesce(max(seq), 0) FROM journal").fetchone()[0])
