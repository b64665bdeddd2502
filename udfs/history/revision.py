"""Compares what was published with what is now known, and keeps as much of the first as is right."""

from collections.abc import Callable, Iterable

from state_schemas.crossing import Finding
from state_schemas.ledger import Issued, OpenVisit
from state_schemas.times import BEGINNING_OF_TIME, NEVER

CLOSE_ENOUGH_MS = 1000

Keeps = Callable[[Issued, Finding], bool]
"""Whether a published ENTER or EXIT is close enough to a new finding of the same kind to be left uncorrected."""


def enter_in(visits: dict[str, OpenVisit], entry: Issued) -> None:
    """Brings the open visits up to date with one more entry."""
    finding = entry.finding
    if finding.kind == "dwell":
        visits[finding.fence_id] = OpenVisit(visits[finding.fence_id].enter, None if finding.undo else entry)
    elif finding.kind == "enter" and not finding.undo:
        visits[finding.fence_id] = OpenVisit(entry)
    else:
        del visits[finding.fence_id]


def entries_of(visits: Iterable[OpenVisit]) -> list[Issued]:
    return [entry for visit in visits for entry in (visit.enter, visit.dwell) if entry]


def standing(entries: Iterable[Issued]) -> dict[str, list[Issued]]:
    """By fence, the entries that no later one withdrew."""
    by_fence: dict[str, list[Issued]] = {}
    for entry in entries:
        kept, finding = by_fence.setdefault(entry.finding.fence_id, []), entry.finding
        if not finding.undo:
            kept.append(entry)
            continue
        if kept and kept[-1].finding.kind == "dwell":
            kept.pop()
        if finding.kind == "enter":
            kept.pop()
    return by_fence


def match(old: list[Issued], new: list[Issued], keeps: Keeps) -> None:
    """Gives each new entry the `seq` and time of an old entry that is close enough, so that it is not published again.

    Both lists are for one fence, and are in order.
    """
    place, enter, before, kept_before = 0, None, BEGINNING_OF_TIME, False
    for number, entry in enumerate(new):
        finding = entry.finding
        after = new[number + 1].ts if number + 1 < len(new) else NEVER
        for candidate in range(place, len(old)):
            was = old[candidate]
            in_order = (before < was.ts or (before == was.ts and kept_before)) and (
                was.ts < after or was.ts == entry.ts
            )
            if was.ts > after:
                break
            if was.finding.kind == finding.kind and in_order and _can_keep(was, finding, enter, keeps):
                entry.seq, entry.visit_seq, entry.ts, place = was.seq, was.visit_seq, was.ts, candidate + 1
                entry.person_id = was.person_id
                break
        enter = entry if finding.kind == "enter" else enter
        before, kept_before = entry.ts, bool(entry.seq)


def _can_keep(was: Issued, finding: Finding, enter: Issued | None, keeps: Keeps) -> bool:
    if finding.kind == "enter":
        return keeps(was, finding)
    assert enter
    if was.visit_seq != enter.visit_seq:
        return False
    if finding.kind == "exit":
        return keeps(was, finding)
    return abs(was.ts - finding.crossing.ts) <= abs(enter.ts - enter.finding.crossing.ts) + CLOSE_ENOUGH_MS
