"""One row for each visit of a period."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from steadfence.visits.billing import Bill, Billing
from steadfence.visits.fold import visits_of
from steadfence.visits.folder import Folder
from steadfence.visits.gaps import Gaps
from steadfence.visits.judged import by_device
from steadfence.visits.period import Period
from steadfence.visits.visit import Visit

Kind = Literal["text", "time", "seconds", "count", "flag"]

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
}
COLUMNS = _COLUMNS | _AFTER_METADATA


def row_of(
    visit: Visit, share: tuple[int, int], bill: Bill | None, unobserved_s: float | None, note: str | None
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
        note,
        visit.fence_version,
        *(bill or (None, None)),
        visit.owner,
        visit.device_name,
    )


class Table:
    def __init__(self, folder: Folder, period: Period) -> None:
        self.period = period
        overlapping = list(
            filter(period.overlaps, visits_of(folder.events(), folder.ends_at, folder.recent_settings))
        )
        self.visits = [visit for visit in overlapping if period.share(visit)]
        self.carried_in = len(overlapping) - len(self.visits)
        """How many visits ran into the period, but belong to an earlier one."""
        self._unobserved_s = self._measure(folder)
        self.billing = Billing(folder.inputs.config, self.visits)
        self.bills = [self.billing.of(visit, *self._share(visit)) for visit in self.visits]
        self._metadata = {visit.fence_version: visit.metadata for visit in self.visits}
        keys = sorted({key for metadata in self._metadata.values() for key in metadata})
        self._keys = keys if len(keys) <= MAX_METADATA_COLUMNS else None
        names = ["metadata"] if self._keys is None else [f"metadata.{key}" for key in keys]
        self.columns: dict[str, Kind] = {name: _COLUMNS.get(name, "text") for name in [*_COLUMNS, *names]}
        self.columns |= _AFTER_METADATA

    @property
    def incomplete(self) -> int:
        """How many visits reach back beyond the folder's events or fixes."""
        return sum(bool(_note(*pair)) for pair in zip(self.visits, self._unobserved_s, strict=True))

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Times are epoch milliseconds. A number in a fence's metadata stays one."""
        described = {version: self._cells(metadata) for version, metadata in self._metadata.items()}
        for visit, unobserved_s, bill in zip(self.visits, self._unobserved_s, self.bills, strict=True):
            row = row_of(visit, self._share(visit), bill, unobserved_s, self._remarks(visit, unobserved_s))
            yield *row[: len(_COLUMNS)], *described[visit.fence_version], *row[len(_COLUMNS) :]

    def _remarks(self, visit: Visit, unobserved_s: float | None) -> str | None:
        unknown = None if self.billing.knows(visit) else "its fence is not in the data, so nor are its hours"
        return ", and ".join(filter(None, [_note(visit, unobserved_s), unknown])) or None

    def _share(self, visit: Visit) -> tuple[int, int]:
        share = self.period.share(visit)
        assert share
        return share

    def _measure(self, folder: Folder) -> list[float | None]:
        places: dict[str, list[int]] = {}
        for place, visit in enumerate(self.visits):
            if visit.arrival is not None:
                places.setdefault(visit.device_id, []).append(place)
        seconds: list[float | None] = [None] * len(self.visits)
        for device_id, fixes in by_device(folder, list(places)):
            gaps = Gaps(fixes, folder)
            for place in places[device_id]:
                seconds[place] = gaps.seconds_within(*self._share(self.visits[place]))
        return seconds

    def _cells(self, metadata: dict[str, Any]) -> list[object]:
        values = [metadata] if self._keys is None else [metadata.get(key) for key in self._keys]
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
