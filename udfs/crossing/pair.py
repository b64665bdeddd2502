"""The state machine of one device and one fence. Every transition is in this file.

                   a fix, the path or an edit                      _commit
    ┌─────────┐    puts it over the line        ┌──────────┐                    ┌────────┐
    │ outside │ ──────────────────────────────► │ entering │ ─────────────────► │ inside │
    └─────────┘ ◄────────────────────────────── └──────────┘                    └────────┘
         ▲          _turn_back: it is back                         over the line  │    ▲
         │                                                                        ▼    │ _turn_back
         │                               _commit                               ┌─────────┐
         └──────────────────────────────────────────────────────────────────── │ leaving │
                                                                               └─────────┘

`pair.inside` is true in the two states on the right, and `pair.crossing` is set while entering or leaving. It holds the
last crossing of the drawn line, at which the event is dated however much later it is committed. The pair's other fields
are only the evidence for a commit, of which there are five kinds. An event's `settled_by` names the one that decided.

    votes     N of the last M fixes are past the band                                      vote
    silence   a strong vote has stood for a while, and no fix has spoken against it        expire
    rest      the fixes of a stop agree that it is over the line                           vote, expire, set_off, slept
    path      the way between fixes went well over it, or through a small fence            _pass, _clear_off, give_way
    edit      the fence has moved or gone                                                  reshape, close

A pair that turns back from entering keeps a `touch` until the device is clear of the fence. If it then turns out to
have gone across, or halted inside, it goes once round the whole machine. visiting.py has what follows from a visit's
length.
"""

from collections.abc import Callable, Iterator

from state_schemas.crossing import Crossing, Finding, Pair, Rest, SettledBy, Touch, Track
from state_schemas.fixes import Fix
from state_schemas.outputs import Cause
from state_schemas.record import replace
from state_schemas.settings import Settings
from state_schemas.times import NEVER
from udfs.crossing import gate, journey, rest
from udfs.crossing.band import half_width, is_placed, z_of
from udfs.crossing.motion import silence_ms, speed_mps, usual_interval_ms
from udfs.crossing.path import WALK_MPS, Leg, PathPoint
from udfs.crossing.reading import Reading
from udfs.crossing.trace import Ballot, Trace, Vote
from udfs.crossing.visiting import Abandoned, Visiting
from udfs.fences.catalog import Catalog
from udfs.fences.versions import Version

_STRONG_SIGMAS = 0.5
"""A fix this many σ past the threshold is strong: it can commit a crossing without further votes."""

_ACROSS_SIGMAS = 2
HALT_INSIDE_MS = 5000
SMALL_BANDS = 2
"""A halt of `HALT_INSIDE_MS` counts as a visit if the fence's inradius is less than this many half-widths of the band.
Both values suit city buses at their stops."""
_ARRIVING_MS = 20_000
"""A device that is near the line for longer than this, before or after a halt, may just be parked beside it."""
_LEAP_WAIT_MS = 45_000
"""After a sudden move, a commit waits up to this long for the next fix, which may show that the move was false."""

_SURE_IN_SILENCE = 0.45
_FINAL_BACKING = {"balanced": (0.1, 0.4), "billing": (0.3, 0.2), "safety": (0.05, 0.8)}
"""For each policy, the backing needed to enter and to exit once no more fixes of the rest are expected.

Entering usually needs less, because people stop inside fenced places far more often than just beside them.
"""

MakeWay = Callable[["Machine", int, SettledBy], bool]
"""Called before an ENTER. It tries to end visits to fences that lie apart from this one, and returns True if none is
left."""


class Machine(Visiting):
    """Moves one pair, and appends what it finds to `out`."""

    def __init__(
        self,
        pair: Pair,
        version: Version,
        track: Track,
        settings: Settings,
        catalog: Catalog,
        out: list[Finding | Abandoned],
        make_way: MakeWay,
        trace: Trace | None,
    ) -> None:
        super().__init__(pair, version, track, settings, catalog, out)
        self._make_way, self.trace = make_way, trace

    def _is_far_side(self, depth_m: float) -> bool:
        return (depth_m > 0) != self.pair.inside

    # Fixes

    def slept(self, here: Rest, leg: Leg) -> None:
        """Commits an ENTER if the device spent a long silence at this rest, and the rest is inside on balance."""
        pair, last = self.pair, leg.start
        if pair.inside or self.rules.policy == "billing" or not rest.leans(here, last, self._beyond_m):
            return
        pending = pair.crossing
        if crossing := pending or self._arrival(here, leg.end.ts):
            pair.crossing = crossing
            self._commit(leg.end.ts, "rest", self.read_anew(last))
            if not pending:
                leaving = Crossing(
                    leg.sets_off_at, last.ts, leg.end.ts, last.lat, last.lon, "crossing", leg.silence
                )
                pair.crossing = leaving if self.pair.inside else None

    def set_off(self, leg: Leg, rested_since: int) -> None:
        """Handles a device that leaves a rest while its crossing is still pending for lack of evidence."""
        pair, crossing = self.pair, self.pair.crossing
        if crossing is None or leg.sets_off_at - rested_since < rest.REST_MS:
            return
        if leg.sets_off_at - leg.start.ts >= rest.REST_MS and self._is_backed(for_good=True):
            self._commit(leg.end.ts, "rest", self.read_anew(leg.start))
        elif pair.inside and crossing.cause == "crossing":
            # The rest did not prove that the device was outside. Count it as part of the visit, and date the exit at
            # the departure.
            pair.crossing = replace(crossing, ts=leg.sets_off_at, latest=leg.end.ts, silence=leg.silence)

    def travel(
        self, leg: Leg, end_m: float, not_before: int, inferred: bool, rested_since: int
    ) -> Iterator[float]:
        """Follows the path to a new fix: dates crossings and, if `inferred`, finds visits on the way.

        Before each step it yields how far along it is, so that several fences can be met in their order.
        """
        pair, shape = self.pair, self.version.shape
        end_is_far = self._is_far_side(end_m)
        passing = inferred and self.rules.pass_through and not pair.inside
        if end_is_far if pair.crossing else not end_is_far and (not passing or -end_m > leg.length_m):
            return
        sigma_m = max(self.sigma_m(leg.start), self.sigma_m(leg.end))
        for before, after in leg.steps(shape, shape.depth(leg.start.lat, leg.start.lon), end_m):
            crossing = None
            if (before.depth_m > 0) != (after.depth_m > 0):
                yield (fraction := leg.root(shape, before, after))
                crossing = self._crossing(leg, fraction, after.depth_m > 0, not_before)
            if pair.crossing and not self._is_far_side(after.depth_m):
                if crossing and passing and not pair.inside:
                    self._come_out(leg, crossing, leg.detour_m(fraction), rested_since)
                elif not pair.inside or not pair.votes:
                    self._turn_back(leg.end.ts)
            elif crossing and not pair.crossing and self._is_far_side(after.depth_m):
                pair.crossing = crossing
                if passing and not pair.inside and not pair.touch:
                    pair.touch = Touch((leg.start.lat, leg.start.lon), crossing, crossing, 0)
            if passing and pair.crossing and after.fraction < 1 and leg.time(after.fraction) >= not_before:
                yield after.fraction
                self._pass(leg, after, sigma_m)

    def _pass(self, leg: Leg, sample: PathPoint, sigma_m: float) -> None:
        lat, lon = leg.position(sample.fraction)
        pair, reading = self.pair, self.read(lat, lon, sample.depth_m, sigma_m)
        margin_m = _STRONG_SIGMAS * sigma_m + leg.detour_m(sample.fraction)
        if pair.crossing and reading and reading.past_m(pair.inside) > margin_m:
            pair.strong, pair.peak_m = True, max(pair.peak_m, abs(sample.depth_m))
            if pair.inside:
                self._commit(leg.end.ts, "path", reading)

    def _come_out(self, leg: Leg, leaving: Crossing, detour_m: float, rested_since: int) -> None:
        """The path leaves a fence that the device was not yet taken to have entered."""
        pair = self.pair
        if pair.strong:
            self._pass_through(leaving, leg.end.ts)
            return
        if pair.touch:
            pair.touch = replace(
                pair.touch, leaving=leaving, detour_m=detour_m, halted=self._halted(leaving, rested_since)
            )
        self._turn_back(leg.end.ts)

    def _halted(self, leaving: Crossing, rested_since: int) -> bool:
        """Whether the device arrived from elsewhere and then stayed inside for longer than driving through
        would take."""
        crossing = self.pair.crossing
        assert crossing
        is_arrival = crossing.cause == "crossing" and rested_since >= crossing.earliest - _ARRIVING_MS
        return is_arrival and leaving.ts - crossing.ts >= HALT_INSIDE_MS and self.rules.policy != "billing"

    def vote(self, fix: Fix, reading: Reading, cause: Cause) -> None:
        """Counts a fix. `cause` explains its being on the far side if no path led it there."""
        pair, rules = self.pair, self.rules
        if not self._is_far_side(reading.depth_m):
            self._cast(fix, reading, "inside" if pair.inside else "outside", 0)
            self._turn_back(fix.ts)
            if pair.touch and self.track.steady and -reading.depth_m > _ACROSS_SIGMAS * reading.sigma_m:
                self._clear_off(pair.touch, fix, reading)
            return
        pair.crossing = pair.crossing or Crossing(fix.ts, fix.ts, fix.ts, fix.lat, fix.lon, cause)
        self._weigh()
        past_m = reading.past_m(pair.inside)
        votes = (pair.votes << 1 | (past_m > 0)) & ((1 << rules.confirm_m) - 1)
        self._cast(fix, reading, "abstain" if past_m <= 0 else "exit" if pair.inside else "enter", votes)
        if votes:
            pair.votes = votes
        else:
            self._abandon(fix.ts, "outvoted", keep_strength=True)
        if past_m > 0:
            pair.peak_m = max(pair.peak_m, abs(reading.depth_m))
            pair.strong |= self.track.steady and past_m > _STRONG_SIGMAS * reading.sigma_m
            if pair.strong and pair.strong_at is None:
                pair.strong_at = fix.ts
            if votes.bit_count() >= rules.confirm_n or self._silence_deadline() <= fix.ts:
                self._commit(fix.ts, "votes", reading)
            elif pair.crossing.cause == "pass_through":
                self._commit(fix.ts, "path", reading)
        rested_ms = fix.ts - self.track.rest.since if self.track.rest else 0
        if rested_ms >= rest.REST_MS and self._is_backed(for_good=rested_ms >= rest.LONG_REST_MS):
            self._commit(fix.ts, "rest", reading)

    def _cast(self, fix: Fix, reading: Reading, vote: Vote, votes: int) -> None:
        if self.trace and self.trace.fence_id == self.version.key:
            self.trace.cast(Ballot(fix, reading.depth_m, vote, reading, self._spelled(votes)))

    def _spelled(self, votes: int) -> str | None:
        return f"{votes:0{self.rules.confirm_m}b}" if votes else None

    def _clear_off(self, touch: Touch, fix: Fix, reading: Reading) -> None:
        """The device is now clear of a fence that it touched. Records a visit if it halted in a small fence, or went
        right across a thin one."""
        pair, shape, entering = self.pair, self.version.shape, touch.entering
        pair.touch, error_m = None, _ACROSS_SIGMAS * reading.sigma_m + touch.detour_m
        band_m = half_width(reading.sigma_m, self.rules)
        if touch.leaving == entering or self.track.is_shadow:
            return
        halted = touch.halted and fix.ts - touch.leaving.latest <= _ARRIVING_MS
        if (halted and shape.inradius_m < SMALL_BANDS * band_m) or (
            shape.room(entering.lat, entering.lon, band_m) < band_m + touch.detour_m
            and gate.went_across(shape, touch, fix, error_m)
        ):
            pair.crossing = entering
            self._pass_through(touch.leaving, fix.ts)
            if pair.inside:
                self._commit(fix.ts, "path", reading)

    def _weigh(self) -> None:
        pair, track = self.pair, self.track
        if track.last and not is_placed(self.sigma_m(track.last), self.settings):
            # A fix as vague as a cell mast's is no evidence for or against the rest, so the backing stays as it is.
            return
        pair.backing = 0.0
        if pair.crossing and track.rest and track.last and track.steady and not track.is_shadow:
            fixed_sigma_m = (self.rules.band_m or 0) / max(z_of(self.rules.false_crossing_p), 1)
            pair.backing = rest.backing(
                track.rest, track.last, pair.crossing.ts, self._beyond_m, fixed_sigma_m
            )

    def _beyond_m(self, lat: float, lon: float) -> float:
        """How far a position is on the far side of the line."""
        depth_m = self.version.shape.depth(lat, lon)
        return -depth_m if self.pair.inside else depth_m

    def _date_by_rest(self, here: Rest, crossing: Crossing) -> None:
        """If the rest as a whole is on the far side, dates the crossing at the rest's first witness on that side.

        An occasional fix that fell back over the line was noise, so it must not make the crossing later.
        """
        if here.since < crossing.earliest and self._beyond_m(here.lat, here.lon) > 0:
            self.pair.crossing = self._arrival(here, crossing.earliest) or crossing

    def _arrival(self, here: Rest, before: int) -> Crossing | None:
        """A crossing dated at the rest's first witness on the far side, or None if there is none before `before`."""
        earliest, not_before = here.came_after, max(self.pair.since, self.version.starts_at)
        for one in here.witnesses:
            if one.ts >= before:
                break
            if (earliest or one.ts) > not_before and self._beyond_m(one.lat, one.lon) > 0:
                cause: Cause = "crossing" if earliest else "initial"
                return Crossing(one.ts, earliest or one.ts, one.ts, one.lat, one.lon, cause)
            earliest = one.ts
        return None

    def _is_backed(self, for_good: bool) -> bool:
        return self.pair.backing >= (_FINAL_BACKING[self.rules.policy][self.pair.inside] if for_good else 1)

    def _crossing(self, leg: Leg, fraction: float, entering: bool, not_before: int) -> Crossing:
        ts, (lat, lon) = leg.time(fraction), leg.position(fraction)
        if ts < not_before:
            return Crossing(not_before, not_before, leg.end.ts, lat, lon, "fence_changed")
        earliest = max(leg.start.ts, not_before)
        if self.rules.policy != "balanced":
            ts = max(leg.leaning(ts, late=entering == (self.rules.policy == "billing")), earliest)
        return Crossing(ts, earliest, leg.end.ts, lat, lon, "crossing", leg.silence)

    def _pass_through(self, leaving: Crossing, now: int) -> None:
        pair = self.pair
        assert pair.crossing
        if leaving.ts < pair.crossing.ts:
            # The billing policy dates an entry late and an exit early, so within one gap they can swap order. Put both
            # in the middle.
            middle = (leaving.ts + pair.crossing.ts) // 2
            pair.crossing, leaving = replace(pair.crossing, ts=middle), replace(leaving, ts=middle)
        if pair.crossing.cause == "crossing":
            pair.crossing = replace(pair.crossing, cause="pass_through")
        self._commit(now, "path", None)
        if pair.inside:
            pair.crossing = replace(leaving, cause="pass_through")
        else:
            self._turn_back(now, "elsewhere")

    def give_way(self, now: int, settled_by: SettledBy) -> None:
        """Commits a pending exit on weaker evidence than usual, because the device is entering a fence that
        lies apart."""
        pair, last = self.pair, self.track.last
        assert last
        if pair.crossing:
            reading = self.read_anew(last)
            gone = reading is not None and reading.past_m(pair.inside) > 0
            if gone or settled_by == "rest" or pair.crossing.cause == "pass_through":
                self._commit(now, "rest" if settled_by == "rest" else "path", reading)

    # Edits

    def reshape(self, fix: Fix, at: int, trusted: bool) -> None:
        """The line moved under a device that was last seen at `fix`."""
        pair = self.pair
        reading, pair.touch = self.read_anew(fix), None
        pair.backing = 0.0
        if reading is None:
            return
        if not self._is_far_side(reading.depth_m):
            self._turn_back(at, "fence_changed")
        elif not pair.crossing:
            pair.crossing = Crossing(at, at, at, fix.lat, fix.lon, "fence_changed")
            if trusted and reading.past_m(pair.inside) > 0:
                self._commit(at, "edit", reading)
        elif not pair.votes and trusted and reading.past_m(pair.inside) > 0:
            pair.crossing = Crossing(at, at, at, fix.lat, fix.lon, "fence_changed")
            self._commit(at, "edit", reading)
        self._weigh()

    def close(self, fix: Fix, at: int, cause: Cause) -> None:
        """The fence no longer exists for this device."""
        self._turn_back(at, cause)
        self.pair.touch = None
        if self.pair.inside:
            self.pair.crossing = Crossing(at, at, at, fix.lat, fix.lon, cause)
            self._commit(at, "edit", None)

    # Deadlines

    def deadline(self) -> int:
        return min(min(self._silence_deadline(), self._rest_deadline()), self._stay_deadline())

    def expire(self, now: int) -> None:
        """Does the one thing that `deadline` was for."""
        pair, last, due = self.pair, self.track.last, self.deadline()
        assert last
        if due == self._silence_deadline():
            if self._has_strong_last_vote():
                self._commit(now, "silence", self.read_anew(last))
            self._abandon(now, "silence", keep_strength=True)
        elif due == self._rest_deadline():
            self._commit(now, "rest", self.read_anew(last))
            pair.backing = 0.0
        else:
            self._meet_stay_deadline(now)

    def _has_strong_last_vote(self) -> bool:
        return self.pair.strong and bool(self.pair.votes & 1)

    def _silence_deadline(self) -> int:
        """When the pending votes are decided if no further fix arrives.

        Weak votes are dropped once the device counts as silent. A strong vote commits after a fixed wait, so that a
        tracker that reports once a minute is not a minute late. After a sudden move, it waits longer for the next fix.
        """
        pair, track = self.pair, self.track
        if not pair.votes or not track.last:
            return NEVER
        if not self._has_strong_last_vote():
            return track.last.ts + silence_ms(track, self.settings)
        wait_ms = round(max(self.settings.settle_s, self.rules.confirm_m) * 1000)
        if track.lurched or (track.leap and track.leap.kind != "onwards"):
            return track.last.ts + max(wait_ms, min(usual_interval_ms(track) * 3 // 2, _LEAP_WAIT_MS))
        return (pair.strong_at or track.last.ts) + wait_ms

    def _rest_deadline(self) -> int:
        """When a silent device's rest commits the pending crossing.

        A device that went silent at walking pace has probably stopped there. The wait is longer if it was moving
        faster, or if the backing is weak.
        """
        track, last = self.track, self.track.last
        if not (last and self._is_backed(for_good=True)):
            return NEVER
        last_mps = last.speed_mps or speed_mps(track)
        under_way = last_mps > 2 * WALK_MPS and is_placed(self.sigma_m(last), self.settings)
        sure = not under_way and self.pair.backing >= _SURE_IN_SILENCE
        return last.ts + max(silence_ms(track, self.settings), rest.REST_MS if sure else rest.LONG_REST_MS)

    # The two ways to end a pending crossing: turn back, or commit

    def _turn_back(self, now: int, reason: str = "turned_back") -> None:
        if self.pair.crossing:
            self._abandon(now, reason, keep_strength=False)
            self.pair.crossing, self.pair.backing = None, 0.0

    def forget_strays(self, now: int) -> None:
        self._abandon(now, "stray", keep_strength=False)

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
        pair.votes, pair.strong_at = 0, None
        if not (keep_strength and pair.strong and not pair.inside):
            pair.strong, pair.peak_m = False, 0.0

    def _commit(self, now: int, settled_by: SettledBy, reading: Reading | None) -> None:
        """Completes the pending crossing. An ENTER stays pending while the device is still inside a fence that lies
        apart."""
        pair = self.pair
        if self.track.rest and pair.crossing and pair.crossing.cause == "crossing":
            self._date_by_rest(self.track.rest, pair.crossing)
        if not pair.inside and not self._make_way(self, now, settled_by):
            return
        crossing = pair.crossing
        assert crossing
        if crossing.ts <= pair.since:
            ts = pair.since + 1
            crossing = replace(crossing, ts=ts, latest=max(crossing.latest, ts))
        finding = Finding(
            "exit" if pair.inside else "enter",
            self.version.key,
            crossing,
            max(now, crossing.ts),
            settled_by,
            self._spelled(pair.votes),
            reading.depth_m if reading else pair.peak_m or None,
            (reading.exit_m if pair.inside else reading.enter_m) if reading else None,
            reading.sigma_m if reading else None,
        )
        odometer_m = journey.odometer_at(self.track.journey, crossing.lat, crossing.lon)
        if pair.inside and pair.entered_m is not None:
            finding.distance_m = max(odometer_m - pair.entered_m, 0.0)
        pair.entered_m = None if pair.inside else odometer_m
        if self.trace and self.trace.fence_id == self.version.key:
            self.trace.findings.append(finding)
        pair.inside = not pair.inside
        if pair.inside:
            self._begin_visit(finding)
        else:
            self._end_visit(finding)
        pair.since, pair.crossing, pair.votes, pair.strong, pair.peak_m = crossing.ts, None, 0, False, 0.0
        pair.strong_at, pair.backing, pair.touch = None, 0.0, None
