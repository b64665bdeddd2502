"""The stops and trips that are kept, and the forecasts for the appointments to come."""

from collections.abc import Callable, Iterator
from datetime import tzinfo
from io import StringIO
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, create_model

from state_schemas.times import BEGINNING_OF_TIME, NEVER
from steadfence.gateway.access import AsReaderOrPerson, require_person
from steadfence.gateway.context import TheGateway
from steadfence.gateway.problems import Refusal
from steadfence.gateway.routes.present import After, as_json
from steadfence.gateway.routes.visits import Zone, as_object, fields_of, moment_given, zone_given
from steadfence.gateway.tokens import Grant
from steadfence.gateway.view.follower import now_ms
from steadfence.gateway.view.stops import days_of, latest_forecasts
from steadfence.tables.files import write_rows
from steadfence.tables.period import Period
from steadfence.tables.stops import STOPS, TRIPS, Sort

router = APIRouter(tags=["stops, trips and forecasts"])

Limit = Annotated[int, Query(ge=1, le=1000)]


class Forecasts(BaseModel):
    forecasts: list[dict[str, Any]]
    next: str | None


def _names(grant: Grant, device: str, person: str, fence: str) -> dict[str, str]:
    person = person or (grant.subject if grant.scope == "person" else "")
    require_person(grant, person)
    return {"device": device, "person": person, "fence": fence}


def _listing(sort: Sort) -> Callable[..., Response]:
    def listing(
        grant: AsReaderOrPerson,
        gateway: TheGateway,
        device: str = "",
        fence: str = "",
        person: str = "",
        since: Annotated[str, Query(alias="from", description="The earliest start: a day or a time.")] = "",
        until: Annotated[str, Query(alias="to", description="Starts stop short of this.")] = "",
        tz: Zone = "UTC",
        limit: Limit = 200,
        after: After = "",
        format: Literal["json", "csv"] = "json",
        accept: Annotated[str, Header(include_in_schema=False)] = "",
    ) -> Response:
        zone = zone_given(tz)
        period = Period(
            moment_given("from", since, zone, BEGINNING_OF_TIME), moment_given("to", until, zone, NEVER)
        )
        days = days_of(gateway.database, sort, _names(grant, device, person, fence), period, after, now_ms())
        if format == "csv" or "text/csv" in accept:
            attachment = {"Content-Disposition": f'attachment; filename="{sort.name}.csv"'}
            return StreamingResponse(_csv(sort, days, zone), media_type="text/csv", headers=attachment)
        listed: list[dict[str, Any]] = []
        for device_id, rows in days:
            listed += (as_object(sort.columns, row) for row in rows)
            if len(listed) >= limit and not device:
                return as_json({sort.name: listed, "next": device_id})
        return as_json({sort.name: listed, "next": None})

    listing.__name__ = sort.name
    listing.__doc__ = (
        "By device, and then in order. A page ends with the device that fills it. CSV has them all."
    )
    return listing


for _sort in (STOPS, TRIPS):
    _row = create_model(_sort.name[:-1].title(), **fields_of(_sort.columns))
    _fields: dict[str, Any] = {_sort.name: (list[_row], ...), "next": (str | None, ...)}  # type: ignore[valid-type]
    router.get(
        f"/v1/{_sort.name}",
        response_model=create_model(_sort.name.title(), **_fields),
        responses={200: {"content": {"text/csv": {}}}},
    )(_listing(_sort))


@router.get("/v1/forecasts", response_model=Forecasts)
def forecasts(
    grant: AsReaderOrPerson,
    gateway: TheGateway,
    device: str = "",
    fence: str = "",
    person: str = "",
    appointment: str = "",
    limit: Limit = 200,
    after: After = "",
) -> Response:
    """The latest forecast of each appointment whose device is still expected."""
    try:
        start = list(msgspec.json.decode(after, type=tuple[str, str])) if after else ["", ""]
    except ValueError:
        raise Refusal(400, "bad_request", "Give the `next` of the page before as after.") from None
    names = _names(grant, device, person, fence) | {"appointment": appointment}
    rows = latest_forecasts(gateway.database, names, start, limit + 1, now_ms())
    following = msgspec.json.encode(rows[limit - 1][1:]).decode() if len(rows) > limit else None
    return as_json({"forecasts": [msgspec.Raw(row[0]) for row in rows[:limit]], "next": following})


def _csv(sort: Sort, days: Iterator[tuple[str, list[tuple[Any, ...]]]], zone: tzinfo) -> Iterator[str]:
    # Without the byte order mark, Excel misreads every letter beyond ASCII.
    yield "\ufeff" + ",".join(sort.columns) + "\r\n"
    for _, rows in days:
        write_rows(sort.columns, rows, zone, text := StringIO())
        yield text.getvalue()
