"""A device's signal. Every transition is in this file, and within an episode it only moves forward.

    active ──► degraded ──► fallback ──► lost
      ▲           │             │          │
      ├───────────┘             ▼          │
      └─────────────────── reconciling ◄───┘

Its deadlines are on the device's clock. Synthetic fixes go to a shadow of the track, never to the real one.
"""

from state_schemas.codec import Decoder, encode
from state_schemas.crossing import Finding, Pair, Track
from state_schemas.device import Device
from state_schemas.episode import Episode, Ramp, Reception
from state_schemas.fixes import Fix
from state_schemas.ledger import Issued
from state_schemas.outputs import SignalState
from state_schemas.settings import Settings
from state_schemas.times import NEVER
from udfs.crossing.band import SIGMAS_PER_ACCURACY, sigma_of
from udfs.crossing.belief import may_travel, reachable
from udfs.crossing.judge import Judge
from udfs.crossing.motion import jitter_m, silence_ms, speed_mps, usual_interval_ms
from udfs.crossing.path import STILL_MPS
from udfs.dropout.controls import Controls
from udfs.dropout.records import signal_change, synthetic_fix
from udfs.dropout.tiers import estimates
from udfs.dropout.tiers.estimates import Estimate, fill
from udfs.dropout.tiers.seeding import seed_of
from udfs.geometry.earth import hypot, moved, offset_m
from udfs.history.chapters import Chapters
from udfs.history.ledger import Ledger
from udfs.history.revision import CLOSE_ENOUGH_MS
from udfs.history.subject import Subject, Timed

_KNOWN_INTERVALS = 3
_SEED_FIXES = 10
_RAMP_POINTS = range(5, 11)

_decode_pair = Decoder[Pair](Pair)
_decode_track = Decoder[Track](Track)


def gap_ms(track: Track, settings: Settings) -> int:
    """The longest interval between this device's fixes that is not a gap.

    It is NEVER until the device's rate is known.
    """
    if len(track.intervals_ms) < _KNOWN_INTERVALS:
        return NEVER
    return round(settings.dropout_gap_s * max(usual_interval_ms(track), 1000))


def is_moving(device: Device) -> bool:
    """Whether a dropout now would be estimated."""
    track = device.track
    return (
        len(track.intervals_ms) >= _KNOWN_INTERVALS
        and speed_mps(track) >= max(STILL_MPS, track.roughness_m / 2)
        and device.reception.parked_at != device.heard.newest_ts
    )


def fallback_ms(track: Track, settings: Settings) -> int:
    """The length of gap at which estimates begin to trigger events."""
    return max(round(settings.fallback_s * 1000), gap_ms(track, settings) + usual_interval_ms(track))


class Signal(Timed):
    def __init__(self, subject: Subject, controls: Controls, ledger: Ledger, chapters: Chapters) -> None:
        self._subject, self.controls, self.ledger, self.chapters = subject, controls, ledger, chapters

    @property
    def device(self) -> Device:
        return self._subject.device

    @property
    def state(self) -> Reception:
        return self._subject.device.reception

    def is_gap(self, ts: int, settings: Settings) -> bool:
        """Whether there is a gap before a fix at `ts`. Until the device's rate is known, assume that there is."""
        longest_ms = gap_ms(self.device.track, settings)
        return longest_ms == NEVER or ts - self.device.heard.newest_ts > longest_ms

    # Time passing

    def deadline(self, limit: int, settings: Settings) -> int:
        track, episode = self.device.track, self.state.episode
        if episode is None or episode.seed is None:
            good = track.sharp or track.last
            if good is None or good.ts == self.state.parked_at:
                return NEVER
            return min(good.ts + gap_ms(track, settings) + 1, NEVER)
        if episode.state == "degraded":
            return episode.anchor.ts + fallback_ms(track, settings)
        if episode.state == "fallback" or episode.ramp:
            return episode.estimated_until + self._step_ms(episode, settings)
        return NEVER if episode.state == "lost" else self._reconciled_by(episode, settings)

    def expire(self, due: int, settings: Settings) -> None:
        episode = self.state.episode
        if episode is None or episode.seed is None:
            self._notice_gap(due, settings)
        elif episode.state == "degraded":
            self._fall_back(episode, due, settings)
        elif episode.state == "fallback":
            self._estimate(due, settings)
        else:
            if episode.ramp:
                self._ramp(episode, episode.ramp, due, settings)
            self._reconcile(episode, due, settings)

    def _step_ms(self, episode: Episode, settings: Settings) -> int:
        return round(max(settings.step_s, self.controls.valve.at(episode.estimated_until).step_s) * 1000)

    def _notice_gap(self, due: int, settings: Settings) -> None:
        device, good = self.device, self.device.track.sharp or self.device.track.last
        assert good
        recent = [good]
        for fix in reversed(self.chapters.recent(_SEED_FIXES)):
            sharp = sigma_of(fix.accuracy_m, settings) <= settings.vague_sigma_m
            if fix.ts < recent[-1].ts and sharp and reachable(fix, recent[-1], settings):
                recent.append(fix)
        seed = seed_of(recent[::-1], settings) if len(recent) > 1 and may_travel(device.track) else None
        if seed is None:
            self.state.parked_at = good.ts
            if self.state.episode:
                self._change(self.state.episode, "active", "parked", due)
            return
        episode = self.state.episode or self._degrade(good, "gap", due)
        episode.anchor, episode.seed, episode.estimated_until = good, seed, good.ts

    def _fall_back(self, episode: Episode, due: int, settings: Settings) -> None:
        self._change(episode, "fallback", "gap", due)
        episode.shadow = _decode_track(encode(self.device.track))
        episode.shadow.is_shadow, episode.shadow.leap = True, None
        # A device that reports seldom may already be too uncertain to estimate. In that case, mark it lost at once.
        if self._estimate_at(episode, due, settings) is None:
            self._estimate(due, settings)

    def _estimate(self, ts: int, settings: Settings) -> None:
        episode = self.state.episode
        assert episode
        estimate = self._estimate_at(episode, ts, settings)
        if estimate is None:
            self._change(episode, "lost", "too_long", ts)
            episode.shadow = None
            self._settle(episode, self._unsettled(), "lost", ts)
            return
        episode.estimated_until = ts
        if not self._emit(episode, estimate, ts):
            episode.shadow = None
        if not (episode.shadow and (last := episode.shadow.last) and ts > last.ts):
            return
        accuracy_m = estimate.sigma_m * SIGMAS_PER_ACCURACY
        fix = Fix(ts, estimate.lat, estimate.lon, accuracy_m, group=last.group, person_id=last.person_id)
        results = Judge(self._subject.device_id, episode.shadow, self._subject.catalog).step(fix)
        for found in results:
            if (
                isinstance(found, Finding)
                and self._may_propose(episode, found)
                and not self.ledger.propose(found)
            ):
                episode.muted.append(found.fence_id)

    def _estimate_at(self, episode: Episode, ts: int, settings: Settings) -> Estimate | None:
        age_ms = ts - episode.anchor.ts
        assert episode.seed
        if age_ms >= settings.lost_s * 1000:
            return None
        estimate = estimates.estimate(
            episode.seed, age_ms, settings, self.controls.roads_at(episode.anchor.ts)
        )
        return estimate if estimate.sigma_m <= settings.lost_sigma_m else None

    def _may_propose(self, episode: Episode, finding: Finding) -> bool:
        defaults = self._subject.catalog.settings_at(finding.decided_at).defaults
        if (
            not self._subject.catalog.drawn_at(finding.fence_id, finding.decided_at)
            .rules(defaults)
            .provisional
        ):
            episode.muted.append(finding.fence_id)
        return finding.fence_id not in episode.muted

    def _emit(self, episode: Episode, estimate: Estimate, ts: int) -> bool:
        """Publishes a synthetic fix.

        While the breaker is open, the fix goes to `dead_letter` and this returns False.
        """
        closed = not self.controls.breaker.at(self.device.waiting.now).open
        self._subject.out.append(
            synthetic_fix(self._subject.device_id, episode, estimate, ts, self.device.waiting.now, closed)
        )
        return closed

    # The real track moving

    def published(self, fence_id: str) -> None:
        """Copies the real pair into the shadow track, after a deadline or an edit caused a real event during the
        dropout."""
        if (episode := self.state.episode) and episode.shadow:
            episode.shadow.clearing = None
            episode.shadow.pairs.pop(fence_id, None)
            if pair := self.device.track.pairs.get(fence_id):
                episode.shadow.pairs[fence_id] = _decode_pair(encode(pair))

    def drop_shadow(self) -> None:
        """Drops the shadow track, because the history that it was copied from has been judged again."""
        if self.state.episode:
            self.state.episode.shadow = None

    def moved(self, settings: Settings) -> None:
        """Updates the signal state after the track has taken a fix or settled a vote."""
        track, episode = self.device.track, self.state.episode
        good, jitter = track.sharp or track.last, jitter_m(track)
        assert good
        if episode is None:
            if jitter > settings.dropout_jitter_m:
                self._degrade(good, "jitter", self.device.heard.newest_ts)
        elif episode.seed is None:
            if jitter <= settings.dropout_jitter_m / 2:
                self._change(episode, "active", "steady", self.device.heard.newest_ts)
        elif episode.state == "reconciling":
            self._reconcile(episode, self.device.heard.newest_ts, settings)
        elif good.ts > episode.anchor.ts:
            if episode.state == "degraded":
                self._fill(episode, good, settings)
            else:
                self._recover(episode, good, settings)

    def _fill(self, episode: Episode, good: Fix, settings: Settings) -> None:
        step_ms = self._step_ms(episode, settings)
        if gap_ms(self.device.track, settings) < good.ts - episode.anchor.ts <= settings.kalman_s * 1000:
            for ts in range(episode.anchor.ts + step_ms, good.ts, step_ms):
                self._emit(episode, fill(episode.anchor, good, ts, settings), ts)
        self._change(episode, "active", "fix", good.ts)

    def _recover(self, episode: Episode, good: Fix, settings: Settings) -> None:
        episode.shadow, episode.recovered_at = None, good.ts
        episode.caught_up = good.ts < episode.estimated_until
        if episode.state == "fallback" and (estimate := self._estimate_at(episode, good.ts, settings)):
            east_m, north_m = offset_m(good.lat, good.lon, estimate.lat, estimate.lon)
            episode.drift_m = drift_m = hypot(east_m, north_m)
            if drift_m > settings.ramp_drift_m and not episode.caught_up:
                points = min(_RAMP_POINTS[0] + int(drift_m // 50), _RAMP_POINTS[-1])
                episode.ramp, episode.estimated_until = Ramp(east_m, north_m, points), good.ts
        self._change(episode, "reconciling", "fix", good.ts)
        self._reconcile(episode, good.ts, settings)

    def _ramp(self, episode: Episode, ramp: Ramp, ts: int, settings: Settings) -> None:
        """Emits a point that eases the estimated path back to the real one. These points are for display, and are never
        judged."""
        track = self.device.track
        assert track.last
        ramp.done += 1
        left, seconds = 1 - ramp.done / ramp.points, (ts - track.last.ts) / 1000
        east_mps, north_mps = track.velocity or (0.0, 0.0)
        east_m, north_m = east_mps * seconds + ramp.east_m * left, north_mps * seconds + ramp.north_m * left
        sigma_m = hypot(
            sigma_of(track.last.accuracy_m, settings), hypot(ramp.east_m, ramp.north_m) * left / 2
        )
        lat, lon = moved(track.last.lat, track.last.lon, east_m, north_m)
        self._emit(episode, Estimate(lat, lon, sigma_m, "ramp"), ts)
        episode.estimated_until, episode.ramp = ts, ramp if left else None

    # Settling the provisional events

    def _reconciled_by(self, episode: Episode, settings: Settings) -> int:
        """When to stop waiting and settle the provisional events.

        Each late fix that fills the gap restarts the wait.
        """
        since = max(episode.recovered_at, min(self.device.heard.newest_ts, episode.estimated_until))
        return since + 2 * silence_ms(self.device.track, settings)

    def _reconcile(self, episode: Episode, now: int, settings: Settings) -> None:
        device, ready = self.device, self._unsettled()
        if now < self._reconciled_by(episode, settings):
            ready = {fence_id for fence_id in ready if not self._is_pending(fence_id)}
            if device.uploads.open or (
                episode.caught_up and device.heard.newest_ts < episode.estimated_until
            ):
                ready = set()
        self._settle(episode, ready, "recovered", now)
        if not device.published.provisional and not episode.ramp:
            self._change(episode, "active", "reconciled", now)

    def _unsettled(self) -> set[str]:
        return {entry.finding.fence_id for entry in self.device.published.provisional}

    def _is_pending(self, fence_id: str) -> bool:
        pair = self.device.track.pairs.get(fence_id)
        return bool(pair and (pair.crossing or pair.withheld))

    def _settle(self, episode: Episode, fence_ids: set[str], reason: str, now: int) -> None:
        def keeps(was: Issued, finding: Finding) -> bool:
            crossing, pair = finding.crossing, self.device.track.pairs.get(finding.fence_id)
            if pair and pair.crossing and pair.crossing.ts <= was.ts > crossing.ts:
                return False  # The next transition might be dated before it.
            defaults = self._subject.catalog.settings_at(crossing.ts).defaults
            policy = (
                self._subject.catalog.drawn_at(finding.fence_id, finding.decided_at).rules(defaults).policy
            )
            if episode.caught_up or policy != "balanced":
                return (
                    abs(was.ts - crossing.ts) <= CLOSE_ENOUGH_MS
                    and was.finding.crossing.cause == crossing.cause
                )
            return crossing.earliest - CLOSE_ENOUGH_MS <= was.ts <= crossing.latest + CLOSE_ENOUGH_MS

        if fence_ids:
            self.ledger.settle(fence_ids, keeps, reason, now)

    def end(self, now: int) -> None:
        """The device is being forgotten."""
        if episode := self.state.episode:
            self._settle(episode, self._unsettled(), "forgotten", now)

    # The record

    def _degrade(self, good: Fix, reason: str, ts: int) -> Episode:
        episode = self.state.episode = Episode(ts, good)
        self._change(episode, "degraded", reason, ts)
        return episode

    def _change(self, episode: Episode, state: SignalState, reason: str, ts: int) -> None:
        episode.changes, episode.changed_at = episode.changes + 1, max(episode.changed_at, ts)
        self._subject.out.append(
            signal_change(self._subject.device_id, episode, state, reason, self.device.waiting.now)
        )
        episode.state = state
        if state == "active":
            self.state.episode = None
