"""Publishes marks, and withdraws those that strays or a backlog undo."""

from collections import Counter
from collections.abc import Callable

from state_schemas.history import Chapter
from state_schemas.journey import Mark
from state_schemas.record import replace
from udfs.history.subject import Subject

_KEPT = 6
"""How many published marks are remembered. The judge can undo only its last few, and those of the current stop."""

Write = Callable[[Mark, str | None], int]
"""Publishes a mark and gives its `seq`. With a reason, it withdraws the one that has this mark's `seq`."""


def _what(mark: Mark) -> tuple[object, ...]:
    stop = mark.amount, mark.sure_from, mark.sure_until
    return mark.kind, mark.ts, mark.since, mark.lat, mark.lon, mark.person_id, tuple(mark.fence_keys), stop


class MarkLedger:
    def __init__(self, subject: Subject, write: Write) -> None:
        self._subject, self._write = subject, write

    def publish(self, marks: list[Mark], reason: str) -> None:
        """Takes what the judge has just found."""
        published = self._subject.device.published
        self._subject.device.history.chapter.marks += self._settle([], marks, published.marks, reason)

    def rewrite(self, chapters: list[Chapter], found: list[list[Mark]], reason: str) -> None:
        """Replaces these chapters' marks with what was found on judging them again."""
        old = [mark for chapter in chapters for mark in chapter.marks]
        new = [mark for marks in found for mark in marks]
        numbered = self._settle(old, new, [*old, *self._subject.device.published.marks], reason)
        for chapter, marks in zip(chapters, found, strict=True):
            chapter.marks, numbered = numbered[: len(marks)], numbered[len(marks) :]

    def _settle(self, old: list[Mark], new: list[Mark], known: list[Mark], reason: str) -> list[Mark]:
        """Publishes the difference between `old` and `new`. Returns `new` with each `seq` set, reusing those in
        `known`."""
        seqs = {_what(mark): mark.seq for mark in known if mark.seq}
        change, examples = Counter[tuple[object, ...]](), {_what(mark): mark for mark in [*old, *new]}
        for sign, some in ((-1, old), (1, new)):
            for mark in some:
                change[_what(mark)] += -sign if mark.undo else sign
        published = self._subject.device.published
        for what in [what for what in reversed(examples) if change[what] < 0 and what in seqs]:
            self._write(replace(examples[what], seq=seqs[what]), reason)
            published.marks = [mark for mark in published.marks if _what(mark) != what]
        for what in [what for what in examples if change[what] > 0]:
            seqs[what] = self._write(examples[what], None)
            published.marks.append(replace(examples[what], undo=False, seq=seqs[what]))
        stop = self._subject.device.track.journey.stop
        earlier = [mark for mark in published.marks[:-_KEPT] if stop and mark.since == stop.since]
        published.marks = earlier + published.marks[-_KEPT:]
        return [replace(mark, seq=seqs.get(_what(mark), 0)) for mark in new]
