"""What has been published of a device's visits. Nothing published is ever changed: it is confirmed or withdrawn.

Real findings on a fence that has provisional events are queued, and the two are compared when the gap is settled.
"""

from collections.abc import Callable
from typing import Protocol

from state_schemas.codec import encode
from state_schemas.crossing import Finding
from state_schemas.history import Chapter, Opening
from state_schemas.ledger import Issued, OpenVisit, Published
from state_schemas.record import replace
from udfs.history.chapters import Chapters, opening_of
from udfs.history.revision import Keeps, enter_in, entries_of, match, standing

_WHY_UNDONE = {"dwell": "left_earlier", "enter": "min_stay"}


def _unpublished(finding: Finding) -> Issued:
    return Issued(finding, finding.crossing.ts)


class Writer(Protocol):
    """Gives entries their numbers, and puts them out as events."""

    def issue(self, entry: Issued, enter: Issued | None, provisional: bool = False) -> None: ...

    def confirm(self, entry: Issued, enter: Issued | None, reason: str) -> None: ...

    def retract(self, entry: Issued, decided_at: int, reason: str) -> None: ...


class Ledger:
    def __init__(self, chapters: Chapters, writer: Writer) -> None:
        self.chapters, self.writer = chapters, writer

    @property
    def state(self) -> Published:
        return self.chapters.device.published

    def publish(self, finding: Finding) -> bool:
        """Publishes a real finding. If its fence has provisional events, it queues the finding and returns False."""
        state, entry = self.state, _unpublished(finding)
        if self._provisional(finding.fence_id):
            state.queued.append(finding)
            return False
        visit = state.visits.get(finding.fence_id)
        if finding.undo:
            withdrawn = visit and (visit.enter if finding.kind == "enter" else visit.dwell)
            assert withdrawn
            self.writer.retract(withdrawn, finding.decided_at, _WHY_UNDONE[finding.kind])
        else:
            if visit and visit.dwell:
                entry.ts = max(entry.ts, visit.dwell.ts + 1)
            self.writer.issue(entry, visit.enter if visit else None)
        self._record([entry])
        return True

    def propose(self, finding: Finding) -> bool:
        """Publishes a finding from synthetic fixes. False if it would withdraw a real ENTER, which it may not."""
        state, own = self.state, self._provisional(finding.fence_id)
        if finding.undo:
            if own and own[-1].finding.kind == finding.kind:
                state.provisional.remove(own[-1])
                self.writer.retract(own[-1], finding.decided_at, _WHY_UNDONE[finding.kind])
                return len(own) > 1 or not self._release_queued(finding.fence_id)
            return finding.kind == "dwell"
        enter = None
        if finding.kind != "enter":
            enters = [entry for entry in own if entry.finding.kind == "enter"]
            enter = enters[-1] if enters else state.visits[finding.fence_id].enter
        entry = _unpublished(finding)
        self.writer.issue(entry, enter, provisional=True)
        state.provisional.append(entry)
        return True

    def settle(self, fence_ids: set[str], keeps: Keeps, reason: str, decided_at: int) -> None:
        """Confirms or corrects the provisional events on these fences."""
        state = self.state
        visits = {fence_id: visit for fence_id, visit in state.visits.items() if fence_id in fence_ids}
        provisional, queued = self._take(lambda fence_id: fence_id in fence_ids)
        [entries] = self._revise(visits, [], provisional, [queued], keeps, reason, decided_at)
        self._record(entries)

    def rewrite(
        self, chapters: list[Chapter], found: list[list[Finding]], keeps: Keeps, reason: str, decided_at: int
    ) -> None:
        """Replaces these chapters' entries, up to the present, with what was found on judging them again."""
        visits, (provisional, _) = opening_of(chapters[0]).visits, self._take(lambda _: True)
        old = [entry for chapter in chapters for entry in chapter.entries]
        revised = self._revise(visits, old, provisional, found, keeps, reason, decided_at)
        for chapter, entries in zip(chapters, revised, strict=True):
            chapter.opening, chapter.entries = encode(Opening(opening_of(chapter).track, visits)), entries
            for entry in entries:
                enter_in(visits, entry)
        self.state.visits = visits

    def _provisional(self, fence_id: str) -> list[Issued]:
        return [entry for entry in self.state.provisional if entry.finding.fence_id == fence_id]

    def _take(self, chosen: Callable[[str], bool]) -> tuple[list[Issued], list[Finding]]:
        state, provisional, queued = self.state, self.state.provisional, self.state.queued
        state.provisional = [entry for entry in provisional if not chosen(entry.finding.fence_id)]
        state.queued = [finding for finding in queued if not chosen(finding.fence_id)]
        return [e for e in provisional if chosen(e.finding.fence_id)], [
            f for f in queued if chosen(f.fence_id)
        ]

    def _release_queued(self, fence_id: str) -> bool:
        _, queued = self._take(fence_id.__eq__)
        for finding in queued:
            self.publish(finding)
        return bool(queued)

    def _record(self, entries: list[Issued]) -> None:
        self.chapters.note(entries)
        for entry in entries:
            enter_in(self.state.visits, entry)

    def _revise(
        self,
        visits: dict[str, OpenVisit],
        old: list[Issued],
        provisional: list[Issued],
        found: list[list[Finding]],
        keeps: Keeps,
        reason: str,
        decided_at: int,
    ) -> list[list[Issued]]:
        """Publishes the corrections that turn the `old` and `provisional` entries into `found`. Returns the new
        entries.

        Both histories start from the open `visits`.
        """
        opening = entries_of(visits.values())
        carried = [_unpublished(entry.finding) for entry in opening]
        revised = [list(map(_unpublished, findings)) for findings in found]
        was = standing([*opening, *old, *provisional])
        now = standing([*carried, *(entry for entries in revised for entry in entries)])
        same = {(entry.seq, entry.finding) for entry in opening}
        for fence_id, entries in now.items():
            published = [entry for entry in was.get(fence_id, ()) if entry.seq]
            match(
                published,
                entries,
                lambda entry, finding: (entry.seq, finding) in same or keeps(entry, finding),
            )

        in_order = sorted((entry for entries in now.values() for entry in entries), key=_happened)
        kept = {entry.seq for entry in in_order}
        wrong = [
            entry for entries in was.values() for entry in entries if entry.seq and entry.seq not in kept
        ]
        for entry in sorted(wrong, key=_happened, reverse=True):
            self.writer.retract(entry, decided_at, reason)
        unresolved, enters = {entry.seq for entry in provisional}, dict[str, Issued]()
        for entry in in_order:
            is_enter, fence_id = entry.finding.kind == "enter", entry.finding.fence_id
            if not entry.seq:
                self.writer.issue(entry, None if is_enter else enters[fence_id])
            elif entry.seq in unresolved:
                self.writer.confirm(entry, None if is_enter else enters[fence_id], reason)
            if is_enter:
                enters[fence_id] = entry
        revised[0][:0] = _reissues(opening, carried)
        return revised


def _happened(entry: Issued) -> tuple[int, bool]:
    """At one instant, exits come first."""
    return entry.ts, entry.finding.kind != "exit"


def _reissues(opening: list[Issued], carried: list[Issued]) -> list[Issued]:
    """For each event of an earlier chapter that was published again: an entry that undoes it, and its replacement."""
    return [
        entry
        for before, after in zip(opening, carried, strict=True)
        if after.seq and after.seq != before.seq
        for entry in (_unpublished(replace(before.finding, undo=True)), after)
    ]
