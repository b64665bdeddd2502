"""Which differences from production this release can vouch for, and which it cannot judge."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from job.kafka.published import issue_times
from state_schemas.record import replace
from state_schemas.release import VERSION
from steadfence.audit.difference import Difference
from steadfence.releases import Releases, Term

_HANDOVER_MS = 1000
"""A job's time trails the last record that it read, so the next job issues a few records from before its term."""


class Compared(NamedTuple):
    """One replay against production."""

    since: int
    until: int
    differences: list[Difference]


def attributed(difference: Difference, releases: Releases, since: int) -> Difference:
    """`since` is where the replay began. What stays as it was is this release's own finding."""
    at = max(_first_issued(difference), since)
    others = releases.others(at, at) or [
        term for term in releases.others(at, at + _HANDOVER_MS) if term.since > since
    ]
    if len(copies := difference.published) > 1 and len(releases.during(at, at)) < 2:
        # One job publishes an id once, whatever its rules.
        return replace(difference, kind="repeated" if copies.count(copies[0]) == len(copies) else "altered")
    if others:
        return replace(difference, kind="other_release", release=others[-1].version)
    if earlier := releases.others(since, at):
        return replace(difference, kind="carried_over", release=earlier[-1].version)
    return difference


def resumed(
    first: Compared, releases: Releases, compare_from: Callable[[Term], Compared | None]
) -> list[Difference]:
    """Where this release took over from another, only a replay from that moment's savepoint can verify it.

    `compare_from` makes that one, if it can. It takes the place of the replay that came through other rules.
    """
    found = first.differences
    for term in releases.during(first.since, first.until):
        if not (found and term.version == VERSION and term.since > first.since):
            continue
        if later := compare_from(term):
            again = {(one.stream, one.id) for one in later.differences}
            kept = (one for one in found if (one.stream, one.id) not in again)
            found = [one for one in kept if _first_issued(one) < later.since] + later.differences
    return found


def savepoint_of(term: Term, beside: Path) -> Path | None:
    """Whoever can write to the log gives only the name, never the folder from which state is loaded."""
    name = term.starts[0].savepoint or ""
    named = (path for path in beside.parent.glob("savepoint-*") if path.name == name)
    return next(named, None)


def _first_issued(difference: Difference) -> int:
    """So a record cannot leave this release's term by claiming a later time."""
    return min(issue_times(difference.records), default=0)
