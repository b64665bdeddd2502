"""Passes fixes and deadlines to the judge and publishes its findings, including those from judging the past again."""

from bisect import bisect_left

from state_schemas.crossing import Crossing, Finding
from state_schemas.fixes import Fix
from state_schemas.history import Chapter
from state_schemas.ledger import Issued
from state_schemas.settings import Settings
from udfs.crossing.judge import Judge
from udfs.crossing.results import Result, Strayed
from udfs.crossing.visiting import Abandoned
from udfs.device.context import Context
from udfs.device.records import suppression
from udfs.dropout.signal import Signal
from udfs.fences.catalog import REACH_BACK_MS
from udfs.history.chapters import Chapters
from udfs.history.ledger import Ledger
from udfs.history.marks import MarkLedger
from udfs.history.rejudge import rejudge
from udfs.history.revision import CLOSE_ENOUGH_MS
from udfs.history.subject import Timed


class Crossings(Timed):
    def __init__(
        self, context: Context, chapters: Chapters, ledger: Ledger, signal: Signal, marks: MarkLedger
    ) -> None:
        self._context, self.chapters, self._ledger, self.signal = context, chapters, ledger, signal
        self._marks, self.met_edit = marks, False
        self.judge = Judge(context.device_id, context.device.track, context.catalog)

    def begin_turn(self) -> None:
        judge, context = self.judge, self._context
        judge.device_id, judge.track, judge.catalog = context.device_id, context.device.track, context.catalog
        if judge.marks:
            # These marks were left behind by a step that failed.
            judge.marks = []

    def deadline(self, limit: int, settings: Settings) -> int:
        return min(self.judge.deadline(limit), self.judge.mark_deadline())

    def expire(self, due: int, settings: Settings) -> None:
        if self.judge.deadline(due) > due:
            self.judge.mark_until(due)
            self._publish([])
            return
        self.met_edit = True
        self._publish(self.judge.expire(due))
        if self._context.device.reception.episode:
            self.signal.moved(settings)

    def take(self, fix: Fix, after_gap: bool, settings: Settings) -> bool:
        """Judges a fix and publishes the results. Returns whether the fix was believed."""
        results = self.judge.step(fix)
        believed = self.judge.track.last is fix
        self.chapters.append(fix, after_gap)
        self._context.tally.near_a_fence |= self.judge.came_near
        if any(isinstance(result, Strayed) and result.findings for result in results):
            # Judging the past again leaves out what came of strays, and the ledger publishes the difference.
            self._publish([result for result in results if isinstance(result, Abandoned)], "stray")
            self.revise([self._context.device.history.chapter], [], "stray")
        else:
            self._publish(
                results, "stray" if any(isinstance(result, Strayed) for result in results) else "left_earlier"
            )
        self.signal.moved(settings)
        return believed

    def close_all(self, at: int, is_forgotten: bool) -> None:
        self.signal.end(at)
        if not is_forgotten:
            self.judge.end_journey(at)
        self._publish(self.judge.close_all(at))
        self.chapters.start_afresh()

    def revise(self, chapters: list[Chapter], times: list[int], reason: str) -> None:
        """Judges again from the first of `chapters`, and publishes the corrections. `times` are those of the added
        fixes."""

        def keeps(was: Issued, finding: Finding) -> bool:
            crossing = finding.crossing
            untouched = bisect_left(times, crossing.earliest) == bisect_left(times, crossing.latest + 1)
            # A confirmed estimate was published with two times, and a reader may go by either.
            off_ms = max(abs(was.ts - crossing.ts), abs(was.finding.crossing.ts - crossing.ts))
            return _basis(was.finding.crossing) == _basis(crossing) and (
                off_ms <= CLOSE_ENOUGH_MS or (untouched and was.finding.crossing == crossing)
            )

        device, judge, chapters = self._context.device, self.judge, self.chapters.from_before_leap(chapters)
        since, until = device.waiting.now - REACH_BACK_MS, judge.track.decided_until
        marked_until = judge.track.journey.timed_until
        track, found, marks = rejudge(judge.device_id, chapters, judge.catalog, since, until, marked_until)
        judge.adopt(track)
        self.signal.drop_shadow()
        self._ledger.rewrite(chapters, found, keeps, reason, device.heard.newest_ts)
        self._marks.rewrite(chapters, marks, reason)
        self.chapters.put_back(chapters)

    def _publish(self, results: list[Result], why_undone: str = "left_earlier") -> None:
        context = self._context
        for result in results:
            if isinstance(result, Abandoned):
                fence = context.catalog.drawn_at(result.fence_id, result.decided_at).fence
                context.out.append(suppression(context.device_id, result, fence, context.device.waiting.now))
            elif isinstance(result, Finding) and self._ledger.publish(result):
                self.signal.published(result.fence_id)
        if self.judge.marks:
            marks, self.judge.marks = self.judge.marks, []
            self._marks.publish(marks, why_undone)


def _basis(crossing: Crossing) -> tuple[str, bool]:
    """The cause of a crossing, and whether its time is a guess. An event is replaced if either changes.

    So a guess that late fixes confirm is published again as certain, and its time can then be billed.
    """
    return crossing.cause, crossing.silence is not None and crossing.silence.doubtful
