"""What follows from how long a visit has lasted: its minimum stay, and its DWELL."""

from typing import NamedTuple

from state_schemas.crossing import Crossing, Finding, Kind, Pair, Track
from state_schemas.record import replace
from state_schemas.settings import Settings
from state_schemas.times import NEVER
from udfs.crossing import stay
from udfs.crossing.motion import silence_ms
from udfs.crossing.reading import Reader
from udfs.fences.catalog import RECENT_MS, Catalog
from udfs.fences.versions import Version

_LEAVING_GRACE_MS = 30_000
"""How long a dwell or a minimum stay waits for the verdict on a device that has just crossed outwards."""


class Abandoned(NamedTuple):
    """A candidate transition that came to nothing."""

    kind: Kind
    fence_id: str
    ts: int
    decided_at: int
    reason: str
    votes: int
    votes_needed: int
    depth_m: float


class Visiting(Reader):
    """The part of a pair's machine that emits findings, or holds an ENTER back until the minimum stay is over."""

    def __init__(
        self,
        pair: Pair,
        version: Version,
        track: Track,
        settings: Settings,
        catalog: Catalog,
        out: list[Finding | Abandoned],
    ) -> None:
        super().__init__(version, track, settings)
        self.pair, self.catalog, self.out = pair, catalog, out

    def _begin_visit(self, entering: Finding) -> None:
        if self.rules.min_stay_s:
            self.pair.withheld = entering
        else:
            self.out.append(entering)

    def _meet_stay_deadline(self, now: int) -> None:
        pair = self.pair
        if pair.withheld:
            self.out.append(replace(pair.withheld, decided_at=now))
            pair.withheld = None
        else:
            self._dwell(now)

    def _stay_deadline(self) -> int:
        pair = self.pair
        if pair.withheld:
            due = stay.counts_at(self.catalog, self.version.key, pair.since, self.track.now)
            if (last := self.track.last) and last.ts < due:
                # Wait for the next fix, which may show that the device left in time. Stop waiting once that fix is
                # overdue.
                due = max(due, last.ts + silence_ms(self.track, self.settings))
        elif pair.inside and pair.dwelt_at is None:
            due = self._dwells_at()
        else:
            return NEVER
        if pair.crossing and pair.crossing.ts <= due:
            return NEVER if pair.votes else max(due, pair.crossing.ts + _LEAVING_GRACE_MS)
        return due

    def _dwells_at(self) -> int:
        return stay.dwells_at(self.catalog, self.version.key, self.pair.since, self.track.now)

    def _dwell(self, now: int) -> None:
        pair, last = self.pair, self.track.last
        assert last
        ts = pair.dwelt_at = self._dwells_at()
        observed = ts - last.ts < silence_ms(self.track, self.settings)
        moment = Crossing(ts, ts, ts, last.lat, last.lon, "crossing")
        self.out.append(Finding("dwell", self.version.key, moment, max(now, ts), "timer", observed=observed))

    def _end_visit(self, leaving: Finding) -> None:
        pair, now = self.pair, leaving.decided_at
        # Use the minimum stay in force just before the exit. If the ENTER is already published, use the one at entry if
        # that is lower, so that raising the minimum does not withdraw the visit.
        times = [leaving.crossing.ts - 1] if pair.withheld else [leaving.crossing.ts - 1, pair.since]
        least_ms = min(stay.min_stay_ms(self.catalog, self.version.key, at, self.track.now) for at in times)
        too_short = leaving.crossing.ts - pair.since < least_ms and bool(
            pair.withheld or pair.since > self.track.now - RECENT_MS
        )
        if pair.dwelt_at is not None and (too_short or pair.dwelt_at >= leaving.crossing.ts):
            self.out.append(replace(leaving, kind="dwell", undo=True))
        if too_short:
            self._log_abandoned(pair.since, now, "min_stay", self.rules.confirm_n, 0)
            if not pair.withheld:
                self.out.append(replace(leaving, kind="enter", undo=True))
        else:
            if pair.withheld:
                self.out.append(replace(pair.withheld, decided_at=now))
            if pair.dwelt_at is None and self._dwells_at() < leaving.crossing.ts:
                self._dwell(now)
            self.out.append(leaving)
        pair.dwelt_at = pair.withheld = None

    def _log_abandoned(self, ts: int, now: int, reason: str, votes: int, depth_m: float) -> None:
        kind: Kind = "exit" if self.pair.inside else "enter"
        self.out.append(
            Abandoned(kind, self.version.key, ts, now, reason, votes, self.rules.confirm_n, depth_m)
        )
