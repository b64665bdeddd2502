"""Runs one device's pairs over its fixes, on the device's own clock.

What it finds depends only on the fixes, in `ts` order, and on the catalog: `step` first does whatever
fell due before the fix, whether or not a timer has already asked for that.
"""

from msgspec.structs import astuple

from state_schemas.crossing import Clearing, Finding, Pair, Track
from state_schemas.fixes import Fix
from state_schemas.outputs import Cause
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS, NEVER
from udfs.crossing import motion
from udfs.crossing.band import sigma_of
from udfs.crossing.pair import Abandoned, Machine
from udfs.crossing.path import Leg
from udfs.fences.catalog import Catalog, Version
from udfs.geometry.earth import distance_m, least_distance_m

Result = Finding | Abandoned

_LOOK_AROUND_M = 300
_WELL_AWAY_M = 30
"""This far from a fence's box, its shape need not be looked at, or even built."""
_RANK = {"exit": 0, "enter": 1, "dwell": 2}


class Judge:
    def __init__(self, device_id: str, track: Track, catalog: Catalog) -> None:
        self.device_id, self.track, self.catalog = device_id, track, catalog
        self.came_near = False

    def step(self, fix: Fix) -> list[Result]:
        """Takes a fix that is later than all before it."""
        track = self.track
        results: list[Result] = []
        while (due := self.deadline(fix.ts)) < fix.ts or due == fix.ts == self._next_edit(due):
            results += self.expire(due)
        settings = self.catalog.settings_at(fix.ts)
        if track.last is None or motion.reachable(track.last, fix, settings):
            results += self._judge(fix, settings, jumped=False)
        elif agreeing := motion.vouched_for(track, fix, settings):
            for suspect in agreeing:
                results += self._judge(suspect, settings, jumped=suspect is agreeing[0])
        return results

    def is_quiet(self, fix: Fix) -> bool:
        """True if the fix is sure to touch no pair."""
        clearing, last = self.track.clearing, self.track.last
        return (
            clearing is not None
            and last is not None
            and fix.group == last.group
            and clearing.at <= fix.ts < self.catalog.next_edit(clearing.at)
            and distance_m(clearing.lat, clearing.lon, fix.lat, fix.lon) < clearing.radius_m
        )

    def deadline(self, limit: int = NEVER) -> int:
        """The next moment at which something happens without a fix. Past `limit`, it may be any later one."""
        due = self._next_edit(limit)
        if self.track.pairs:
            for machine in self._waiting([]):
                due = min(due, max(machine.deadline(), self._now()))
        return due

    def expire(self, due: int) -> list[Result]:
        """Does what `deadline` said was due."""
        track = self.track
        results: list[Result] = []
        if self._next_edit(due) == due:
            before = self._pairs_as_values()
            self._edit(due, results)
            changed = before != self._pairs_as_values()
        else:
            for machine in self._waiting(results):
                if machine.deadline() <= due:
                    machine.expire(due)
            changed = True
        if changed:
            track.decided_until, track.clearing = max(track.decided_until, due), None
        return _in_order(results)

    def close_all(self, at: int) -> list[Result]:
        """Ends every visit of a device that is being forgotten."""
        track, at = self.track, max(at, self._now())
        results: list[Result] = []
        for fence_id, pair in sorted(track.pairs.items()):
            if pair.inside and track.last:
                machine = Machine(
                    pair, self.catalog.drawn_at(fence_id, at), track, self.catalog.settings_at(at), results
                )
                machine.close(track.last, at, "forgotten")
        return _in_order(results)

    def _now(self) -> int:
        return max(self.track.edits_until, self.track.decided_until)

    def _pairs_as_values(self) -> list[object]:
        return [(fence_id, astuple(pair)) for fence_id, pair in self.track.pairs.items()]

    def _waiting(self, out: list[Result]) -> list[Machine]:
        track, now = self.track, self._now()
        settings = self.catalog.settings_at(now)
        machines = []
        for fence_id, pair in sorted(track.pairs.items()):
            pending = pair.votes or pair.withheld
            if pending or (pair.inside and pair.dwelt_at is None):
                version = self.catalog.drawn_at(fence_id, now)
                if pending or version.rules(settings.defaults).dwell_s is not None:
                    machines.append(Machine(pair, version, track, settings, out))
        return machines

    def _version(self, fence_id: str, time: int, group: str | None) -> Version | None:
        version = self.catalog.at(fence_id, time)
        return version if version and version.applies_to(self.device_id, group) else None

    # Fixes

    def _judge(self, fix: Fix, settings: Settings, jumped: bool) -> list[Result]:
        track = self.track
        last, sharp = track.last, track.sharp
        now = track.edits_until = max(fix.ts, track.decided_until)
        sigma_m = sigma_of(fix.accuracy_m, settings)
        quiet = self.is_quiet(fix)
        motion.follow(track, fix, sigma_m, jumped)
        track.sharp = (sharp or last) if sigma_m > settings.vague_sigma_m else None
        if track.suspects:
            track.suspects = []
        if quiet:
            return []

        results: list[Result] = []
        leg = Leg(last, fix) if last else None
        inferred = leg is not None and not jumped and leg.duration_ms <= settings.max_gap_s * 1000
        nearby = self._near(fix, leg if inferred else None)
        clear_m: float = _LOOK_AROUND_M
        for fence_id in sorted(nearby.union(track.pairs)):
            version = self._version(fence_id, now, fix.group)
            if version and fence_id not in track.pairs:
                self.came_near = True
                away_m = least_distance_m(fix.lat, fix.lon, version.fence.boxes)
                if away_m > _WELL_AWAY_M + (leg.length_m if leg else 0):
                    clear_m = min(clear_m, away_m)
                    continue
            pair = track.pairs.get(fence_id) or Pair()
            if version:
                self.came_near = True
                depth_m = version.shape.depth(fix.lat, fix.lon)
                if pair.crossing or (depth_m > 0) != pair.inside or (leg and -leg.length_m < depth_m <= 0):
                    machine = Machine(pair, version, track, settings, results)
                    self._show(machine, fix, depth_m, leg, sharp, inferred)
                clear_m = min(clear_m, depth_m if pair.inside else -depth_m, 0 if pair.crossing else clear_m)
            elif fence_id in track.pairs:
                version = self.catalog.drawn_at(fence_id, now)
                Machine(pair, version, track, settings, results).close(fix, now, "fence_changed")
            self._keep(fence_id, pair)
        # A little is held back for the difference between two ways of measuring distance.
        clear_m = clear_m * 0.99 - 0.1
        track.clearing = Clearing(fix.lat, fix.lon, clear_m, now) if clear_m > 0 and not track.sharp else None
        return _in_order(results)

    def _near(self, fix: Fix, leg: Leg | None) -> set[str]:
        if leg is None:
            return self.catalog.near(fix.lat, fix.lon, _LOOK_AROUND_M)
        return self.catalog.near(*leg.position(0.5), leg.length_m / 2 + _LOOK_AROUND_M)

    def _show(
        self, machine: Machine, fix: Fix, depth_m: float, leg: Leg | None, sharp: Fix | None, inferred: bool
    ) -> None:
        reading = machine.read_fix(fix, depth_m)
        if reading is None:
            return
        cause: Cause = "initial"
        if leg and leg.start.group == fix.group:
            reshaped_at = self.catalog.reshaped_at(machine.version.id, self._now())
            start_m = machine.version.shape.depth(leg.start.lat, leg.start.lon)
            if machine.read_fix(leg.start, start_m) is None:
                leg, inferred = Leg(sharp, fix) if sharp else None, False
            if leg:
                machine.travel(leg, depth_m, min(reshaped_at, fix.ts), inferred)
                cause = "fence_changed" if reshaped_at > leg.start.ts else "crossing"
                if machine.read_fix(leg.start, start_m) is None and machine.pair.since == ALWAYS:
                    cause = "initial"
        machine.vote(fix, reading, cause)

    def _keep(self, fence_id: str, pair: Pair) -> None:
        """An exit is remembered only until no later crossing could be dated before it."""
        anchor = self.track.sharp or self.track.last
        assert anchor
        if pair.inside or pair.crossing or (pair.since >= anchor.ts and self._is_drawn(fence_id)):
            self.track.pairs[fence_id] = pair
        else:
            self.track.pairs.pop(fence_id, None)

    def _is_drawn(self, fence_id: str) -> bool:
        version = self.catalog.at(fence_id, self._now())
        return bool(version and version.fence.parts)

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

    def _edit(self, at: int, out: list[Result]) -> None:
        track, last = self.track, self.track.last
        assert last
        track.edits_until = at
        settings = self.catalog.settings_at(at)
        for fence_id in sorted(self._concerned()):
            old, new = (self._version(fence_id, time, last.group) for time in (at - 1, at))
            pair = track.pairs.get(fence_id) or Pair()
            if new and (not old or old.fence.parts != new.fence.parts):
                machine = Machine(pair, new, track, settings, out)
                vague = machine.is_vague(sigma_of(last.accuracy_m, settings))
                machine.reshape((vague and track.sharp) or last, at, track.steady)
            elif old and not new:
                cause: Cause = "fence_changed" if self._is_drawn(fence_id) else "fence_removed"
                Machine(pair, old, track, settings, out).close(last, at, cause)
            else:
                continue
            self._keep(fence_id, pair)


def _in_order(results: list[Result]) -> list[Result]:
    """Withdrawals first, then by time; at one instant, exits come before enters."""
    if len(results) < 2:
        return results
    findings = [result for result in results if isinstance(result, Finding)]
    findings.sort(key=lambda found: (ALWAYS, 0) if found.undo else (found.crossing.ts, _RANK[found.kind]))
    return [*findings, *(result for result in results if isinstance(result, Abandoned))]
