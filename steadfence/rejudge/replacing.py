"""The records by which one device's new visits and stops take the place of its old ones.

They are ordinary corrections and events, with the reason `rejudged`, so whatever reads the job's can read these.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any, TypeVar

from state_schemas.outputs import Event, StopEvent
from state_schemas.record import replace
from state_schemas.times import to_iso
from steadfence.streams import REJUDGED
from steadfence.what_if import Group
from udfs.naming import name_of

Told = TypeVar("Told", bound=Event | StopEvent)


class Replacing:
    def __init__(self, was: list[Event | StopEvent], would_be: list[Event | StopEvent], now: int) -> None:
        self._was, self._would_be, self._now = _by_span(was), _by_span(would_be), now
        self._seqs = count(max([now, *(one.seq + 1 for one in was)]))

    def name_for(self, *parts: object) -> str:
        return name_of(REJUDGED, self._now, *parts)

    def records_for(self, group: Group) -> Iterator[Event | StopEvent]:
        """A visit that goes on keeps its id, since the job will end it under that one. Only its start is put right."""
        was, would_be = group
        if was and was[-1].exit is None:
            (*was, old), (*would_be, new) = was, would_be
            former, first = _standing(self._was[old.visit_id])[0], _standing(self._would_be[new.visit_id])[0]
            yield self._anew(first, old.visit_id, type="geofence_enter_confirmed", confirms=_id_of(former))
        for visit in was:
            for one in _standing(self._was[visit.visit_id]):
                # A visit falls with its ENTER, whereas each record of a stop stands alone.
                if isinstance(one, StopEvent) or _plain(one.type) == "geofence_enter":
                    yield self._withdrawal(one)
        for visit in would_be:
            for one in _standing(self._would_be[visit.visit_id]):
                yield self._anew(one, self.name_for(visit.visit_id), type=_plain(one.type))

    def _withdrawal(self, record: Event | StopEvent) -> Event | StopEvent:
        return self._anew(
            record, _span_id(record), type=f"{_plain(record.type)}_corrected", retracts=_id_of(record)
        )

    def _anew(self, record: Told, span_id: str, **changes: Any) -> Told:
        seq = next(self._seqs)
        own = {"visit_id": span_id, "confirms": None} if isinstance(record, Event) else {"stop_id": span_id}
        common = {"id": self.name_for(record.device_id, seq), "seq": seq, "issued_at": to_iso(self._now)}
        return replace(record, **own | common | {"reason": REJUDGED} | changes)


def _span_id(record: Event | StopEvent) -> str:
    return record.visit_id if isinstance(record, Event) else record.stop_id


def _id_of(record: Event | StopEvent) -> str:
    """That by which a correction names it."""
    return getattr(record, "confirms", None) or record.id


def _plain(kind: str) -> str:
    return kind.removesuffix("_confirmed")


def _by_span(records: list[Event | StopEvent]) -> dict[str, list[Event | StopEvent]]:
    found = defaultdict(list)
    for record in sorted(records, key=lambda one: one.seq):
        found[_span_id(record)].append(record)
    return found


def _standing(records: list[Event | StopEvent]) -> list[Event | StopEvent]:
    """The last of each type that was not withdrawn, beginning with the arrival."""
    withdrawn = {one.retracts for one in records}
    kept = (one for one in records if not one.retracts and _id_of(one) not in withdrawn)
    return list({_plain(one.type): one for one in kept}.values())
