"""What a dispatcher looks at: a day's appointments, and a device's day and track."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from msgspec.structs import fields
from pydantic import BaseModel, Field, create_model

from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, to_iso
from steadfence.gateway.access import AsReader
from steadfence.gateway.context import TheGateway
from steadfence.gateway.problems import Refusal
from steadfence.gateway.routes.present import Limit, Position, as_json
from steadfence.gateway.routes.visits import Zone, moment_given, zone_given
from steadfence.gateway.view.agenda import STATES, State, agenda_of
from steadfence.gateway.view.follower import now_ms
from steadfence.gateway.view.stops import stretches_of
from steadfence.gateway.view.tracks import recent_track, track_during
from steadfence.gateway.view.visits import Asked, first_visits, recent_settings
from steadfence.tables.day import DayPart, part_of_stretch, part_of_visit
from steadfence.tables.period import Period
from steadfence.tables.stops import STOPS, TRIPS

router = APIRouter(tags=["dispatch"])

_LONGEST_DAYS = 2
_MOST_VISITS = 1000

Start = Annotated[str, Query(alias="from", description="A day or a time. By default, a day before `to`.")]
End = Annotated[
    str, Query(alias="to", description="The first moment left out. By default, a day after `from`.")
]


class AgendaEntry(BaseModel):
    id: str
    device_id: str
    device_name: str | None
    fence_id: str
    opens: str = Field(alias="from")
    by: str
    state: State
    arrival: str | None
    visit_id: str | None
    forecast: dict[str, Any] | None


class Agenda(BaseModel):
    appointments: list[AgendaEntry]
    counts: dict[str, int] = Field(description="By state, of all that match, listed or not.")


_PART_FIELDS: dict[str, Any] = {
    one.name: (one.type, ... if one.required else None) for one in fields(DayPart)
}
Part = create_model("DayPart", __doc__=DayPart.__doc__, **_PART_FIELDS)


class Day(BaseModel):
    parts: list[Part]  # type: ignore[valid-type]
    truncated: bool


class Track(BaseModel):
    fixes: list[Position]


@router.get("/v1/agenda", response_model=Agenda)
def agenda(
    grant: AsReader,
    gateway: TheGateway,
    start: Start = "",
    end: End = "",
    tz: Zone = "UTC",
    q: Annotated[
        str, Query(description="Part of an id, a device, its name or a fence.", max_length=256)
    ] = "",
    limit: Limit = 1000,
) -> Response:
    """The appointments of a day, each with its arrival or its forecast. Those at risk come first."""
    gateway.editor.require_view()
    with gateway.database.reading() as view:
        entries = agenda_of(view, _period(start, end, tz), now_ms())
    named = ("id", "device_id", "device_name", "fence_id")
    entries = [one for one in entries if any(q.casefold() in (one[name] or "").casefold() for name in named)]
    counts = {state: sum(one["state"] == state for one in entries) for state in STATES}
    return as_json({"appointments": entries[:limit], "counts": counts})


@router.get("/v1/devices/{id:path}/day", response_model=Day)
def day(
    id: str, grant: AsReader, gateway: TheGateway, start: Start = "", end: End = "", tz: Zone = "UTC"
) -> Response:
    """The stops, trips and visits that reach into a day, whole and in order."""
    period, now = _period(start, end, tz), now_ms()
    asked = Asked({"device_id": id}, BEGINNING_OF_TIME, period.end, reaching=period.start)
    with gateway.database.reading() as view:
        visits = first_visits(view, asked, _MOST_VISITS + 1, now, recent_settings(view, now))
        parts = [
            part_of_stretch(sort, one)
            for sort in (STOPS, TRIPS)
            for one in stretches_of(view, sort, id, None, period, now)
            if period.overlaps(one.span)
        ]
    parts += map(part_of_visit, filter(period.overlaps, visits[:_MOST_VISITS]))
    return as_json(
        {"parts": sorted(parts, key=lambda one: one.start), "truncated": len(visits) > _MOST_VISITS}
    )


@router.get("/v1/devices/{id:path}/track", response_model=Track)
def track(
    id: str, grant: AsReader, gateway: TheGateway, start: Start = "", end: End = "", tz: Zone = "UTC"
) -> Response:
    """A device's fixes as they were sent, in order: about its last hour, or up to 3,000 of a day that is given."""
    database = gateway.database
    fixes = (
        track_during(database, id, _period(start, end, tz)) if start or end else recent_track(database, id)
    )
    shown = (
        {name: fix[name] for name in ("lat", "lon", "accuracy_m")} | {"ts": to_iso(fix["ts"])}
        for fix in fixes
    )
    return as_json({"fixes": list(shown)})


def _period(start: str, end: str, tz: str) -> Period:
    """With neither end, it is the twelve hours on each side of now."""
    zone = zone_given(tz)
    first = moment_given("from", start, zone, moment_given("to", end, zone, now_ms() + DAY_MS // 2) - DAY_MS)
    last = moment_given("to", end, zone, first + DAY_MS)
    if not 0 < last - first <= _LONGEST_DAYS * DAY_MS:
        raise Refusal(
            400, "bad_request", f"Give a `to` that is after `from`, by {_LONGEST_DAYS} days at most."
        )
    return Period(first, last)
