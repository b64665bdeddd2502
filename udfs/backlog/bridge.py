"""Carries a revised past across a hole: a stretch whose fixes are gone, and whose findings must stand in."""

from state_schemas.crossing import Crossing, Finding, Kind, Pair, Track
from udfs.fences.catalog import Catalog


def bridge(
    revised: Track, start: Track, findings: list[Finding], end: Track, catalog: Catalog
) -> list[Finding]:
    """`start`, `findings` and `end` are as first judged. Returns the findings now, and amends `end`."""
    for fence_id in sorted(revised.pairs.keys() | start.pairs.keys()):
        now, then = revised.pairs.get(fence_id, Pair()), start.pairs.get(fence_id, Pair())
        if _visit(now) != _visit(then):
            own = [finding for finding in findings if finding.fence_id == fence_id]
            findings = [finding for finding in findings if finding.fence_id != fence_id]
            findings += _Splice(fence_id, revised, catalog).join(now, then, own, end)
    return findings


def _visit(pair: Pair) -> object:
    return pair.inside and (pair.since, pair.dwelt_at, pair.withheld is None)


class _Splice:
    def __init__(self, fence_id: str, revised: Track, catalog: Catalog) -> None:
        assert revised.last
        self.fence_id, self.last, self.catalog = fence_id, revised.last, catalog

    def join(self, now: Pair, then: Pair, findings: list[Finding], end: Track) -> list[Finding]:
        later = end.pairs.get(self.fence_id, Pair())
        goes_on = then.inside and later.inside and later.since == then.since
        ending = next((n for n, found in enumerate(findings) if _ends_visit(found)), None)
        # A visit that was still withheld, and left no ENTER, turned out too short.
        announced = not then.withheld or any(found.crossing.ts == then.since for found in findings[:1])
        leaving = findings[ending] if then.inside and announced and ending is not None else None
        rest = [] if goes_on else findings[ending + 1 :] if leaving and ending is not None else findings
        leaving = leaving if leaving and not leaving.undo and leaving.crossing.ts > now.since else None
        opened = [now.withheld] if now.withheld else []

        if not (goes_on or leaving):
            # No fix is left to say when a visit that only the backlog shows came to an end.
            return (
                [*opened, self._finding("exit", max(self.last.ts, now.since + 1)), *rest]
                if now.inside
                else rest
            )
        if not now.inside:
            now = Pair(True, max(then.since, now.since + 1))
            opened = [self._finding("enter", now.since)]
        if not leaving:
            later.since, later.dwelt_at, later.withheld = now.since, now.dwelt_at, None
            return opened
        return [*opened, *self._dwell(now, leaving), leaving, *rest]

    def _dwell(self, pair: Pair, leaving: Finding) -> list[Finding]:
        if pair.dwelt_at is not None:
            undo = Finding("dwell", self.fence_id, leaving.crossing, leaving.decided_at, "timer", undo=True)
            return [undo] if pair.dwelt_at > leaving.crossing.ts else []
        version = self.catalog.drawn_at(self.fence_id, self.last.ts)
        dwell_s = version.rules(self.catalog.settings_at(self.last.ts).defaults).dwell_s
        if dwell_s is None or (due := pair.since + round(dwell_s * 1000)) >= leaving.crossing.ts:
            return []
        return [self._finding("dwell", due)]

    def _finding(self, kind: Kind, ts: int) -> Finding:
        moment = Crossing(ts, ts, ts, self.last.lat, self.last.lon, "crossing")
        settled_by, observed = ("timer", True) if kind == "dwell" else ("path", None)
        return Finding(kind, self.fence_id, moment, max(ts, self.last.ts), settled_by, observed=observed)  # type: ignore[arg-type]


def _ends_visit(finding: Finding) -> bool:
    return finding.kind == "exit" or (finding.kind == "enter" and finding.undo)
