"""What a forget has erased from the topics, which hold it until it expires. Every reader must leave it out."""

from collections.abc import Iterable

from state_schemas.config import Forget, Kind, Listing
from state_schemas.fixes import Fix
from state_schemas.outputs import Event, Overdue, Rejected, RuleEvent, StopEvent
from state_schemas.own import Tenure
from state_schemas.record import replace
from state_schemas.times import BEGINNING_OF_TIME, from_iso
from steadfence.streams import AnyRecord, Rejudging
from udfs.custody import Custody, device_digest, handovers_in, tenure_of


def is_before(forgotten_at: int, issued_at: int, ts: int | None, cause: str | None) -> bool:
    """Whether a record is of the time that a forget erased. The EXITs that the forget itself causes are."""
    return issued_at <= forgotten_at or (ts is not None and ts < forgotten_at + (cause == "forgotten") * 1000)


def nameless_exit(event: Event, enter: Event | None) -> Event | None:
    """What is kept of a forgotten person's event: only the time at which they ended another person's visit."""
    if enter is None or not event.type.startswith("geofence_exit"):
        return None
    return replace(
        event, person_id=None, device_name=None, device_metadata=None, lat=enter.lat, lon=enter.lon
    )


class Erased:
    """It is given each device's records in the order of the log."""

    def __init__(self, config: Iterable[object]) -> None:
        """`config` must have the log's forgets and its rows of the roster."""
        self._times: dict[tuple[Kind, str | None], int] = {}
        self._rows: dict[str, list[Tenure]] = {}
        for record in config:
            if isinstance(record, Listing):
                self._rows.setdefault(device_digest(record.device_id), []).append(tenure_of(record))
            elif isinstance(record, Forget):
                self._times[record.kind, record.id] = record.starts_at
                for digest, since in record.held or ():
                    self._rows.setdefault(digest, []).append(Tenure(since, record.id))
        self.latest = max(self._times.values(), default=BEGINNING_OF_TIME)
        """The time of the last forget."""
        self.people = [name for kind, name in self._times if kind == "person"]
        self._custodies: dict[str, Custody] = {}
        self._newest_ts: dict[str, int] = {}
        self._enters: dict[str, Event | None] = {}
        """By visit. None if it was erased."""

    def custody(self, device_id: str) -> Custody:
        if device_id not in self._custodies:
            rows = sorted(self._rows.get(device_digest(device_id), ()), key=lambda row: row.since)
            self._custodies[device_id] = Custody(
                [], handovers_in(rows), lambda one: [self.forgotten_at(None, one)]
            )
        return self._custodies[device_id]

    def whose(self, device_id: str, fix: Fix) -> str | None:
        newest_ts = self._newest_ts.get(device_id, BEGINNING_OF_TIME)
        self._newest_ts[device_id] = max(newest_ts, fix.ts)
        return self.custody(device_id).hear(fix, newest_ts)

    def has_fix(self, device_id: str, fix: Fix) -> bool:
        ts = min(fix.ts, fix.received_at)
        return ts < self.forgotten_at(device_id) or ts < self.forgotten_at(None, self.whose(device_id, fix))

    def of_devices(self, device_ids: Iterable[str]) -> set[str]:
        """Those of which it may have to erase a fix that names nobody."""
        return {
            device_id
            for device_id in device_ids
            if self.forgotten_at(device_id, *self.custody(device_id).people()) > BEGINNING_OF_TIME
        }

    def has(self, record: Overdue | Rejected | RuleEvent | StopEvent | Rejudging) -> bool:
        if isinstance(record, RuleEvent | StopEvent | Rejudging):
            forgotten_at = self.forgotten_at(
                record.device_id, record.person_id, getattr(record, "owner", None)
            )
            return is_before(forgotten_at, from_iso(record.issued_at), from_iso(record.ts), None)
        if not record.issued_at:
            return False
        device_id, issued_at = record.device_id, from_iso(record.issued_at)
        holder = self.custody(device_id).at(issued_at) if device_id and not record.person_id else None
        return issued_at <= self.forgotten_at(
            device_id, record.person_id, holder, getattr(record, "owner", None)
        )

    def left_of(self, record: AnyRecord) -> AnyRecord | None:
        if self.latest == BEGINNING_OF_TIME:
            return record
        if isinstance(record, Event):
            return self._left_of_event(record)
        return None if self.has(record) else record

    def _left_of_event(self, event: Event) -> Event | None:
        times = from_iso(event.issued_at), from_iso(event.ts), event.cause
        is_erased = is_before(self.forgotten_at(event.device_id, event.person_id, event.owner), *times)
        if event.type == "geofence_enter" and times[1] < self.latest:
            self._enters[event.visit_id] = None if is_erased else event
        if is_erased:
            return nameless_exit(event, self._enters.get(event.visit_id))
        # An event that is nobody's rests on the last fix of whoever began the visit.
        return event if event.person_id or self._enters.get(event.visit_id, event) else None

    def forgotten_at(self, device_id: str | None, *people: str | None) -> int:
        subjects: list[tuple[Kind, str | None]] = [
            ("device", device_id),
            *(("person", one) for one in people),
        ]
        return max(self._times.get(subject, BEGINNING_OF_TIME) for subject in subjects)
