"""The history's stops and trips, and the view's forecasts."""

from collections.abc import Iterator
from typing import Any

from state_schemas.outputs import StopEvent
from state_schemas.times import to_iso
from steadfence.gateway.view.custody import custody_of
from steadfence.gateway.view.database import Connection, Database
from steadfence.gateway.view.visits import hear, recent_settings
from steadfence.keeping.spans import unpacked
from steadfence.tables.finality import final_before
from steadfence.tables.period import Period
from steadfence.tables.stops import Sort, Stretch, row_of
from udfs.device.progress import AROUND_MS

_WHOSE = "(:device = '' OR device_id = :device) AND (:person = '' OR person_id = :person)"


def days_of(
    database: Database, sort: Sort, names: dict[str, str], period: Period, after: str, now: int
) -> Iterator[tuple[str, list[tuple[Any, ...]]]]:
    """Each device after that id, in order, with its rows. `names` has a `device`, `person` and `fence`, or blanks."""
    index = "spans_person" if names["person"] else "spans_device"
    whose = "person_id = :person AND" if names["person"] else ""
    following = f"SELECT min(device_id) FROM spans INDEXED BY {index} WHERE {whose} device_id > :after"
    while True:
        with database.reading() as view:
            after = names["device"] or view.execute(following, names | {"after": after}).fetchone()[0]
            if after is None:
                return
            stretches = stretches_of(view, sort, after, names["person"] or None, period, now)
        chosen = (one for one in stretches if not names["fence"] or names["fence"] in one.fence_ids)
        yield after, [row_of(one, share) for one in chosen if (share := period.share(one.span))]
        if names["device"]:
            return


def stretches_of(
    view: Connection, sort: Sort, device_id: str, person_id: str | None, period: Period, now: int
) -> list[Stretch]:
    """Those that begin in the period, and one or two on either side, since a trip needs the stop at each end."""
    own = "FROM spans WHERE device_id = :device AND kind = 'stop' AND stands"
    query = f"""SELECT records {own}
        AND starts_at >= coalesce((SELECT max(starts_at) {own} AND starts_at < :start), :start)
        AND starts_at <= coalesce((SELECT min(starts_at) {own} AND starts_at >= :end), :end)"""
    rows = view.execute(query, {"device": device_id, "start": period.start, "end": period.end})
    records = (one for (stored,) in rows for one in unpacked(stored) if isinstance(one, StopEvent))
    theirs = (one for one in records if person_id in (None, one.person_id))
    stretches = sort.made_of(theirs, now, final_before(now, recent_settings(view, now)))
    for span in (one.span for one in stretches if one.span.status == "open"):
        hear(view, span, person_id)
        if (
            span.person_id
            and (until := custody_of(view, span.device_id).left(span.person_id, span.starts_at)) < now
        ):
            span.status, span.ends_at = "handed_over", max(until, span.starts_at)
    return stretches


def latest_forecasts(
    database: Database, names: dict[str, str], after: list[str], limit: int, now: int
) -> list[Any]:
    """The newest record of each appointment that is still expected, by appointment and device."""
    query = f"""SELECT data, appointment_id, device_id FROM (
            SELECT data, data ->> 'appointment_id' AS appointment_id, device_id, person_id, fence_id, max(seq)
            FROM journal WHERE stream = 'forecasts' AND (:device = '' OR device_id = :device) GROUP BY 2, 3, 5
        ) WHERE data ->> 'status' = 'expected' AND data ->> 'by' > :long_past
        AND {_WHOSE} AND :fence IN ('', fence_id)
        AND :appointment IN ('', appointment_id) AND (appointment_id, device_id) > (:first, :second)
        ORDER BY 2, 3 LIMIT :limit"""
    return database.rows(
        query,
        names | {"long_past": to_iso(now - AROUND_MS), "first": after[0], "second": after[1], "limit": limit},
    )
