"""Joins a revised history to the original one across a hole: a chapter whose fixes have been dropped.

A hole cannot be judged again, so its original findings are reused. The revised history applies up to its last fix, and
the original applies after that. If they disagree on which side of a line the device was, it is taken to have crossed at
that moment.
"""

from state_schemas.crossing import Crossing, Finding, Kind, Pair, Track
from state_schemas.fixes import Fix
from state_schemas.record import replace
from udfs.crossing.stay import dwells_at
from udfs.fences.catalog import Catalog


def bridge(
    revised: Track, start: Track, findings: list[Finding], end: Track, catalog: Catalog
) -> list[Finding]:
    """Returns the hole's findings, adjusted to follow on from `revised`, and updates `end` to match.

    `start` and `end` are the tracks before and after the hole, and `findings` are those within it, as first judged.
    """
    # After vague fixes, a crossing is dated from the last accurate fix. The revision may have changed which fix that
    # is.
    stale = start.sharp is not None and start.sharp != revised.sharp
    if stale and end.sharp == start.sharp:
        end.sharp = revised.last
    for fence_id in sorted(
        {*revised.pairs, *start.pairs, *end.pairs, *(found.fence_id for found in findings)}
    ):
        now, then = revised.pairs.get(fence_id, Pair()), start.pairs.get(fence_id, Pair())
        if (stale or _account(now) != _account(then)) and revised.last:
            splice = _Splice(fence_id, now, revised.last, catalog)
            # Drop the rest, because its witnesses could date a crossing before the point where the two histories join.
            end.rest = None
            own = [finding for finding in findings if finding.fence_id == fence_id]
            findings = [finding for finding in findings if finding.fence_id != fence_id]
            findings += splice.join(own, end.pairs.get(fence_id, Pair()))
    return findings


def _account(pair: Pair) -> object:
    return pair.inside and (pair.since, pair.dwelt_at, pair.withheld), pair.crossing


class _Splice:
    def __init__(self, fence_id: str, pair: Pair, last: Fix, catalog: Catalog) -> None:
        self.fence_id, self.pair, self.last, self.catalog = fence_id, pair, last, catalog
        self.joint = max(last.ts, pair.since + 1)

    def join(self, findings: list[Finding], later: Pair) -> list[Finding]:
        pair, joint = self.pair, self.joint
        enters = (
            n for n, f in enumerate(findings) if f.kind == "enter" and not f.undo and f.crossing.ts > joint
        )
        split = next(enters, len(findings))
        leaving = next((f for f in findings[:split] if f.kind == "exit" and f.crossing.ts > joint), None)
        goes_on = later.inside and later.since <= joint
        if later.crossing and later.crossing.ts <= joint:
            later.crossing = replace(
                later.crossing, ts=joint + 1, latest=max(later.crossing.latest, joint + 1)
            )

        opened = [pair.withheld] if pair.withheld else []
        if not pair.inside:
            if not (goes_on or leaving):
                return findings[split:]
            opened = [self._crossed("enter")]
            pair = Pair(True, opened[0].crossing.ts)
        if goes_on:
            later.since, later.dwelt_at, later.withheld = pair.since, pair.dwelt_at, None
            return opened
        leaving = leaving or self._crossed("exit")
        return [*opened, *self._dwell(pair, leaving), leaving, *findings[split:]]

    def _crossed(self, kind: Kind) -> Finding:
        pending = self.pair.crossing
        crossing = pending if pending and pending.ts > self.pair.since else self._moment(self.joint)
        return Finding(kind, self.fence_id, crossing, self.joint, "path")

    def _dwell(self, pair: Pair, leaving: Finding) -> list[Finding]:
        if pair.dwelt_at is not None:
            return [replace(leaving, kind="dwell", undo=True)] if pair.dwelt_at >= leaving.crossing.ts else []
        if (due := dwells_at(self.catalog, self.fence_id, pair.since, self.last.ts)) >= leaving.crossing.ts:
            return []
        return [
            Finding("dwell", self.fence_id, self._moment(due), max(due, self.joint), "timer", observed=True)
        ]

    def _moment(self, ts: int) -> Crossing:
        return Crossing(ts, ts, ts, self.last.lat, self.last.lon, "crossing")
