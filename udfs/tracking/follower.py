"""Follows one life of a device: takes its released fixes and its deadlines, on time or late."""

from bisect import bisect_left
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from state_schemas.crossing import Finding
from state_schemas.device import Device
from state_schemas.fixes import Fix
from state_schemas.history import Chapter
from state_schemas.ledger import Issued
from state_schemas.outputs import Output
from state_schemas.people import Position
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS, DAY_MS, NEVER
from udfs.alerts.notices import device_forgotten
from udfs.backlog import upload
from udfs.backlog.history import Shelf
from udfs.backlog.rejudge import bare, place, rejudge
from udfs.crossing.band import sigma_of
from udfs.crossing.judge import Judge, Result, Strayed
from udfs.crossing.pair import Abandoned
from udfs.dropout.signal import Signal, gap_ms
from udfs.fences.catalog import REACH_BACK_MS, RECENT_MS, Catalog
from udfs.proximity import habit
from udfs.stages.parcels import Parcel
from udfs.tracking import clock, forgetting
from udfs.tracking.clock import POLL_MS
from udfs.tracking.events import Press
from udfs.tracking.faults import FaultFinder
from udfs.tracking.ledger import Ledger
from udfs.tracking.pages import Pages
from udfs.tracking.raw import raw_transitions
from udfs.tracking.records import rejection, suppression
from udfs.tracking.revision import CLOSE_ENOUGH_MS


class Tally(Struct):
    """What became of the fixes that were not rejected."""

    used: int = 0
    repeated: int = 0
    near_a_fence: bool = False

    def add(self, other: "Tally") -> None:
        self.used += other.used
        self.repeated += other.repeated
        self.near_a_fence |= other.near_a_fence


class Follower:
    def __init__(
        self,
        device_id: str,
        device: Device,
        pages: Pages,
        catalog: Catalog,
        tally: Tally,
        out: list[Output | Parcel],
    ) -> None:
        self.device_id, self.device, self.pages = device_id, device, pages
        self.catalog, self.tally, self.out = catalog, tally, out
        self.judge = Judge(device_id, device.track, catalog)
        self.shelf = Shelf(device, pages)
        self.ledger = Ledger(device, Press(device_id, device, catalog, out))
        self.signal = Signal(device_id, device, catalog, self.ledger, self.shelf, out)
        self.faults = FaultFinder(device_id, device, out)

    # Deadlines, on the device's clock

    def deadline(self, limit: int, settings: Settings) -> int:
        """Past `limit`, it may be any later moment."""
        return min(
            self.judge.deadline(limit),
            self.signal.deadline(settings),
            self._sweep_at(),
            self._end_at(settings),
        )

    def expire(self, due: int, settings: Settings) -> bool:
        """Does one thing that is due. False if that was the end of this life, and nothing of it is left."""
        if self.judge.deadline(due) <= due:
            self._publish(self.judge.expire(due))
            if self.device.episode:
                self.signal.moved(settings)
        elif self.signal.deadline(settings) <= due:
            self.signal.expire(due, settings)
        elif self.device.history.upload:
            self.take_backlog(settings)
        elif self._sweep_at() <= due:
            self.shelf.start_afresh()
        else:
            self.signal.end(due)
            self._publish(self.judge.close_all(due))
            self.shelf.start_afresh()
            # A silent device may learn this late that it was forgotten, and no stage must have moved on.
            at, person_id = self.device.now + POLL_MS, self.device.person_id
            if self.device.track.last and self._is_linked(self.device.now):
                self._tell_position(settings, at, at)
            if person_id and person_id != self.device_id:
                self.out.append(
                    Parcel("cooldown", person_id, device_forgotten(person_id, self.device_id, at))
                )
            return False
        return True

    def _sweep_at(self) -> int:
        """After a day's silence, no backlog can reach what is kept."""
        return (
            NEVER
            if self.shelf.is_bare()
            else max(self.device.heard_at, self.device.track.decided_until) + DAY_MS
        )

    def _end_at(self, settings: Settings) -> int:
        device = self.device
        forget_at = forgetting.forget_at(self.catalog, self.device_id, device)
        if device.visits or any(pair.inside for pair in device.track.pairs.values()):
            return forget_at
        # After an edit's EXIT too, or old fixes that come late would begin a second life inside the first.
        return min(
            forget_at, max(device.heard_at, device.track.decided_until) + round(settings.evict_s * 1000)
        )

    # Fixes

    def take(self, released: list[Fix], settings: Settings) -> None:
        device, fixes = self.device, []
        if self.catalog.has_forgets or device.forgotten_at > ALWAYS:
            released = self._unforgotten(released)
            if not released:
                return
        self.faults.hear(released, settings)
        for fix in released:
            if refusal := clock.misdated(self.device_id, fix, settings, device.now):
                self.out.append(refusal)
                self.faults.rejected(refusal.reason)
            elif fix.ts == device.newest_given[0] and (fix.accuracy_m or inf) >= (
                device.newest_given[1] or inf
            ):
                self.tally.repeated += 1
            else:
                fixes.append(fix)
        if device.newest_ts == ALWAYS:
            # Starting from the time of first sight, numbers never repeat even after eviction.
            # A device with only rejected fixes has a life too, or its faults would not be remembered.
            device.next_seq = device.born_at = device.heard_at = min(f.received_at for f in fixes or released)
        if not fixes:
            return
        if len(fixes) > 1:
            fixes.sort(key=lambda fix: (fix.ts, fix.accuracy_m or inf))
        clock.note_lead(device, fixes)
        clock.note_stall(device, fixes[0])
        previous = None
        for fix in fixes:
            if fix.ts == previous:
                self.tally.repeated += 1
            elif self._is_late(fix):
                self._gather(fix, settings)
            else:
                self._judge(fix, settings)
            previous = fix.ts

    def _unforgotten(self, released: list[Fix]) -> list[Fix]:
        """One that is too old is left to be refused as such, since its forget may no longer be known."""
        kept = []
        for fix in released:
            recent = fix.received_at - fix.ts <= RECENT_MS
            if recent and (refusal := forgetting.refusal(self.catalog, self.device_id, self.device, fix)):
                self.out.append(refusal)
            else:
                kept.append(fix)
        return kept

    def _is_late(self, fix: Fix) -> bool:
        """It belongs before something that is decided, or goes on with an upload that does."""
        device, ts = self.device, fix.ts - self.device.ahead_ms
        if ts <= device.newest_ts or ts <= device.track.decided_until:
            return True
        waiting = device.history.upload
        return (
            waiting is not None
            and waiting.newest_ts > device.newest_ts
            and clock.is_stale(fix.received_at - ts)
        )

    def _judge(self, given: Fix, settings: Settings) -> None:
        device, ts = self.device, given.ts - self.device.ahead_ms
        longest_ms = gap_ms(device.track, settings)
        after_gap = longest_ms == NEVER or ts - device.newest_ts > longest_ms
        self._heard(given, ts)
        self.tally.used += 1
        fix = bare(given, ts, device.group)
        if settings.raw:
            self.out += raw_transitions(self.device_id, device, fix, self.catalog, device.now)
        results = self.judge.step(fix)
        believed = device.track.last is fix
        if any(isinstance(result, Strayed) and result.findings for result in results):
            self._withdraw_strays(fix, after_gap, results)
        else:
            self._publish(results)
            self.shelf.append(fix, after_gap)
        self.signal.moved(settings)
        self.faults.judged(fix, believed, settings)
        if believed and self._is_linked(given.received_at):
            device.habit = habit.note(device.habit, fix, settings)
            expires_at = habit.expires_at(device.habit, device.track.intervals_ms, device.now, settings)
            self._tell_position(settings, device.now, expires_at)
        self.shelf.close_if_full()

    def _withdraw_strays(self, fix: Fix, after_gap: bool, results: list[Result]) -> None:
        """Judging the past again leaves out what came of them, and the ledger publishes the difference."""
        self._publish([result for result in results if isinstance(result, Abandoned)])
        self.shelf.append(fix, after_gap)
        self._revise([self.device.history.chapter], [], "stray")

    def _heard(self, given: Fix, ts: int) -> None:
        device = self.device
        device.newest_ts, device.newest_given = ts, (given.ts, given.accuracy_m)
        device.heard_at = max(device.heard_at, given.received_at)
        if given.person_id and given.person_id != device.person_id:
            device.person_id, device.person_since = given.person_id, given.received_at
        device.group = given.group or device.group

    def _is_linked(self, time: int) -> bool:
        return self.catalog.may_be_linked(self.device.person_id or self.device_id, time)

    def _tell_position(self, settings: Settings, at: int, expires_at: int) -> None:
        """Only real fixes come here. One that expires at once withdraws the device's position."""
        fix, person_id = self.device.track.last, self.device.person_id or self.device_id
        assert fix
        sigma_m = sigma_of(fix.accuracy_m, settings)
        position = Position(at, person_id, self.device_id, fix.ts, fix.lat, fix.lon, sigma_m, expires_at)
        self.out.append(Parcel("fuse", person_id, position))

    def _publish(self, results: list[Result]) -> None:
        for result in results:
            if isinstance(result, Abandoned):
                version = self.catalog.drawn_at(result.fence_id, result.decided_at).fence.version
                self.out.append(suppression(self.device_id, result, version, self.device.now))
            elif isinstance(result, Finding) and self.ledger.publish(result):
                self.signal.published(result.fence_id)

    # Backlogs

    def _gather(self, given: Fix, settings: Settings) -> None:
        fix = replace(given, ts=given.ts - self.device.ahead_ms)
        if fix.received_at - fix.ts > settings.backlog_s * 1000:
            self._reject(given, "late", f"a backlog reaches back {settings.backlog_s / 3600:g} hours at most")
        elif not upload.gather(self.device, self.pages, fix):
            self._reject(
                given, "too_many", f"one upload holds {upload.MAX_UPLOAD_FIXES:,} late fixes at most"
            )

    def _reject(self, fix: Fix, reason: str, detail: str) -> None:
        self.out.append(rejection(self.device_id, fix, reason, detail, self.device.now))
        self.faults.rejected(reason)

    def take_backlog(self, settings: Settings) -> None:
        device, late = self.device, upload.take(self.device, self.pages)
        placed = place(late, self.shelf.chapters_from(min(fix.ts for fix in late)))
        for fix in placed.homeless:
            self._reject(fix, "late", "it fills no gap, or its gap is no longer in the journal")
        self.tally.used += placed.added
        self.faults.used(placed.added)
        self.tally.repeated += len(late) - len(placed.homeless) - placed.added
        if placed.chapters:
            newest = max(late, key=lambda fix: fix.ts)
            if newest.ts > device.newest_ts and newest.ts == placed.times[-1]:
                self._heard(replace(newest, ts=newest.ts + device.ahead_ms), newest.ts)
            self._revise(placed.chapters, placed.times, "backlog")
        self.signal.moved(settings)
        if placed.chapters and device.track.decided_until <= device.newest_ts:
            self.shelf.close_if_full()

    def _revise(self, chapters: list[Chapter], times: list[int], reason: str) -> None:
        def keeps(was: Issued, finding: Finding) -> bool:
            crossing = finding.crossing
            untouched = bisect_left(times, crossing.earliest) == bisect_left(times, crossing.latest + 1)
            # A confirmed estimate was published with two times, and a reader may go by either.
            off_ms = max(abs(was.ts - crossing.ts), abs(was.finding.crossing.ts - crossing.ts))
            return was.finding.crossing.cause == crossing.cause and (
                off_ms <= CLOSE_ENOUGH_MS or (untouched and was.finding.crossing == crossing)
            )

        device, chapters = self.device, self.shelf.from_before_leap(chapters)
        device.track, found = rejudge(
            self.device_id, chapters, self.catalog, device.now - REACH_BACK_MS, device.track.decided_until
        )
        self.judge.track = device.track
        if device.episode:
            device.episode.shadow = None
        self.ledger.rewrite(chapters, found, keeps, reason, device.newest_ts)
        self.shelf.put_back(chapters)
