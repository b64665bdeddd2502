"""Holds an event against what its fixes give when they are judged again."""

from datetime import tzinfo

from state_schemas.crossing import Finding
from state_schemas.outputs import Event
from state_schemas.times import from_iso
from steadfence.explain.case import Case
from steadfence.explain.spelling import when
from steadfence.tables.fold import kind_of
from udfs.naming import rounded

SAME = "Judging the fixes again gives the same time and evidence."
SAME_THEN = "Judging again the fixes that had come by then gives the same time and evidence."


def check_words(case: Case, event: Event, zone: tzinfo) -> str:
    if any(_says(finding, event) for finding in case.findings):
        return SAME
    if issuers := case.releases.others(issued_at := from_iso(event.issued_at), issued_at):
        return f"Release {issuers[-1].version} decided it, and only that release can check it."
    if others := case.other_releases(event):
        return f"It spans a change from release {others[-1]}, so it cannot be checked from the fixes alone."
    if not case.fixes or case.fixes[0].ts > from_iso(event.ts_earliest):
        return "The data lacks what is needed to judge it again."
    ts = from_iso(event.ts)
    times = [finding.crossing.ts for finding in case.findings if finding.kind == kind_of(event)]
    nearest = min(times, key=lambda time: abs(time - ts), default=None)
    outcome = "does not show it" if nearest is None else f"puts it at {when(nearest, zone)}"
    if nearest == ts:
        outcome = "gives the same time, on other evidence"
    then = case.recount(from_iso(event.decided_at), received_by=from_iso(event.issued_at))
    if any(_says(finding, event) for finding in then.findings):
        return f"{SAME_THEN} Adding those that came later, as the table does, {outcome}."
    learned = " The job also went by what it had learned of the device before them." * bool(
        event.evidence.silence
    )
    return f"Judging the fixes again, as the table does, {outcome}.{learned}"


def _says(finding: Finding, event: Event) -> bool:
    evidence = event.evidence
    figures = tuple(map(rounded, (finding.depth_m, finding.threshold_m, finding.sigma_m)))
    return (
        (finding.kind, finding.crossing.ts) == (kind_of(event), from_iso(event.ts))
        and (finding.settled_by, finding.votes) == (evidence.settled_by, evidence.votes)
        and figures == (evidence.depth_m, evidence.threshold_m, evidence.sigma_m)
    )
