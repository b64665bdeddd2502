"""One row for each visit of a period."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal

import msgspec
import pyarrow as pa

from state_schemas.config import Fence
from state_schemas.outputs import Event
from steadfence.tables.appointments import assign, not_called_off
from steadfence.tables.billing import Bill, Billing
from steadfence.tables.choice import Choice
from steadfence.tables.fold import visits_of
from steadfence.tables.folder import Folder
from steadfence.tables.gaps import Gaps
from steadfence.tables.judged import by_device
from steadfence.tables.period import Period
from steadfence.tables.sorting import Sorted, in_batches
from steadfence.tables.visit import RECENT_FIXES, Visit

Kind = Literal["text", "time", "seconds", "count", "flag", "degrees"]

MAX_METADATA_COLUMNS = 100
_COLUMNS: dict[str, Kind] = {
    "visit_id": "text",
    "device_id": "text",
    "person_id": "text",
    "fence_id": "text",
    "arrival": "time",
    "departure": "time",
    "length_s": "seconds",
    "unobserved_s": "seconds",
    "status": "text",
    "provisional": "flag",
    "arrival_earliest": "time",
    "arrival_latest": "time",
    "departure_earliest": "time",
    "departure_latest": "time",
    "arrival_cause": "text",
    "departure_cause": "text",
    "dwell": "time",
    "corrections": "count",
    "note": "text",
    "fence_version": "text",
}
_AFTER_METADATA: dict[str, Kind] = {
    "in_hours_s": "seconds",
    "billable_s": "seconds",
    "owner": "text",
    "device_name": "text",
    "last_heard": "time",
    "doubtful_s": "seconds",
    "distance_m": "count",
    "appointment_id": "text",
    "late_s": "seconds",
    "rejudged": "flag",
}
COLUMNS = _COLUMNS | _AFTER_METADATA

_FIRST_SEEN_INSIDE = "first seen inside: it may have arrived earlier"
_EVENTS = pa.schema({"device": pa.int32(), "visit_id": pa.string(), "event": pa.binary()})
_ROWS = pa.schema(
    {
        "starts_at": pa.int64(),
        **dict.fromkeys(("device_id", "fence_id", "visit_id", "fence_version"), pa.string()),
        "cells": pa.binary(),
    }
)


def row_of(
    visit: Visit,
    share: tuple[int, int],
    bill: Bill | None,
    unobserved_s: float | None,
    note: str | None,
) -> tuple[Any, ...]:
    """The values of `COLUMNS`."""
    (start, end), enter, leaving = share, visit.enter, visit.exit
    return (
        visit.visit_id,
        visit.device_id,
        visit.person_id,
        visit.fence_id,
        visit.arrival,
        visit.departure,
        None if visit.arrival is None else (end - start) / 1000,
        unobserved_s,
        visit.status,
        visit.provisional,
        enter and enter.earliest,
        enter and enter.latest,
        leaving and leaving.earliest,
        leaving and leaving.latest,
        enter and enter.cause,
        leaving and leaving.cause,
        visit.dwell and visit.dwell.ts,
        visit.corrections,
        _joined(_FIRST_SEEN_INSIDE if enter and enter.cause == "initial" else None, note),
        visit.fence_version,
        *(bill or (None, None)),
        visit.owner,
        visit.device_name,
        visit.last_heard,
        None if visit.arrival is None else visit.doubtful_s(start, end),
        visit.distance_m,
        visit.appointment and visit.appointment.id,
        visit.late_s,
        visit.is_rejudged,
    )


class Table:
    """The events, and then the rows, are sorted on disk. Memory holds one device's visits and fixes."""

    def __init__(self, folder: Folder, period: Period, choice: Choice | None = None) -> None:
        self.period, self.choice = period, choice or Choice()
        self.statuses = Counter[str]()
        self.in_hours_s = self.billable_s = self.doubtful_s = 0.0
        self.has_terms = False
        self.carried_in = 0
        """How many visits ran into the period, but belong to an earlier one."""
        self.incomplete = 0
        """How many visits reach back beyond the folder's events or fixes."""
        self.without_fence = 0
        self._metadata: dict[str, dict[str, Any]] = {}
        self._billings: dict[str, Billing] = {}
        self._fences = defaultdict[str, list[Fence]](list)
        for record in folder.inputs.config:
            if isinstance(record, Fence):
                self._fences[record.key].append(record)
        self._appointments = not_called_off(folder.inputs.config)
        own_columns = {key for own in self._appointments.values() for one in own for key in one.metadata}
        self._appointment_keys = sorted(own_columns)[:MAX_METADATA_COLUMNS]
        order = "starts_at, device_id, fence_id, visit_id"
        self._rows = Sorted(in_batches(self._unsorted(folder), _ROWS), _ROWS, order)
        keys = sorted({key for metadata in self._metadata.values() for key in metadata})
        self._keys = keys if len(keys) <= MAX_METADATA_COLUMNS else None
        names = ["metadata"] if self._keys is None else [f"metadata.{key}" for key in keys]
        self.columns: dict[str, Kind] = {name: _COLUMNS.get(name, "text") for name in [*_COLUMNS, *names]}
        self.columns |= _AFTER_METADATA
        self.columns |= {f"appointment.{key}": "text" for key in self._appointment_keys}

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Times are epoch milliseconds. A number in a fence's metadata stays one."""
        described = {version: self._cells(metadata) for version, metadata in self._metadata.items()}
        for version, cells in self._rows.rows("fence_version", "cells"):
            row = msgspec.msgpack.decode(cells)
            yield *row[: len(_COLUMNS)], *described[version], *row[len(_COLUMNS) :]

    def _unsorted(self, folder: Folder) -> Iterator[tuple[Any, ...]]:
        numbers: dict[str, int] = {}
        chosen = (
            (numbers.setdefault(event.device_id, len(numbers)), event.visit_id, msgspec.json.encode(event))
            for event in filter(self.choice.takes, folder.events())
        )
        events = Sorted(in_batches(chosen, _EVENTS), _EVENTS, "device, visit_id")
        decode, settings = msgspec.json.Decoder(Event).decode, folder.recent_settings
        devices = groupby(events.rows(*_EVENTS.names), itemgetter(0))
        for (_, own), (device_id, fixes) in zip(devices, by_device(folder, list(numbers)), strict=True):
            gaps, recent = Gaps(fixes, folder), fixes.ts[-RECENT_FIXES:].tolist()
            visits = visits_of((decode(line) for *_, line in own), folder.ends_at, settings)
            assign(visits, self._appointments.get(device_id, []))
            for visit in visits:
                visit.hear(recent)
                if share := self.period.share(visit):
                    cells = msgspec.msgpack.encode(self._count_in(visit, share, gaps))
                    names = visit.device_id, visit.fence_id, visit.visit_id, visit.fence_version
                    yield visit.starts_at, *names, cells
                else:
                    self.carried_in += self.period.overlaps(visit)

    def _count_in(self, visit: Visit, share: tuple[int, int], gaps: Gaps) -> tuple[Any, ...]:
        """Adds the visit to the table's figures, and gives its row."""
        if not (billing := self._billings.get(key := visit.fence_key)):
            billing = self._billings[key] = Billing(self._fences[key], [visit])
        unobserved_s = None if visit.arrival is None else gaps.seconds_within(*share)
        lacking = _note(visit, unobserved_s)
        unknown = None if billing.knows(visit) else "its fence is not in the data, so nor are its hours"
        self._metadata.setdefault(visit.fence_version, visit.metadata)
        self.statuses[visit.status] += 1
        self.doubtful_s += visit.doubtful_s(*share)
        self.has_terms |= billing.has_terms
        self.incomplete += bool(lacking)
        self.without_fence += bool(unknown)
        if bill := billing.of(visit, *share):
            self.in_hours_s += bill.in_hours_s
            self.billable_s += bill.billable_s
        own = _spelled(
            visit.appointment and visit.appointment.metadata.get(key) for key in self._appointment_keys
        )
        return *row_of(visit, share, bill, unobserved_s, _joined(lacking, unknown)), *own

    def _cells(self, metadata: dict[str, Any]) -> list[object]:
        return _spelled([metadata] if self._keys is None else [metadata.get(key) for key in self._keys])


def _spelled(values: Iterable[object]) -> list[object]:
    return [
        msgspec.json.encode(value).decode() if isinstance(value, bool | list | dict) else value
        for value in values
    ]


def _note(visit: Visit, unobserved_s: float | None) -> str | None:
    if visit.arrival is None:
        return "its arrival is before the data"
    notes = [] if visit.enter else ["its ENTER is before the data: the arrival is as a later event states it"]
    notes += ["its fixes begin before the data"] if unobserved_s is None else []
    return ", and ".join(notes) or None


def _joined(*notes: str | None) -> str | None:
    return ", and ".join(filter(None, notes)) or None
