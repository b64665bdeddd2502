"""All that a folder holds about one visit, or about a time without one."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field

import numpy as np

from state_schemas.config import Appointment, Config, Fence, Listing
from state_schemas.crossing import Finding
from state_schemas.fixes import Fix
from state_schemas.outputs import Event
from state_schemas.record import replace
from state_schemas.settings import Rules
from state_schemas.times import BEGINNING_OF_TIME, NEVER, from_iso
from steadfence.carried import carried
from steadfence.explain.appointments import Expectation, around
from steadfence.explain.ballots import Recount, trace_of
from steadfence.explain.device_config import config_for
from steadfence.fence_names import key_in
from steadfence.releases import Releases
from steadfence.streams import REJUDGED
from steadfence.tables import Visit, visits_of
from steadfence.tables.appointments import assign, not_called_off
from steadfence.tables.billing import Billing
from steadfence.tables.folder import Folder, FolderError
from steadfence.tables.gaps import Gaps
from steadfence.tables.judged import judged
from udfs.config.in_force import InForce
from udfs.crossing.trace import Ballot
from udfs.crossing.visiting import Abandoned
from udfs.fences.catalog import Catalog
from udfs.geometry.earth import distance_m

_LEAD_IN_FIXES = 10_000
"""From these, the judge learns again the device's roughness, habits and usual places."""
_REST_M = 400


@dataclass
class Case:
    device_id: str
    fence_key: str
    events: list[Event]
    """In the order in which they were issued. There are none if it is of a time without a visit."""
    visit: Visit | None
    """None if it was withdrawn."""
    start: int
    end: int
    """From the last fix before the arrival to the decision on the departure."""
    instead: list[Visit]
    """The visits that stand in the stretch of one that was withdrawn."""
    config: InForce
    data_ends_at: int
    has_fence: bool
    releases: Releases
    billing: Billing
    expectations: list[Expectation]
    reaches_back: bool = False
    """Whether the fixes go back to `start`."""
    fixes: list[Fix] = field(default_factory=list)
    """Those of the stretch, after a lead-in that is never shown."""
    ballots: list[Ballot] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    abandoned: list[Abandoned] = field(default_factory=list)
    held_by: dict[int, str] = field(default_factory=dict)
    gaps: list[tuple[int, int]] = field(default_factory=list)
    unobserved_s: float | None = None
    refused: int = 0

    def other_releases(self, event: Event) -> list[str]:
        """Those, other than this one, that issued the event or had begun to decide it."""
        issued_at = from_iso(event.issued_at)
        terms = self.releases.others(min(from_iso(event.ts_earliest), issued_at), issued_at)
        return [term.version for term in terms]

    @property
    def catalog(self) -> Catalog:
        return self.config.catalog

    def rules_at(self, at: int) -> Rules:
        defaults = self.catalog.settings_at(at).defaults
        return self.catalog.drawn_at(self.fence_key, at).rules(defaults)

    def recount(self, until: int, received_by: int = NEVER) -> Recount:
        inside_since = self.start if self.visit and not self.reaches_back else None
        fixes = [fix for fix in self.fixes if fix.ts <= until and fix.received_at <= received_by]
        return trace_of(self.device_id, self.fence_key, fixes, self.config, until, inside_since)


def case_of(folder: Folder, wanted: str) -> Case:
    """`wanted` is the id of a visit, or of any of its events."""
    named = next(
        (e for e in folder.events(wanted) if wanted in (e.id, e.visit_id, e.confirms, e.retracts)), None
    )
    if named is None:
        raise FolderError(
            f"No event or visit in {folder.path / 'events.jsonl'} has the id {wanted!r}. "
            "Give a whole `id` or `visit_id`, and results that cover its time."
        )
    key = key_in(named)
    pair = [e for e in folder.events() if e.device_id == named.device_id and key_in(e) == key]
    events = sorted({e.id: e for e in pair if e.visit_id == named.visit_id}.values(), key=lambda e: e.seq)
    visits = visits_of(pair, folder.ends_at, folder.recent_settings)
    assign(visits, not_called_off(folder.inputs.config).get(named.device_id, []))
    visit = next((one for one in visits if one.visit_id == named.visit_id), None)
    start, end = _stretch(visit, events)
    instead = [] if visit else [one for one in visits if _overlaps(one, start, end)]
    config = folder.inputs.config
    versions = [record for record in config if isinstance(record, Fence) and record.key == key]
    has_fence = {event.fence_version for event in events} <= {fence.version for fence in versions}
    logged = folder.fixes_of(named.device_id)
    # The other fences count too, since a device is in one place.
    people = {named.owner, *(fix.person_id for fix in logged)}
    stands_in = named.person_id is None and any(
        named.device_id in {one.owner, *(one.people or ())} for one in versions
    )
    in_force = config_for(named.device_id, people, _as_judged(config, key, visit, events), stands_in)
    billing, expected = Billing(versions, visits), around(visit, visits, folder) if visit else []
    case = Case(
        named.device_id,
        key,
        events,
        visit,
        start,
        end,
        instead,
        in_force,
        folder.ends_at,
        has_fence,
        folder.releases,
        billing,
        expected,
    )
    hear(case, folder, logged)
    return case


def _as_judged(
    config: list[Config | Listing | Appointment], key: str, visit: Visit | None, events: list[Event]
) -> list[Config | Listing | Appointment]:
    """`rejudge` takes a fence to have been as it is now, before it was."""
    again = [one.fence_version for one in events if one.reason == REJUDGED and not one.retracts]
    if not again or (visit and visit.enter and visit.enter.cause == "fence_changed"):
        return config
    own = [one for one in config if isinstance(one, Fence) and one.key == key]
    judged = [replace(one, starts_at=BEGINNING_OF_TIME) for one in own if one.version == again[-1]][:1]
    return [*judged, *(one for one in config if not (judged and isinstance(one, Fence) and one.key == key))]


def _stretch(visit: Visit | None, events: list[Event]) -> tuple[int, int]:
    if visit:
        end = max(visit.exit.decided_at, visit.exit.latest) if visit.exit else visit.ends_at
        return visit.enter.earliest if visit.enter else visit.starts_at, end
    # A backlog's correction is decided as of the newest fix, which may be a day later.
    ends = [e.ts_latest if e.reason == "backlog" else max(e.ts_latest, e.decided_at) for e in events]
    return from_iso(min(event.ts_earliest for event in events)), from_iso(max(ends))


def _overlaps(visit: Visit, start: int, end: int) -> bool:
    first, last = _stretch(visit, [])
    return first <= end and last >= start


def hear(case: Case, folder: Folder, logged: list[Fix], ahead_ms: int = 0) -> None:
    """Fills in the fixes and their votes. The judging goes on for `ahead_ms`, to see what came of the last ones."""
    refused = folder.refused.get(case.device_id, set())
    if case.visit and case.visit.is_rejudged:
        refused = refused - folder.late.get(case.device_id, set())
    heard = judged(
        np.array([fix.ts for fix in logged], np.int64),
        np.array([fix.received_at for fix in logged], np.int64),
        np.array([fix.accuracy_m for fix in logged], float),
        refused,
    )
    gaps, times = Gaps(heard, folder), heard.ts.tolist()
    case.reaches_back = gaps.known_from <= case.start
    case.gaps = [(start, end) for start, end in gaps.spans if start < case.end and end > case.start]
    case.refused = sum(case.start <= ts <= case.end for ts, _ in refused)
    if case.visit and case.visit.arrival is not None:
        case.visit.hear(times)
        case.unobserved_s = gaps.seconds_within(case.visit.arrival, case.visit.ends_at)
    if not case.has_fence:
        return
    first, stop = max(bisect_right(times, case.start) - 1, 0), bisect_right(times, case.end)
    if case.visit is None:
        stop = bisect_left(times, case.end) + 1  # Often it is the fix after a gap that shows the mistake.
    until = max([case.end, *times[:stop][-1:], min(case.end + ahead_ms, folder.ends_at)])
    in_order = (logged[row] for row in heard.rows[: bisect_right(times, until)])
    fixes = list(carried(in_order, case.catalog.handovers))
    lead_in = max(_arrival(fixes, first) - _LEAD_IN_FIXES, 0)
    case.fixes = [replace(fixes[place], ts=times[place]) for place in range(lead_in, len(fixes))]
    recount = case.recount(until)
    case.ballots = [*recount.ballots.values()][first - lead_in : stop - lead_in]
    case.findings, case.abandoned, case.held_by = recount.findings, recount.abandoned, recount.held_by


def _arrival(fixes: list[Fix], place: int) -> int:
    """The first of the fixes that may belong to the same rest as this one."""
    for here in fixes[place : place + 1]:
        while place and distance_m(here.lat, here.lon, fixes[place - 1].lat, fixes[place - 1].lon) < _REST_M:
            place -= 1
    return place
