"""From the stream `stops` to one device's stops, and the trips between them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from state_schemas.outputs import StopEvent
from state_schemas.record import replace
from state_schemas.times import from_iso
from steadfence.tables.fold import status_of
from steadfence.tables.table import Kind
from steadfence.tables.visit import Edge, Visit

Share = tuple[int, int]


class Stretch(NamedTuple):
    """A stop or a trip. Its `span` is a visit to no fence, so that periods and doubt work as they do for visits."""

    span: Visit
    fence_ids: list[str]
    own: tuple[Any, ...]
    """The values of the columns that only its kind has."""


class Sort(NamedTuple):
    """How one kind of stretch is made, and shown."""

    name: str
    made_of: Callable[[Iterable[StopEvent], int, int], list[Stretch]]
    ends: tuple[str, str]
    own: dict[str, Kind]

    @property
    def columns(self) -> dict[str, Kind]:
        times: dict[str, Kind] = dict.fromkeys(self.ends, "time")
        lengths: dict[str, Kind] = {"length_s": "seconds", "doubtful_s": "seconds"}
        names: dict[str, Kind] = dict.fromkeys(
            ("status", "person_id", "device_name", f"{self.name[:-1]}_id"), "text"
        )
        return {"device_id": "text", **times, **lengths, **self.own, **names}


def row_of(stretch: Stretch, share: Share) -> tuple[Any, ...]:
    span, (start, end) = stretch.span, share
    times = span.starts_at, span.departure, (end - start) / 1000, span.doubtful_s(start, end)
    own = stretch.own
    if span.distance_m and span.ends_at > span.starts_at:
        # The part of a trip that is cut has its share of the distance, by time.
        own = *own[:-1], round(span.distance_m * (end - start) / (span.ends_at - span.starts_at))
    return span.device_id, *times, *own, span.status, span.person_id, span.device_name, span.visit_id


def stops_of(records: Iterable[StopEvent], ends_at: int, settled_before: int) -> list[Stretch]:
    """The records may come in any order, and more than once."""
    return [
        Stretch(
            _span(one, one.stop_id, *_edges(one), ends_at, settled_before),
            one.fence_ids,
            (one.lat, one.lon, _listed(one.fence_ids)),
        )
        for one in _standing(records)
    ]


def trips_of(records: Iterable[StopEvent], ends_at: int, settled_before: int) -> list[Stretch]:
    """A stop that has no distance is the first of its device, or of the person who has it, and ends no trip."""
    trips = []
    for before, after in pairwise(_standing(records)):
        (_, left), (came, _) = _edges(before), _edges(after)
        if left and after.trip_m is not None and before.person_id == after.person_id:
            span = _span(
                after, after.stop_id, _as_end(left, came.ts), _as_end(came, left.ts), ends_at, settled_before
            )
            span.distance_m = after.trip_m
            own = _listed(before.fence_ids), _listed(after.fence_ids), after.trip_m
            trips.append(Stretch(span, before.fence_ids + after.fence_ids, own))
    return trips


STOPS = Sort(
    "stops", stops_of, ("arrival", "departure"), {"lat": "degrees", "lon": "degrees", "fence_ids": "text"}
)
TRIPS = Sort(
    "trips",
    trips_of,
    ("departure", "arrival"),
    {"from_fence_ids": "text", "to_fence_ids": "text", "distance_m": "count"},
)


def _standing(records: Iterable[StopEvent]) -> list[StopEvent]:
    """One for each stop, in order. Only the last may be one that has not ended."""
    records = list(records)
    withdrawn = {one.retracts for one in records}
    kept = [one for one in records if not (one.retracts or one.id in withdrawn)]
    by_stop = {one.stop_id: one for one in sorted(kept, key=lambda one: (one.type == "stop_ended", one.seq))}
    stops = sorted(by_stop.values(), key=lambda one: one.arrival)
    return [one for one in stops if one.type == "stop_ended" or one is stops[-1]]


def _edges(stop: StopEvent) -> tuple[Edge, Edge | None]:
    def edge(ts: str, sure: str | None) -> Edge:
        earliest, latest = sorted((from_iso(ts), from_iso(sure or ts)))
        return Edge(
            stop.id, from_iso(ts), earliest, latest, from_iso(stop.issued_at), "crossing", False, bool(sure)
        )

    return edge(stop.arrival, stop.sure_from), edge(
        stop.ts, stop.sure_until
    ) if stop.type == "stop_ended" else None


def _as_end(edge: Edge, other_end: int) -> Edge:
    """A trip that begins or ends with a guess is doubtful as a whole."""
    earliest, latest = sorted((edge.ts, other_end))
    return replace(edge, earliest=earliest, latest=latest)


def _span(
    named: StopEvent, name: str, first: Edge, last: Edge | None, ends_at: int, settled_before: int
) -> Visit:
    return Visit(
        visit_id=name,
        device_id=named.device_id,
        person_id=named.person_id,
        device_name=named.device_name,
        fence_id="",
        fence_version="",
        metadata={},
        enter=first,
        dwell=None,
        exit=last,
        arrival=first.ts,
        starts_at=first.ts,
        ends_at=max(first.ts, last.ts if last else ends_at),
        status=status_of(last, settled_before),
        corrections=0,
    )


def _listed(fence_ids: Sequence[str]) -> str | None:
    return "; ".join(fence_ids) or None
