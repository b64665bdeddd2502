"""What a file run tells its user when it ends."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC
from pathlib import Path
from typing import TypeVar

import msgspec
import pyarrow.parquet as pq

from job.errors import UserError
from state_schemas.config import Appointment, Fence, Listing, owner_in
from state_schemas.outputs import DeviceWarning, Rejected
from state_schemas.times import BEGINNING_OF_TIME, to_iso
from steadfence.editing.consent import unlinked_recipients
from steadfence.editing.remarks import name_of, remarks_on
from steadfence.editing.report import abridged
from steadfence.readers.staging import Staged
from steadfence.rejudge.comparing import Answer
from steadfence.rejudge.words import lines_of
from steadfence.run.config import RunConfig
from steadfence.tables.refused import BY_THE_TRACKER
from udfs.device.context import Tally
from udfs.fences.errors import quoted

_MOST_REMARKS = 5
_LEAST_REFUSED = 10

_Record = TypeVar("_Record", DeviceWarning, Rejected)


class Summary:
    def __init__(self, staged: Staged, config: RunConfig, out: Path, written_to: Path) -> None:
        """`written_to` holds this run's results alone."""
        self.written_to, self.held = written_to, (0, 0)
        self._resumed: list[str] = []
        fences, links = config.fences, config.links
        self.versions = [record for record in config.records if isinstance(record, Fence)]
        self.fence_ids = {fence.key for fence in self.versions}
        self.config = config
        self.staged, self.fences, self.links, self.out = staged, fences, links, out
        self.refused = fences.refused + (links.refused if links else [])
        self.used = self.repeated = 0
        self.near_a_fence = False
        self.written: dict[str, int] = {}
        self.rejudged: Answer | None = None

    def resumes(self, since: int, edits: int, held: tuple[int, int]) -> None:
        """The last run has counted the fixes that it still `held`."""
        self.repeated = self.staged.judged_before
        if self.staged.usable:
            self.used, self.repeated = -held[0], self.repeated - held[1]
            self._resumed = [
                f"Resumed:  from {to_iso(since)}{_listed(Counter(edits=edits))}. These figures are this run's."
            ]
        else:
            waiting = f" Edits wait for the next fixes: {edits:,}." if edits else ""
            self._resumed = [
                f"No fix is new, so the results stay as they were, up to {to_iso(since)}.{waiting}"
            ]

    def add(self, tally: Tally) -> None:
        if tally.past_the_end:
            self.held = self.held[0] + tally.used, self.held[1] + tally.repeated
        self.used += tally.used
        self.repeated += tally.repeated
        self.near_a_fence |= tally.near_a_fence

    def lines(self) -> Iterator[str]:
        staged = self.staged
        reasons = self._count("rejected", "reason")
        reasons -= Counter(refusal.reason for refusal in self.refused)
        yield from staged.notes + self.config.notes + self._resumed
        yield (
            f"Rows:     {staged.rows:,} read = {self.used:,} used + {self.repeated:,} repeated"
            f" + {reasons.total():,} rejected{_listed(reasons)}"
        )
        yield f"Devices:  {staged.devices:,}"
        yield from _some(self._device_remarks())
        if listed := {row.device_id for row in self.config.records if isinstance(row, Listing)}:
            yield f"Roster:   {len(listed):,}"
        owners = [owner for key in self.fence_ids if (owner := owner_in(key))]
        private = _listed(Counter({"private places": len(owners), "owners": len(set(owners))}))
        yield f"Fences:   {len(self.fence_ids):,}{private}"
        yield from _some(self._fence_remarks())
        yield from (f"          {remark}" for remark in self._doubtful_fences())
        if self.links:
            yield f"Links:    {len(self.links.links):,}"
            yield from _some(f"refused {refusal.origin}: {refusal.detail}" for refusal in self.links.refused)
        events = self._count("events", "type")
        yield from self._expectations(events)
        yield f"Events:   {self.written['events']:,}{_listed(events)}"
        yield f"Results:  {self.out}{_listed(Counter(self.written))}"
        if self.rejudged:
            yield "A fence takes effect before this run, so the earlier fixes near it were judged again."
            yield from lines_of(self.rejudged, UTC, is_applied=True, most=_MOST_REMARKS)
        if self.used and not (self.near_a_fence or self._resumed) and (self.fence_ids or not self.links):
            yield (
                "No fix came near any fence that applies to it. Check that the files cover the same place "
                "and time, that latitude and longitude are not swapped, and whom the fences are for."
            )

    def require_success(self) -> None:
        """For after the results are written and shown."""
        rejected = self.out / "rejected.jsonl"
        held = self._read(Rejected, b"internal_error")
        if faults := [one for one in held if one.reason == "internal_error"]:
            raise UserError(
                f"A fault in Steadfence itself set records aside ({len(faults):,}), so the results of their "
                f"devices may be incomplete. The rest are whole. {rejected} has them, with the reason "
                f"internal_error; please report it. The first: {faults[0].detail}"
            )
        if not (self.used or (self._resumed and (self.repeated or not self.staged.rows))):
            raise UserError(f"No fix was usable. {rejected} gives the reason for each row.")

    def _expectations(self, events: Counter[str]) -> Iterator[str]:
        latest = {(one.id, one.device_id): one for one in self.config.records if isinstance(one, Appointment)}
        due = [one.due_at for one in latest.values() if not one.removed]
        if due:
            ends_at = self.staged.last_received_at
            later = sum(at > ends_at for at in due)
            unjudged = f" ({later:,} due after the input ends at {to_iso(ends_at)}, and so not judged)"
            yield f"Appointments: {len(due):,}{unjudged if later else ''}"
        if due or any(fence.terms.expected_hours for fence in self.versions):
            withdrawn = _listed(Counter(withdrawn=events["geofence_overdue_corrected"]))
            yield f"Overdue:  {events['geofence_overdue']:,}{withdrawn}"

    def _doubtful_fences(self) -> Iterator[str]:
        """All the shared ones, however many: each is a place from which the user expects events."""
        limited = self.staged.usable and any(one.owner or not one.is_for_everyone for one in self.versions)
        fleet = self.config.fleet(self.staged.fixes).names() if limited else None
        since: dict[tuple[str, str], int] = {}
        for fence in self.versions:
            for remark in remarks_on(fence, fleet):
                since.setdefault((fence.key, remark), fence.starts_at)
        for key, remark in unlinked_recipients(self.config.records):
            since.setdefault((key, remark), BEGINNING_OF_TIME)
        private: list[str] = []
        shared: list[str] = []
        for (key, remark), start in since.items():
            line = f"{name_of(key, quoted)}{'' if start == BEGINNING_OF_TIME else f' from {to_iso(start)}'} {remark}"
            (private if owner_in(key) else shared).append(line)
        yield from shared + abridged(private)

    def _device_remarks(self) -> list[str]:
        """One for each device and fault, however often the fault came back."""
        warnings = self._read(DeviceWarning, b'"type":"device_warning"')
        faults = {(warning.device_id, warning.reason): warning.detail for warning in warnings}
        for device_id, detail in self._mostly_unreadable():
            faults[device_id, "fixes_set_aside"] = detail
        return [
            f"{quoted(name)} cannot be judged well: {detail}" for (name, _), detail in sorted(faults.items())
        ]

    def _mostly_unreadable(self) -> Iterator[tuple[str, str]]:
        """Rows that are refused on reading never reach the job, so it cannot warn of them."""
        refused: dict[str, Counter[str]] = {}
        for rejected in self._read(Rejected):
            if rejected.device_id and rejected.reason not in BY_THE_TRACKER:
                refused.setdefault(rejected.device_id, Counter())[rejected.reason] += 1
        refused = {name: reasons for name, reasons in refused.items() if reasons.total() >= _LEAST_REFUSED}
        if not refused:
            return
        read = Counter[str]()
        with pq.ParquetFile(self.staged.fixes) as file:
            for batch in file.iter_batches(columns=["device_id"]):
                read.update({one["values"]: one["counts"] for one in batch[0].value_counts().to_pylist()})
        for name, reasons in refused.items():
            if (count := reasons.total()) > read[name]:
                yield name, f"{count:,} of its {count + read[name]:,} rows are rejected{_listed(reasons)}"

    def _fence_remarks(self) -> list[str]:
        remarks = [f"refused {refusal.detail}" for refusal in self.fences.refused]
        for parsed in self.fences.fences:
            name = name_of(parsed.fence.key, quoted)
            remarks += [
                f"{name} has {quoted(key)}: is {setting} meant?" for key, setting in parsed.near_misses
            ]
            remarks += [f"{name} was repaired: {repair}" for repair in parsed.repairs]
        return remarks

    def _read(self, kind: type[_Record], holding: bytes = b"") -> Iterator[_Record]:
        decode = msgspec.json.Decoder(kind).decode
        with (self.written_to / f"{kind.stream}.jsonl").open("rb") as lines:
            yield from (decode(line) for line in lines if holding in line)

    def _count(self, stream: str, field: str) -> Counter[str]:
        with (self.written_to / f"{stream}.jsonl").open("rb") as lines:
            return Counter(msgspec.json.decode(line)[field] for line in lines)


def _some(remarks: Iterable[str]) -> Iterator[str]:
    found = list(remarks)
    yield from (f"          {remark}" for remark in found[:_MOST_REMARKS])
    if len(found) > _MOST_REMARKS:
        yield f"          and {len(found) - _MOST_REMARKS:,} more"


def _listed(counts: Counter[str]) -> str:
    listed = ", ".join(f"{name} {count:,}" for name, count in counts.most_common() if count)
    return f" ({listed})" if listed else ""
