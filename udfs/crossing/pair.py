"""The state machine of one device and one fence. Every transition is in this file.

               far side of the line              N of M past the threshold, or strong
    settled  ───────────────────────►  pending  ───── evidence and then silence ─────►  settled, other side
       ▲                                  │
       └──── back on the committed side ──┘   (outside, with strong evidence: a pass-through)

A transition is dated at the last crossing of the drawn line, however much later it is confirmed.
"""

from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from state_schemas.crossing import Crossing, Finding, Kind, Pair, SettledBy, Track
from state_schemas.fixes import Fix
from state_schemas.outputs import Cause
from state_schemas.settings import Settings
from state_schemas.times import NEVER
from udfs.crossing.band import half_width, sigma_of, thresholds, z_of
from udfs.crossing.motion import usual_interval_ms
from udfs.crossing.path import GAP_MS, Leg, Sample
from udfs.fences.catalog import Version

_STRONG_SIGMAS = 0.5
"""Evidence this far past the threshold needs no second opinion."""

_SURE_SIGMAS = 2.45
_SLOW_INTERVAL_MS = 10_000
_MISSED_INTERVALS = 2.5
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


class Reading(NamedTuple):
    """A position against one fence."""

    depth_m: float
    sigma_m: float
    enter_m: float
    exit_m: float


def silence_ms(track: Track, settings: Settings) -> int:
    """How long without a fix counts as silence, for this device."""
    interval_ms = usual_interval_ms(track)
    overdue_ms = settings.max_gap_s * 1000 if interval_ms is None else _MISSED_INTERVALS * interval_ms
    return round(max(settings.settle_s * 1000, overdue_ms))


class Machine:
    """Moves one pair, and appends what it finds to `out`."""

    def __init__(
        self, pair: Pair, version: Version, track: Track, settings: Settings, out: list[Finding | Abandoned]
    ) -> None:
        self.pair, self.version, self.track, self.settings, self.out = pair, version, track, settings, out
        self.rules = version.rules(settings.defaults)

    # What a position says

    def is_vague(self, sigma_m: float) -> bool:
        return sigma_m > self.settings.vague_sigma_m and sigma_m > self.version.shape.inradius_m

    def read(self, lat: float, lon: float, depth_m: float, sigma_m: float) -> Reading | None:
        """None for a position too vague to say anything of this fence."""
        band_m = half_width(sigma_m, self.rules)
        if band_m and self.is_vague(sigma_m):
            band_m = max(band_m, sigma_m * z_of(self.rules.false_crossing_p))
            return (
                Reading(depth_m, sigma_m, *thresholds(band_m, inf, self.rules))
                if abs(depth_m) > band_m
                else None
            )
        enter_m, exit_m = thresholds(band_m, inf, self.rules)
        # Measuring the shape is costly, and a cap changes nothing for a point beyond these depths.
        if (-band_m if exit_m > -band_m else 0) < depth_m < 2 * enter_m:
            room_m = self.version.shape.room(lat, lon, enter_m)
            if self.track.is_shadow:
                # An estimate must be surely inside: on thinner evidence, most entries are later withdrawn.
                room_m = max(room_m, 2 * _SURE_SIGMAS * sigma_m)
            enter_m, exit_m = thresholds(band_m, room_m, self.rules)
        return Reading(depth_m, sigma_m, enter_m, exit_m)

    def read_fix(self, fix: Fix, depth_m: float) -> Reading | None:
        return self.read(fix.lat, fix.lon, depth_m, self._sigma_m(fix))

    def _sigma_m(self, fix: Fix) -> float:
        return sigma_of(fix.accuracy_m, self.settings, self.track.roughness_m)

    def _is_far_side(self, depth_m: float) -> bool:
        return (depth_m > 0) != self.pair.inside

    def _past_m(self, reading: Reading) -> float:
        """How far past the threshold that the committed side picks."""
        return reading.exit_m - reading.depth_m if self.pair.inside else reading.depth_m - reading.enter_m

    # Fixes

    def travel(self, leg: Leg, end_m: float, not_before: int, inferred: bool) -> None:
        """Follows the path to a new fix: dates crossings and, if `inferred`, finds visits on the way."""
        pair, shape = self.pair, self.version.shape
        end_is_far = self._is_far_side(end_m)
        passing = inferred and self.rules.pass_through and not pair.inside
        if end_is_far if pair.crossing else not end_is_far and (not passing or -end_m > leg.length_m):
            return
        sigma_m = max(self._sigma_m(leg.start), self._sigma_m(leg.end))
        for before, after in leg.steps(shape, shape.depth(leg.start.lat, leg.start.lon), end_m):
            crossed = (before.depth_m > 0) != (after.depth_m > 0)
            if pair.crossing and not self._is_far_side(after.depth_m):
                if crossed and passing and pair.strong and not pair.inside:
                    self._pass_through(self._crossing(leg, before, after, not_before), leg.end.ts)
                elif not pair.inside or not pair.votes:
                    self._turn_back(leg.end.ts)
            elif crossed and not pair.crossing and self._is_far_side(after.depth_m):
                pair.crossing = self._crossing(leg, before, after, not_before)
            if passing and pair.crossing and after.fraction < 1 and leg.time(after.fraction) >= not_before:
                reading = self.read(*leg.position(after.fraction), after.depth_m, sigma_m)
                if reading and self._past_m(reading) > _STRONG_SIGMAS * sigma_m + leg.detour_m(
                    after.fraction
                ):
                    pair.strong, pair.peak_m = True, max(pair.peak_m, abs(after.depth_m))
                    if pair.inside:
                        self._commit(leg.end.ts, "path", reading)

    def vote(self, fix: Fix, reading: Reading, cause: Cause) -> None:
        """Counts a fix. `cause` explains its being on the far side if no path led it there."""
        pair, rules = self.pair, self.rules
        if not self._is_far_side(reading.depth_m):
            self._turn_back(fix.ts)
            return
        pair.crossing = pair.crossing or Crossing(fix.ts, fix.ts, fix.ts, fix.lat, fix.lon, cause)
        past_m = self._past_m(reading)
        votes = (pair.votes << 1 | (past_m > 0)) & ((1 << rules.confirm_m) - 1)
        if not votes:
            self._abandon(fix.ts, "outvoted", keep_strength=True)
            return
        pair.votes = votes
        if past_m > 0:
            pair.peak_m = max(pair.peak_m, abs(reading.depth_m))
            pair.strong |= self.track.steady and past_m > self._margin_m(reading)
            if votes.bit_count() >= rules.confirm_n:
                self._commit(fix.ts, "votes", reading)
            elif pair.crossing.cause == "pass_through":
                self._commit(fix.ts, "path", reading)

    def _margin_m(self, reading: Reading) -> float:
        return _STRONG_SIGMAS * reading.sigma_m

    def _crossing(self, leg: Leg, before: Sample, after: Sample, not_before: int) -> Crossing:
        fraction = leg.root(self.version.shape, before, after)
        ts = leg.time(fraction)
        if ts < not_before:
            return Crossing(not_before, not_before, leg.end.ts, *leg.position(fraction), "fence_changed")
        earliest, latest = max(leg.start.ts, not_before), leg.end.ts
        if leg.duration_ms > GAP_MS and self.rules.policy != "balanced":
            entering = after.depth_m > 0
            ts = latest if entering == (self.rules.policy == "billing") else earliest
        return Crossing(ts, earliest, latest, *leg.position(fraction), "crossing")

    def _pass_through(self, leaving: Crossing, now: int) -> None:
        pair = self.pair
        assert pair.crossing
        if leaving.ts < pair.crossing.ts:
            # Billing's shortest visit within one gap has no length.
            middle = (leaving.ts + pair.crossing.ts) // 2
            pair.crossing, leaving = replace(pair.crossing, ts=middle), replace(leaving, ts=middle)
        if pair.crossing.cause == "crossing":
            pair.crossing = replace(pair.crossing, cause="pass_through")
        self._commit(now, "path", None)
        pair.crossing = replace(leaving, cause="pass_through")

    # Edits

    def reshape(self, fix: Fix, at: int, trusted: bool) -> None:
        """The line moved under a device that was last seen at `fix`."""
        pair = self.pair
        reading = self.read_fix(fix, self.version.shape.depth(fix.lat, fix.lon))
        if reading is None:
            return
        if not self._is_far_side(reading.depth_m):
            self._turn_back(at, "fence_changed")
        elif not pair.crossing:
            pair.crossing = Crossing(at, at, at, fix.lat, fix.lon, "fence_changed")
            if trusted and self._past_m(reading) > 0:
                self._commit(at, "edit", reading)
        elif not pair.votes and trusted and self._past_m(reading) > 0:
            pair.crossing = Crossing(at, at, at, fix.lat, fix.lon, "fence_changed")
            self._commit(at, "edit", reading)

    def close(self, fix: Fix, at: int, cause: Cause) -> None:
        """The fence no longer exists for this device."""
        self._turn_back(at, cause)
        if self.pair.inside:
            self.pair.crossing = Crossing(at, at, at, fix.lat, fix.lon, cause)
            self._commit(at, "edit", None)

    # Deadlines

    def deadline(self) -> int:
        return min(self._silence_deadline(), self._stay_deadline())

    def expire(self, now: int) -> None:
        """Does the one thing that `deadline` was for."""
        pair, last = self.pair, self.track.last
        assert last
        if self._silence_deadline() <= self._stay_deadline():
            if self._speaks_for_itself():
                self._commit(
                    now, "silence", self.read_fix(last, self.version.shape.depth(last.lat, last.lon))
                )
            else:
                self._abandon(now, "silence", keep_strength=True)
        elif pair.withheld:
            self.out.append(replace(pair.withheld, decided_at=now))
            pair.withheld = None
        else:
            self._dwell(now)

    def _speaks_for_itself(self) -> bool:
        return self.pair.strong and bool(self.pair.votes & 1)

    def _silence_deadline(self) -> int:
        track = self.track
        if not self.pair.votes or not track.last:
            return NEVER
        interval_ms = usual_interval_ms(track)
        slow = interval_ms is not None and interval_ms > _SLOW_INTERVAL_MS
        if self._speaks_for_itself() and (interval_ms is None or (slow and not track.lurched)):
            # The next vote is a long way off, and would come after a short visit was over.
            return track.last.ts + round(self.settings.settle_s * 1000)
        return track.last.ts + silence_ms(track, self.settings)

    def _stay_deadline(self) -> int:
        pair = self.pair
        if pair.withheld:
            due = pair.since + round(self.rules.min_stay_s * 1000)
            if (last := self.track.last) and last.ts < due:
                # The next fix is the better witness, unless it is overdue.
                due = max(due, last.ts + silence_ms(self.track, self.settings))
        elif pair.inside and pair.dwelt_at is None and self.rules.dwell_s is not None:
            due = pair.since + round(self.rules.dwell_s * 1000)
        else:
            return NEVER
        if pair.crossing and pair.crossing.ts < due:
            return NEVER if pair.votes else max(due, pair.crossing.ts + _LEAVING_GRACE_MS)
        return due

    def _dwell(self, now: int) -> None:
        pair, last = self.pair, self.track.last
        assert last and self.rules.dwell_s is not None
        ts = pair.dwelt_at = pair.since + round(self.rules.dwell_s * 1000)
        observed = ts - last.ts < silence_ms(self.track, self.settings)
        moment = Crossing(ts, ts, ts, last.lat, last.lon, "crossing")
        self.out.append(Finding("dwell", self.version.id, moment, max(now, ts), "timer", observed=observed))

    # The two ways out of `pending`

    def _turn_back(self, now: int, reason: str = "turned_back") -> None:
        if self.pair.crossing:
            self._abandon(now, reason, keep_strength=False)
            self.pair.crossing = None

    def _abandon(self, now: int, reason: str, keep_strength: bool) -> None:
        pair = self.pair
        if pair.votes:
            assert pair.crossing
            self._log_abandoned(
                pair.crossing.ts,
                now,
                reason,
                pair.votes.bit_count(),
                -pair.peak_m if pair.inside else pair.peak_m,
            )
        pair.votes = 0
        if not (keep_strength and pair.strong and not pair.inside):
            pair.strong, pair.peak_m = False, 0

    def _log_abandoned(self, ts: int, now: int, reason: str, votes: int, depth_m: float) -> None:
        kind: Kind = "exit" if self.pair.inside else "enter"
        self.out.append(
            Abandoned(kind, self.version.id, ts, now, reason, votes, self.rules.confirm_n, depth_m)
        )

    def _commit(self, now: int, settled_by: SettledBy, reading: Reading | None) -> None:
        pair, crossing = self.pair, self.pair.crossing
        assert crossing
        if crossing.ts <= pair.since:
            ts = pair.since + 1
            crossing = replace(crossing, ts=ts, latest=max(crossing.latest, ts))
        finding = Finding(
            "exit" if pair.inside else "enter",
            self.version.id,
            crossing,
            max(now, crossing.ts),
            settled_by,
            f"{pair.votes:0{self.rules.confirm_m}b}" if pair.votes else None,
            reading.depth_m if reading else pair.peak_m or None,
            reading and (reading.exit_m if pair.inside else reading.enter_m),
            reading and reading.sigma_m,
        )
        pair.inside = not pair.inside
        if not pair.inside:
            self._end_visit(finding)
        elif self.rules.min_stay_s:
            pair.withheld = finding
        else:
            self.out.append(finding)
        pair.since, pair.crossing, pair.votes, pair.strong, pair.peak_m = crossing.ts, None, 0, False, 0

    def _end_visit(self, leaving: Finding) -> None:
        pair, now = self.pair, leaving.decided_at
        stay_ms = leaving.crossing.ts - pair.since
        # An edit that raises the minimum stay leaves announced visits alone.
        too_short = stay_ms < self.rules.min_stay_s * 1000 and (
            pair.withheld or self.version.starts_at <= pair.since
        )
        if pair.dwelt_at is not None and (too_short or pair.dwelt_at > leaving.crossing.ts):
            self.out.append(replace(leaving, kind="dwell", undo=True))
        if too_short:
            self._log_abandoned(pair.since, now, "min_stay", self.rules.confirm_n, 0)
            if not pair.withheld:
                self.out.append(replace(leaving, kind="enter", undo=True))
        else:
            if pair.withheld:
                self.out.append(replace(pair.withheld, decided_at=now))
            if (
                pair.dwelt_at is None
                and self.rules.dwell_s is not None
                and stay_ms > self.rules.dwell_s * 1000
            ):
                self._dwell(now)
            self.out.append(leaving)
        pair.dwelt_at = pair.withheld = None
