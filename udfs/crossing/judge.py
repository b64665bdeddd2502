"""Runs one device's pairs over its fixes, on the device's own clock.

What it finds depends only on the fixes, in `ts` order, and on the catalog: `step` first does whatever
fell due before the fix, whether or not a timer has already asked for that.
"""

from state_schemas.codec import Decoder
from state_schemas.config import owner_in
from state_schemas.crossing import Clearing, Finding, Leap, Pair, Rest, Track
from state_schemas.fixes import Fix
from state_schemas.outputs import Cause
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.crossing import belief, motion, speeding, spots, waiting
from udfs.crossing.band import sigma_of
from udfs.crossing.marker import Marker
from udfs.crossing.pair import Machine
from udfs.crossing.path import HALT_MS, Leg
from udfs.crossing.place import OnePlace
from udfs.crossing.reading import Reading
from udfs.crossing.rest import LONG_REST_MS
from udfs.crossing.results import Result, Strayed
from udfs.crossing.showing import Way, show
from udfs.crossing.trace import Ballot, Trace, Vote
from udfs.crossing.visiting import Abandoned
from udfs.fences.catalog import Catalog
from udfs.fences.versions import Version
from udfs.geometry.earth import distance_m, least_distance_m

_Found = list[Finding | Abandoned]

_decode_track = Decoder[Track](Track)

_LOOK_AROUND_M = 300.0
_WELL_AWAY_M = 30
"""If a fix is this far from a fence's bounding box, the fence's shape does not have to be tested or even built."""
_RANK = {"exit": 0, "enter": 1, "dwell": 2}


class Judge(Marker):
    def __init__(self, device_id: str, track: Track, catalog: Catalog, trace: Trace | None = None) -> None:
        super().__init__(track, catalog)
        self.device_id, self._trace = device_id, trace
        self.came_near = False

    def adopt(self, other: Track) -> None:
        """Replaces the contents of the track with those of `other`. It copies in place because the track is shared."""
        for name in Track.__struct_fields__:
            setattr(self.track, name, getattr(other, name))

    def is_inside_any(self) -> bool:
        return any(pair.inside for pair in self.track.pairs.values())

    def step(self, fix: Fix) -> list[Result]:
        """Takes a fix that is later than all before it."""
        track, settings = self.track, self.catalog.settings_at(fix.ts)
        results = self._pass_time(fix.ts)
        if track.leap and not fix.person_id == track.leap.origin.person_id == track.leap.landing.person_id:
            # The device has a new holder, so the leap can no longer be undone. Withdrawing the earlier holder's
            # events because of this fix would tell them where the new holder is.
            track.leap = None
        if (leap := track.leap) and belief.was_stray(leap, track, fix, settings):
            results += self._take_back(leap, fix, settings)
            results += self._pass_time(fix.ts)
        believed, jumped = belief.believed(track, fix, settings)
        if self._trace and not believed:
            self._cast(self._trace, fix, "jump")
        self._judge_all(believed, jumped, settings, results)
        return results

    def _judge_all(self, fixes: list[Fix], jumped: bool, settings: Settings, out: list[Result]) -> None:
        for fix in fixes:
            out += self._judge(fix, settings, jumped and fix is fixes[0])

    def _end_probation(self, due: int) -> list[Result]:
        settings = self.catalog.settings_at(due)
        believed, jumped = belief.release(self.track, settings)
        self.track.decided_until = max(self.track.decided_until, due)
        results: list[Result] = []
        self._judge_all(believed, jumped, settings, results)
        for result in results:
            if isinstance(result, Finding):
                result.decided_at = max(result.decided_at, due)
        return results

    def _pass_time(self, until: int) -> list[Result]:
        results: list[Result] = []
        while (due := self.deadline(until)) < until or due == until == self._next_edit(due):
            results += self.expire(due)
        self.mark_until(until - 1)
        return results

    def is_quiet(self, fix: Fix) -> bool:
        """True if the fix is sure to touch no pair."""
        clearing, last = self.track.clearing, self.track.last
        if clearing is None or last is None:
            return False
        # After vague fixes, a fence that is near the last leg is also asked about the way from the last sharp one.
        leg_m = distance_m(last.lat, last.lon, fix.lat, fix.lon) if self.track.sharp else 0.0
        return (
            fix.group == last.group
            and fix.person_id == last.person_id
            and clearing.at <= fix.ts
            and distance_m(clearing.lat, clearing.lon, fix.lat, fix.lon) + leg_m < clearing.radius_m
            and fix.ts < self.catalog.next_edit_near(clearing, clearing.at, fix.ts)
        )

    def deadline(self, limit: int = NEVER) -> int:
        """When something next happens without a fix.

        If that is after `limit`, any time after `limit` may be returned.
        """
        due = min(self._next_edit(limit), self.track.believe_at)
        if self._may_wait():
            for machine in self._waiting([]):
                due = min(due, max(machine.deadline(), self.track.now))
        return due

    def expire(self, due: int) -> list[Result]:
        """Does what `deadline` said was due."""
        track = self.track
        results: _Found = []
        self.mark_until(due - 1)
        if self._next_edit(due) == due:
            before = self._pairs_as_values()
            self._edit(due, results)
            changed = before != self._pairs_as_values()
        elif track.believe_at <= due:
            return self._end_probation(due)
        else:
            for machine in self._waiting(results):
                if machine.deadline() <= due:
                    machine.expire(due)
            self._place().date_after_exits()
            changed = True
        if changed:
            track.decided_until, track.clearing = max(track.decided_until, due), None
        return self._found(results)

    def close_all(self, at: int) -> list[Result]:
        """Ends every visit of a device that is being forgotten."""
        track, at = self.track, max(at, self.track.now)
        results: _Found = []
        for fence_id, pair in sorted(track.pairs.items()):
            if pair.inside and track.last:
                self._machine(pair, self.catalog.drawn_at(fence_id, at), at, results).close(
                    track.last, at, "forgotten"
                )
        return self._found(results)

    def _found(self, results: _Found) -> list[Result]:
        """Withdrawals first, then by time; at one instant, exits come before enters."""
        if not results:
            return []
        findings = [result for result in results if isinstance(result, Finding)]
        findings.sort(key=_in_order)
        if self.track.leap:
            self.track.leap.findings += findings
        return [*findings, *(result for result in results if isinstance(result, Abandoned))]

    def _machine(self, pair: Pair, version: Version, at: int, out: _Found) -> Machine:
        settings = self.catalog.settings_at(at)
        return Machine(
            pair, version, self.track, settings, self.catalog, out, self._place().make_way, self._trace
        )

    def _cast(self, trace: Trace, fix: Fix, vote: Vote) -> None:
        """Records in the trace a fix that has not voted, and the reason. A later vote replaces this record."""
        machine = self._machine(Pair(), self.catalog.drawn_at(trace.fence_id, fix.ts), fix.ts, [])
        depth_m = machine.version.shape.depth(fix.lat, fix.lon)
        trace.cast(Ballot(fix, depth_m, vote, None if vote == "no_fence" else machine.read_fix(fix, depth_m)))

    def _place(self) -> OnePlace:
        return OnePlace(self.track, self.catalog)

    def _pairs_as_values(self) -> list[object]:
        return [(fence_id, pair.as_row()) for fence_id, pair in self.track.pairs.items() if _is_busy(pair)]

    def _may_wait(self) -> bool:
        """Whether any pair may have a deadline.

        Usually none has, because nothing is pending and no fence has a dwell.
        """
        pairs = self.track.pairs
        return len(pairs) > 0 and (
            self.catalog.has_dwells() or any(_is_pending(pair) for pair in pairs.values())
        )

    def _waiting(self, out: _Found) -> list[Machine]:
        """The machines of the pairs that may have a deadline. Pairs that are inside come first, so exits precede
        enters."""
        now, pairs = self.track.now, self.track.pairs
        machines: list[Machine] = []
        for fence_id, pair in pairs.items():
            is_pending = _is_pending(pair)
            if is_pending or (pair.inside and pair.dwelt_at is None):
                version = self.catalog.drawn_at(fence_id, now)
                if is_pending or version.rules(self.catalog.settings_at(now).defaults).dwell_s is not None:
                    machines.append(self._machine(pair, version, now, out))
        if len(machines) > 1:
            machines.sort(key=_exits_first)
        return machines

    def _version(self, fence_id: str, time: int, fix: Fix) -> Version | None:
        return self.catalog.applying(fence_id, time, self.device_id, fix)

    # Fixes

    def _judge(self, fix: Fix, settings: Settings, jumped: bool) -> list[Result]:
        track = self.track
        last, sharp, rested, velocity = track.last, track.sharp, track.rest, track.velocity
        if last and last.person_id != fix.person_id:
            self.end_journey(last.ts)
        step, sigma_m = motion.step_to(track, fix), sigma_of(fix.accuracy_m, settings)
        results: _Found = []
        self._note_leap(fix, step, max(sigma_m, track.scatter_m), settings)
        past_vague = self._leg(sharp, fix, settings) if sharp else None
        leg = self._leg(last, fix, settings) if last else None
        track.edits_until = max(fix.ts, track.decided_until)
        if leg and rested and leg.sets_off_at - leg.start.ts >= LONG_REST_MS:
            self._wake(rested, leg, settings, results)
        quiet = not self._trace and self.is_quiet(fix)
        motion.follow(track, fix, step, sigma_m, settings, jumped, leg.sets_off_at if leg else fix.ts)
        track.sharp = (sharp or last) if sigma_m > settings.vague_sigma_m else None
        if track.suspects:
            track.suspects = []
        if track.rest is not rested or track.journey.came_at == NEVER:
            self._before_pairs(fix, leg, rested, sigma_m, settings)
        found: list[Result] = []
        if not quiet:
            inferred = leg is not None and not jumped and leg.duration_ms <= settings.max_gap_s * 1000
            way = Way(leg, past_vague, inferred, rested.since if rested else NEVER, rested is not track.rest)
            found = self._judge_pairs(fix, way, results)
        self._after_pairs(fix, leg, found, settings)
        if track.journey.spells or (track.pairs and self.catalog.has_speed_limits()):
            marked = len(self.marks)
            speeding.follow(track, velocity, sigma_m, self.catalog, self.marks)
            self._note_marks(marked)
        return found

    def _judge_pairs(self, fix: Fix, way: Way, results: _Found) -> list[Result]:
        track, leg, last, now = (
            self.track,
            way.leg,
            way.leg.start if way.leg else None,
            self.track.edits_until,
        )
        clear_m = _LOOK_AROUND_M
        readings: list[tuple[Machine, Reading, int]] = []
        depths: dict[str, float] = {}
        traced = self._trace.fence_id if self._trace else None
        if self._trace and traced:
            self._cast(self._trace, fix, "vague" if self._version(traced, now, fix) else "no_fence")
            track.pairs.setdefault(traced, Pair())
        near = self._near(fix, leg if way.inferred else None)
        near.update(track.pairs)
        for fence_id in sorted(near):
            version, pair = self._version(fence_id, now, fix), track.pairs.get(fence_id)
            if version is None:
                if pair and _is_busy(pair):
                    drawn = self.catalog.drawn_at(fence_id, now)
                    # If the device has a new holder, close the visit at the previous fix. The EXIT goes to the previous
                    # holder, and must not show them where the new holder is.
                    seen = last if last and last.person_id != fix.person_id and drawn.is_personal else fix
                    self._machine(pair, drawn, fix.ts, results).close(seen, now, "fence_changed")
                continue
            self.came_near = True
            if pair is None:
                away_m = least_distance_m(fix.lat, fix.lon, version.boxes)
                if away_m > _WELL_AWAY_M + (leg.length_m if leg else 0.0):
                    clear_m = min(clear_m, away_m)
                    continue
                pair = track.pairs[fence_id] = Pair()
            depth_m = depths[fence_id] = version.shape.depth(fix.lat, fix.lon)
            if (
                pair.crossing
                or pair.touch
                or fence_id == traced
                or (depth_m > 0) != pair.inside
                or (leg and -leg.length_m < depth_m <= 0)
            ):
                machine = self._machine(pair, version, fix.ts, results)
                if reading := machine.read_fix(fix, depth_m):
                    readings.append((machine, reading, self.catalog.reshaped_at(fence_id, now)))
        if readings:
            show(fix, way, readings)
        for fence_id, depth_m in depths.items():
            pair = track.pairs[fence_id]
            clear_m = min(
                clear_m, 0.0 if pair.crossing or pair.touch else depth_m if pair.inside else -depth_m
            )
        self._drop_idle()
        # Shrink the radius slightly, because depths and distances are computed in different ways and can disagree.
        clear_m = clear_m * 0.99 - 0.1
        track.clearing = Clearing(fix.lat, fix.lon, clear_m, now) if clear_m > 0 else None
        return self._found(results)

    def _leg(self, start: Fix, end: Fix, settings: Settings) -> Leg:
        leg = Leg(start, end)
        if leg.duration_ms > HALT_MS:
            waiting.place(leg, self.track, settings, self._fenced)
        return leg

    def _fenced(self, leg: Leg) -> int:
        """1 if only the leg's end is at a fenced place, -1 if only its start is, and otherwise 0.

        Private places are ignored if a shared fence holds just one of the ends. Otherwise the times of that shared
        fence's events could reveal a private place.
        """
        at_start, at_end = self._holding(leg.start, leg.end.ts), self._holding(leg.end, leg.end.ts)
        if any(owner_in(key) is None for key in at_start ^ at_end):
            at_start, at_end = ({key for key in keys if owner_in(key) is None} for keys in (at_start, at_end))
        return int(bool(at_end - at_start)) - int(bool(at_start - at_end))

    def _holding(self, fix: Fix, time: int) -> set[str]:
        versions = [self._version(key, time, fix) for key in self.catalog.near(fix.lat, fix.lon, 1)]
        return {one.key for one in versions if one and one.shape.depth(fix.lat, fix.lon) > 0}

    def _wake(self, rested: Rest, leg: Leg, settings: Settings, out: _Found) -> None:
        track, now = self.track, self.track.now
        if leg.duration_ms <= motion.silence_ms(track, settings):
            return
        track.clearing = None
        for fence_id in sorted(self.catalog.near(rested.lat, rested.lon, rested.reach_m)):
            if version := self._version(fence_id, now, leg.start):
                self._machine(track.pairs.setdefault(fence_id, Pair()), version, now, out).slept(rested, leg)

    def _near(self, fix: Fix, leg: Leg | None) -> set[str]:
        if leg is None:
            return self.catalog.near(fix.lat, fix.lon, _LOOK_AROUND_M)
        lat, lon = leg.position(0.5)
        return self.catalog.near(lat, lon, leg.length_m / 2 + _LOOK_AROUND_M)

    def _drop_idle(self) -> None:
        """Drops idle pairs.

        A pair that has exited is kept while a new crossing could still be dated before that exit.
        """
        pairs, anchor = self.track.pairs, self.track.sharp or self.track.last
        assert anchor
        if not pairs:
            return
        undated_since = (
            min(anchor.ts, self.track.rest.came_after or BEGINNING_OF_TIME) if self.track.rest else anchor.ts
        )
        self._place().date_after_exits()
        for fence_id, pair in list(pairs.items()):
            is_recent = BEGINNING_OF_TIME < pair.since >= undated_since
            if not (_is_busy(pair) or (is_recent and self.catalog.is_drawn(fence_id, self.track.now))):
                del pairs[fence_id]

    # Leaps

    def _note_leap(self, fix: Fix, step: motion.Step, sigma_m: float, settings: Settings) -> None:
        track = self.track
        if track.leap and not belief.stays_on(track.leap, fix, settings):
            track.leap = None
        if not (track.leap or track.is_shadow):
            track.leap = belief.leap_to(track, fix, step, sigma_m)

    def _take_back(self, leap: Leap, fix: Fix, settings: Settings) -> list[Result]:
        track, before = self.track, _decode_track(leap.before)
        abandoned: _Found = []
        for machine in self._waiting(abandoned):
            if not before.pairs.get(machine.version.key, Pair()).votes:
                machine.forget_strays(fix.ts)
        # Keep the current jitter. The strays are evidence of poor reception, and the dropout logic has yet to see it.
        before.jitter_m2 = track.jitter_m2
        if belief.stands_by(leap.origin, fix, settings):
            spots.remember(before, leap.landing, (track.last or leap.landing).ts - leap.landing.ts)
        motion.note_jitter(before, 2 * Leg(leap.origin, leap.landing).length_m)
        self.adopt(before)
        self._unmark(leap)
        if self._trace:
            self._trace.strike(leap.landing.ts)
        return [*abandoned, Strayed(leap.findings)]

    # Edits

    def _concerned(self) -> set[str]:
        track = self.track
        fixes = [fix for fix in (track.last, track.sharp) if fix]
        return set(track.pairs).union(*(self.catalog.near(fix.lat, fix.lon, 1) for fix in fixes))

    def _next_edit(self, limit: int) -> int:
        track = self.track
        anywhere = self.catalog.next_edit(track.edits_until)
        if anywhere == NEVER or track.last is None:
            return NEVER
        return (
            anywhere
            if anywhere > limit
            else self.catalog.next_edit_among(self._concerned(), track.edits_until)
        )

    def _edit(self, at: int, out: _Found) -> None:
        track, last = self.track, self.track.last
        assert last
        track.edits_until = at
        settings = self.catalog.settings_at(at)
        idle = Pair()
        for fence_id in sorted(
            self._concerned(), key=lambda one: (not track.pairs.get(one, idle).inside, one)
        ):
            old, new = (self._version(fence_id, time, last) for time in (at - 1, at))
            if new and (not old or old.fence.parts != new.fence.parts):
                machine = self._machine(track.pairs.setdefault(fence_id, Pair()), new, at, out)
                vague = machine.is_vague(sigma_of(last.accuracy_m, settings))
                machine.reshape((vague and track.sharp) or last, at, track.steady)
            elif not new and (pair := track.pairs.get(fence_id)) and _is_busy(pair):
                cause: Cause = (
                    "fence_changed" if self.catalog.is_drawn(fence_id, self.track.now) else "fence_removed"
                )
                self._machine(pair, self.catalog.drawn_at(fence_id, at - 1), at, out).close(last, at, cause)
        self._drop_idle()


def _in_order(found: Finding) -> tuple[int, int]:
    return (BEGINNING_OF_TIME, 0) if found.undo else (found.crossing.ts, _RANK[found.kind])


def _exits_first(machine: Machine) -> tuple[bool, str]:
    return not machine.pair.inside, machine.version.key


def _is_pending(pair: Pair) -> bool:
    return pair.votes != 0 or pair.withheld is not None or pair.backing != 0


def _is_busy(pair: Pair) -> bool:
    """Whether the pair is inside, crossing or touching. Any other pair only remembers an exit, and its fence may be
    gone."""
    return pair.inside or pair.crossing is not None or pair.touch is not None
