"""The view's stops, trips and forecasts, from its journal."""

from collections.abc import Iterator
from typing import Any

import msgspec

from state_schemas.outputs import StopEvent
from state_schemas.times import to_iso
from steadfence.gateway.view.custody import custody_of
from steadfence.gateway.view.database import Connection, Database
from steadfence.gateway.view.visits import hear, recent_settings
from steadfence.visits.finality import final_before
from steadfence.visits.period import Period
from steadfence.visits.stops import Sort, Stretch, row_of
from udfs.device.progress import AROUND_MS

_decode_stop = msgspec.json.Decoder(StopEvent).decode

_WHOSE = "(:device = '' OR device_id = :device) AND (:person = '' OR person_id = :person)"


def days_of(
    database: Database, sort: Sort, names: dict[str, str], period: Period, after: str, now: int
) -> Iterator[tuple[str, list[tuple[Any, ...]]]]:
    """Each device after that id, in order, with its rows. `names` has a `device`, `person` and `fence`, or blanks."""
    following = (
        f"SELECT min(device_id) FROM journal WHERE stream = 'stops' AND device_id > :after AND {_WHOSE}"
    )
    while True:
        with database.reading() as view:
            [(after,)] = view.execute(following, names | {"after": after})
            if after is None:
                return
            stretches = _stretches(view, sort, names | {"device": after}, now)
        chosen = (one for one in stretches if not names["fence"] or names["fence"] in one.fence_ids)
        yield after, [row_of(one, share) for one in chosen if (share := period.share(one.span))]
        if names["device"]:
            return


def _stretches(view: Connection, sort: Sort, names: dict[str, str], now: int) -> list[Stretch]:
    query = f"SELECT data FROM journal WHERE stream = 'stops' AND device_id = :device AND {_WHOSE}"
    records = [_decode_stop(data) for (data,) in view.execute(query, names)]
    stretches = sort.made_of(records, now, final_before(now, recent_settings(view, now)))
    for span in (one.span for one in stretches if one.span.status == "open"):
        hear(view, span, names["person"] or None)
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
