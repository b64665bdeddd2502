"""Stops, trips and visits in one shape, for the timeline of a device's day in the console and the report."""

from typing import Literal

from msgspec import Struct

from state_schemas.times import to_iso
from steadfence.tables.stops import STOPS, Sort, Stretch
from steadfence.tables.visit import Visit

Kind = Literal["stop", "trip", "visit"]


class DayPart(Struct, omit_defaults=True):
    """One that goes on ends with the data. The time before `sure_start` and after `sure_end` is doubtful."""

    kind: Kind
    id: str
    start: str
    end: str
    sure_start: str
    sure_end: str
    is_open: bool = False
    provisional: bool = False
    causes: list[str] = []
    """Of the arrival and the departure, unless they were ordinary crossings."""
    fence_ids: list[str] = []
    owner: str | None = None
    lat: float | None = None
    lon: float | None = None
    distance_m: int | None = None


def part_of_visit(visit: Visit) -> DayPart:
    part = _part("visit", visit)
    part.fence_ids, part.owner = [visit.fence_id], visit.owner
    causes = (edge.cause for edge in (visit.enter, visit.exit) if edge and edge.cause != "crossing")
    part.causes = list(dict.fromkeys(causes))
    return part


def part_of_stretch(sort: Sort, stretch: Stretch) -> DayPart:
    part = _part("stop" if sort is STOPS else "trip", stretch.span)
    own = dict(zip(sort.own, stretch.own, strict=True))
    part.lat, part.lon, part.distance_m = own.get("lat"), own.get("lon"), own.get("distance_m")
    part.fence_ids = stretch.fence_ids if sort is STOPS else []
    return part


def _part(kind: Kind, span: Visit) -> DayPart:
    start, end, sure_start, sure_end = map(to_iso, (span.starts_at, span.ends_at, *span.sure_span))
    return DayPart(kind, span.visit_id, start, end, sure_start, sure_end, not span.exit, span.provisional)
