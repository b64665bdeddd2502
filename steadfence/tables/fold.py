"""From events to visits."""

from collections.abc import Iterable
from sys import intern
from typing import Any

from msgspec import Struct

from state_schemas.outputs import Event
from state_schemas.settings import Settings
from state_schemas.times import from_iso
from steadfence.streams import REJUDGED
from steadfence.tables.finality import final_before
from steadfence.tables.visit import Edge, Status, Visit


class _Subject(Struct, frozen=True, gc=False):
    device_id: str
    person_id: str | None
    fence_id: str
    fence_version: str
    owner: str | None
    device_name: str | None


class _Note(Struct, frozen=True, gc=False):
    """As little of an event as a visit needs, since millions are held at once."""

    seq: int
    kind: str
    withdraws: bool
    edge: Edge
    stated_arrival: int | None
    subject: _Subject
    distance_m: int | None
    is_rejudged: bool


def visits_of(events: Iterable[Event], ends_at: int, settings: Iterable[Settings] = ()) -> list[Visit]:
    """The visits that stand, in order of arrival. The events may come in any order, and more than once.

    They are complete up to the receipt time `ends_at`. Of `settings`, those that let a backlog reach
    furthest say which visits are final; with none, the defaults do.
    """
    settled_before = final_before(ends_at, settings)
    notes: dict[str, list[_Note]] = {}
    subjects: dict[_Subject, _Subject] = {}
    metadata: dict[str, dict[str, Any]] = {}
    for event in events:
        subject = _Subject(
            event.device_id,
            None if event.handed_over else event.person_id,
            event.fence_id,
            event.fence_version,
            event.owner,
            event.device_name,
        )
        metadata.setdefault(event.fence_version, event.metadata)
        notes.setdefault(event.visit_id, []).append(_note(event, subjects.setdefault(subject, subject)))
    visits = []
    while notes:
        if visit := _visit(*notes.popitem(), metadata, ends_at, settled_before):
            visits.append(visit)
    visits.sort(key=lambda visit: (visit.starts_at, visit.device_id, visit.fence_id, visit.visit_id))
    return visits


def kind_of(event: Event) -> str:
    """`enter`, `dwell` or `exit`, for a confirmation or a correction too."""
    return intern(event.type.split("_")[1])


def _note(event: Event, subject: _Subject) -> _Note:
    edge = Edge(
        event.confirms or event.retracts or event.id,
        from_iso(event.ts),
        from_iso(event.ts_earliest),
        from_iso(event.ts_latest),
        from_iso(event.decided_at),
        event.cause,
        event.provisional,
        bool(event.evidence.silence and event.evidence.silence.doubtful),
    )
    stated = None if event.duration_s is None else edge.ts - round(event.duration_s * 1000)
    withdraws, is_rejudged = event.retracts is not None, event.reason == REJUDGED
    return _Note(event.seq, kind_of(event), withdraws, edge, stated, subject, event.distance_m, is_rejudged)


def _visit(
    visit_id: str, notes: list[_Note], metadata: dict[str, dict[str, Any]], ends_at: int, settled_before: int
) -> Visit | None:
    notes.sort(key=lambda note: note.seq)
    withdrawn = {note.edge.event_id: note.kind for note in notes if note.withdraws}
    if "enter" in withdrawn.values():
        return None
    # A confirmation comes after the event that it restates, and so takes its place.
    edges = {note.kind: note.edge for note in notes if note.edge.event_id not in withdrawn}
    enter, leaving, subject = edges.get("enter"), edges.get("exit"), notes[0].subject
    stated = (note.stated_arrival for note in notes if note.stated_arrival is not None)
    arrival = enter.ts if enter else next(stated, None)
    starts_at = min(note.edge.ts for note in notes) if arrival is None else arrival
    return Visit(
        visit_id=visit_id,
        device_id=subject.device_id,
        person_id=subject.person_id,
        fence_id=subject.fence_id,
        fence_version=subject.fence_version,
        metadata=metadata[subject.fence_version],
        enter=enter,
        dwell=edges.get("dwell"),
        exit=leaving,
        arrival=arrival,
        starts_at=starts_at,
        ends_at=max(starts_at, leaving.ts if leaving else ends_at),
        status=status_of(leaving, settled_before),
        corrections=len(withdrawn),
        owner=subject.owner,
        distance_m=next((note.distance_m for note in notes if note.edge is leaving), None),
        device_name=subject.device_name,
        is_rejudged=any(note.is_rejudged for note in notes),
    )


def status_of(leaving: Edge | None, settled_before: int) -> Status:
    if leaving is None:
        return "open"
    # Forgetting erases all that a backlog could be judged against.
    settled = leaving.cause == "forgotten" or leaving.decided_at < settled_before
    return "final" if settled and not leaving.provisional else "revisable"
