"""The config records of a file run: from the user's files, or as an archive logged them."""

from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

from job.errors import UserError
from job.kafka.logged_config import edits_in, releases_in
from state_schemas.config import Appointment, Fence, Link, Listing, Logged, Retune, Roads
from state_schemas.outputs import Rejected
from state_schemas.record import replace
from state_schemas.release import VERSION
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from steadfence.audit.archived_config import read_entries
from steadfence.editing.fleet import Fleet, roster_with_stand_ins
from steadfence.editing.report import abridged
from steadfence.readers.appointments import AppointmentSheet
from steadfence.readers.fences import FenceFile, read_fence_files
from steadfence.readers.links import LinkFile, read_links
from steadfence.readers.roads import read_roads
from steadfence.readers.roster import read_roster
from steadfence.releases import Releases
from steadfence.run.edits import carried_over
from udfs.dropout.tiers.lines import wkb_of


class RunConfig(NamedTuple):
    records: list[Logged]
    """In the order in which the job takes them."""
    fences: FenceFile
    links: LinkFile | None
    notes: list[str]
    appointments: AppointmentSheet | None = None
    """They join the records once the fixes have shown whose each device is."""
    given: frozenset[type] = frozenset()
    """The kinds of record that the user gave a file of."""
    is_logged: bool = False
    """It is an archive's, whose records have their own times."""
    raw: bool = False

    def after(self, known: list[Logged]) -> "RunConfig":
        """With whatever an earlier run had, of the kinds that were not given."""
        records = [record for record in self.records if not known or type(record) in self.given]
        records = _in_order([*carried_over(known, self.given | {Appointment}), *records])
        if self.raw:
            last = max(place for place, one in enumerate(records) if isinstance(one, Retune))
            retune = cast(Retune, records[last])
            records[last] = replace(retune, settings=replace(retune.settings, raw=True))
        return self._replace(records=records)

    def fleet(self, fixes: Path) -> Fleet:
        return Fleet((record for record in self.records if isinstance(record, Listing)), [fixes])

    def with_stand_ins(self, fixes: list[Path]) -> "RunConfig":
        """`fixes` are this run's and those of the runs before it. An archive of this release needs none."""
        if self.is_logged and not self.notes:
            return self
        others = [record for record in self.records if not isinstance(record, Listing)]
        return self._replace(records=_in_order([*others, *roster_with_stand_ins(self.records, fixes)]))

    def with_appointments(self, fixes: Path) -> "RunConfig":
        """Its notes are then those on the appointments."""
        if self.appointments is None:
            return self._replace(notes=[])
        fences = {one.key: one for one in self.records if isinstance(one, Fence) and one.parts}
        found = self.appointments.read(partial(self.fleet(fixes).fence_for, fences))
        _require_usable(found.refused)
        records = [*self.records, *found.appointments]
        return self._replace(records=_in_order(records), notes=found.notes, appointments=None)


def from_files(
    settings: Settings,
    fences: list[Path],
    links: Path | None,
    roads: Path | None,
    devices: Path | None = None,
    appointments: AppointmentSheet | None = None,
    has_settings: bool = False,
    raw: bool = False,
    radius_m: float | None = None,
) -> RunConfig:
    drawn = read_fence_files(fences, settings.defaults, radius_m=radius_m)
    linked = read_links(links) if links else None
    records: list[Logged] = [Retune(settings), *(parsed.fence for parsed in drawn.fences)]
    notes = []
    if roads:
        found = read_roads(roads)
        notes.append(str(found))
        records.append(Roads(wkb_of(found.lines)))
    records += linked.links if linked else []
    if devices:
        roster = read_roster(devices)
        _require_usable(roster.refused)
        records += [row for row in roster.listings if not row.removed]
    kinds = {Fence: fences, Link: links, Roads: roads, Listing: devices, Retune: has_settings}
    given = frozenset(kind for kind, file in kinds.items() if file)
    return RunConfig(_in_order(records), drawn, linked, notes, appointments, given, raw=raw)


def from_archive(path: Path) -> RunConfig:
    entries = read_entries(path)
    notes = [
        f"{term}. This is {VERSION}, so its results may differ from production's."
        for term in Releases(releases_in(entries)).others(BEGINNING_OF_TIME, NEVER)
    ]
    return RunConfig(edits_in(entries), FenceFile(), None, notes, is_logged=True)


def _in_order(records: list[Logged]) -> list[Logged]:
    return sorted(records, key=lambda record: record.starts_at)


def _require_usable(refused: list[Rejected]) -> None:
    """Without such a row, the results would look complete and miss a device that is overdue."""
    if refused:
        rows = abridged(f"{refusal.origin}: {refusal.detail}" for refusal in refused)
        raise UserError("\n  ".join(["Nothing was judged. Mend or delete these rows:", *rows]))
