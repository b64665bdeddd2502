"""Gathers late fixes, inserts them into the device's history, and drops that history once no late fix can use it."""

from state_schemas.fixes import Fix
from state_schemas.history import Chapter
from state_schemas.record import replace
from state_schemas.settings import Settings
from state_schemas.times import DAY_MS, NEVER
from udfs.device.context import Context
from udfs.device.crossings import Crossings
from udfs.device.faults import FaultFinder
from udfs.device.hearing import Hearing, is_stale
from udfs.device.records import rejection
from udfs.device.silence import Silences
from udfs.history import upload
from udfs.history.chapters import fixes_in, set_fixes
from udfs.history.rejudge import place
from udfs.history.subject import Timed


class Backlog(Timed):
    def __init__(
        self,
        context: Context,
        hearing: Hearing,
        crossings: Crossings,
        faults: FaultFinder,
        silences: Silences,
    ) -> None:
        self._context, self._chapters = context, crossings.chapters
        self._hearing, self._crossings, self._faults, self._silences = hearing, crossings, faults, silences

    def deadline(self, limit: int, settings: Settings) -> int:
        """When to drop the history: after a day of silence, when it is too old for any backlog."""
        device = self._context.device
        return (
            NEVER
            if self._chapters.is_bare()
            else max(device.heard.heard_at, device.track.decided_until) + DAY_MS
        )

    def expire(self, due: int, settings: Settings) -> None:
        if self._context.device.uploads.open:
            self.take(settings)
        else:
            self._chapters.start_afresh()

    def ends_at(self) -> int:
        """When, on the receipt clock, the upload is to be taken."""
        waiting = self._context.device.uploads.open
        return (
            upload.ends_at(waiting, self._context.catalog.settings_at(waiting.last_at)) if waiting else NEVER
        )

    def is_late(self, given: Fix) -> bool:
        """Whether the fix is dated no later than something already decided, or continues an upload of late fixes."""
        heard, waiting = self._context.device.heard, self._context.device.uploads.open
        ts = given.ts - heard.ahead_ms
        if ts <= heard.newest_ts or ts <= self._context.device.track.decided_until:
            return True
        return (
            waiting is not None and waiting.newest_ts > heard.newest_ts and is_stale(given.received_at - ts)
        )

    def gather(self, given: Fix, settings: Settings) -> None:
        fix = replace(given, ts=given.ts - self._context.device.heard.ahead_ms)
        if fix.received_at - fix.ts > settings.backlog_s * 1000:
            self._reject(given, "late", f"a backlog reaches back {settings.backlog_s / 3600:g} hours at most")
        elif not upload.gather(self._context.device, self._context.pages, fix):
            self._reject(
                given, "too_many", f"one upload holds {upload.MAX_UPLOAD_FIXES:,} late fixes at most"
            )

    def take(self, settings: Settings) -> None:
        heard, tally = self._context.device.heard, self._context.tally
        late = upload.take(self._context.device, self._context.pages)
        placed = place(late, self._chapters.reaching(min(fix.ts for fix in late)))
        for fix in placed.unplaced:
            self._reject(fix, "late", "it fills no gap, or its gap is no longer in the journal")
        tally.used += placed.added
        tally.repeated += len(late) - len(placed.unplaced) - placed.added
        self._faults.used(placed.added)
        if placed.chapters:
            if heard.tenures or self._context.catalog.handovers or any(fix.person_id for fix in late):
                self._assign_people(placed.chapters)
            newest = max(late, key=lambda fix: fix.ts)
            if newest.ts > heard.newest_ts and newest.ts == placed.times[-1]:
                self._hearing.note(replace(newest, ts=newest.ts + heard.ahead_ms))
            self._crossings.revise(placed.chapters, placed.times, "backlog")
            self._silences.hear(placed.times)
        self._crossings.signal.moved(settings)
        if placed.chapters and self._context.device.track.decided_until <= heard.newest_ts:
            self._chapters.close_if_full()

    def _assign_people(self, chapters: list[Chapter]) -> None:
        """Works out again whose each fix is.

        If a late fix names a person, the unnamed fixes after it are theirs too.
        """
        for chapter in chapters:
            if fixes := fixes_in(chapter):
                self._context.custody.retell(fixes)
                set_fixes(chapter, fixes)

    def _reject(self, fix: Fix, reason: str, detail: str) -> None:
        self._context.out.append(
            rejection(self._context, fix, reason, detail, self._context.device.waiting.now)
        )
        self._faults.rejected(reason)
