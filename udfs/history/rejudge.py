"""Puts late fixes in their place, and judges again from there as if they had been on time."""

from bisect import bisect_left
from math import inf
from typing import NamedTuple

from state_schemas.codec import encode
from state_schemas.crossing import Finding, Track
from state_schemas.fixes import Fix, bare
from state_schemas.history import Chapter, Opening
from state_schemas.journey import Mark
from udfs.crossing.judge import Judge
from udfs.crossing.results import gather
from udfs.fences.catalog import Catalog
from udfs.history.bridge import bridge
from udfs.history.chapters import fixes_in, opening_of, set_fixes


class Placed(NamedTuple):
    chapters: list[Chapter]
    """The chapters from the first one that changed."""
    times: list[int]
    """The times of the fixes that were inserted or replaced, in order."""
    added: int
    unplaced: list[Fix]
    """The fixes that could not be inserted, because the history for their time is no longer kept."""


def place(late: list[Fix], chapters: list[Chapter]) -> Placed:
    """Inserts late fixes into their chapters.

    If two fixes have the same time, the more accurate is kept. A fix with no group gets that of the fix before it.
    """
    starts = [chapter.starts_after for chapter in chapters]
    by_chapter: dict[int, list[Fix]] = {}
    unplaced = []
    for fix in late:
        number = bisect_left(starts, fix.ts) - 1
        if number < 0 or chapters[number].log is None:
            unplaced.append(fix)
        else:
            by_chapter.setdefault(number, []).append(fix)
    first, added, times = len(chapters), 0, []
    for number, fixes in by_chapter.items():
        known = {fix.ts: fix for fix in fixes_in(chapters[number])}
        before = len(known)
        for fix in fixes:
            if fix.ts not in known or (fix.accuracy_m or inf) < (known[fix.ts].accuracy_m or inf):
                known[fix.ts] = bare(fix, fix.ts, fix.group, fix.person_id)
                first = min(first, number)
                times.append(fix.ts)
        added += len(known) - before
        merged, last = [known[ts] for ts in sorted(known)], opening_of(chapters[number]).track.last
        group = last.group if last else None
        for fix in merged:
            group = fix.group = fix.group or group
        set_fixes(chapters[number], merged)
    return Placed(chapters[first:], sorted(times), added, unplaced)


def rejudge(
    device_id: str, chapters: list[Chapter], catalog: Catalog, since: int, until: int, marked_until: int
) -> tuple[Track, list[list[Finding]], list[list[Mark]]]:
    """The track as of `until`, and each chapter's findings and marks. Each chapter's opening track is replaced.

    No fix in them is older than `since`. An edit before then changed nothing, or the chapters would be gone.
    """
    openings = [opening_of(chapter) for chapter in chapters]
    judge = Judge(device_id, opening_of(chapters[0]).track, catalog)
    # A leap that began before these chapters cannot be undone, because its findings are not among theirs.
    judge.track.leap = None
    judge.track.edits_until = max(judge.track.edits_until, since)
    found: list[list[Finding]] = []
    marks: list[list[Mark]] = []
    for number, chapter in enumerate(chapters):
        chapter.opening = encode(Opening(judge.track, openings[number].visits))
        found.append([])
        marks.append([])
        judge.marks = marks[-1]
        if chapter.log is None:
            marks[-1] += chapter.marks
            old = [entry.finding for entry in chapter.entries]
            end = opening_of(chapters[number + 1]).track
            found[-1] += bridge(judge.track, openings[number].track, old, end, catalog)
            judge.track, end.leap = end, None
        for fix in fixes_in(chapter):
            gather(found, judge.step(fix))
        while chapter is chapters[-1] and (due := judge.deadline(until)) <= until:
            gather(found, judge.expire(due))
    judge.mark_until(marked_until)
    return judge.track, found, marks
