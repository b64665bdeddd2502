"""The table of a visit's fixes, with its gaps and crossings in their places."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import tzinfo
from itertools import groupby
from typing import NamedTuple

from steadfence.explain.case import Case
from steadfence.explain.spelling import lasting, signed, when
from udfs.crossing.trace import Ballot, Vote
from udfs.device.hearing import is_stale

_VOTES: dict[Vote, str] = {
    "enter": "votes to enter",
    "exit": "votes to exit",
    "abstain": "in the band: no vote",
    "inside": "inside",
    "outside": "outside",
    "vague": "too vague: ignored",
    "jump": "an impossible jump: ignored",
    "stray": "a leap that the device never made: ignored",
    "no_fence": "the fence did not apply",
}
_SHORTEST_RUN = 3


class Row(NamedTuple):
    kind: str
    """A vote, or `run`, `gap` or `crossing`."""
    time: str
    words: str
    depth: str = ""
    band: str = ""
    accuracy: str = ""


def rows_of(case: Case, zone: tzinfo, every_fix: bool) -> list[Row]:
    """Unless `every_fix`, a run of fixes that changed nothing is one row."""
    marks = [(start, 1, _gap(case, start, end, zone)) for start, end in case.gaps]
    if case.visit:
        enter = case.visit.enter
        began = "FIRST SEEN INSIDE" if enter and enter.cause == "initial" else "ARRIVAL"
        for edge, words in ((enter, began), (case.visit.exit, "DEPARTURE")):
            marks += [(edge.ts, 2, Row("crossing", when(edge.ts, zone), words))] if edge else []
    times, shown = [ballot.fix.ts for ballot in case.ballots], {0, len(case.ballots) - 1}
    for ts, *_ in marks:
        shown.update(range(bisect_left(times, ts) - 1, bisect_left(times, ts) + 2))

    def sort_of(place: int) -> tuple[Vote | None, bool] | None:
        ballot = case.ballots[place]
        if every_fix or place in shown or ballot.votes or ballot.vote in ("enter", "exit", "jump"):
            return None
        return ballot.vote if ballot.vote in ("vague", "stray", "no_fence") else None, _came_late(ballot)

    for sort, places in groupby(range(len(times)), sort_of):
        run = [case.ballots[place] for place in places]
        if sort is None or len(run) < _SHORTEST_RUN:
            marks += [(ballot.fix.ts, 0, _fix(ballot, zone)) for ballot in run]
        else:
            marks.append((run[0].fix.ts, 0, _run(run, zone)))
    return [row for *_, row in sorted(marks, key=lambda mark: mark[:2])]


def _came_late(ballot: Ballot) -> bool:
    return is_stale(ballot.fix.received_at - ballot.fix.ts)


def _gap(case: Case, start: int, end: int, zone: tzinfo) -> Row:
    start = max(start, min([case.start, *(ballot.fix.ts for ballot in case.ballots[:1])]))
    last = max([case.end, *(ballot.fix.ts for ballot in case.ballots[-1:])])
    more = " or more" if end > last or end >= case.data_ends_at else ""
    return Row("gap", when(start, zone), f"no clear fix for {lasting((min(end, last) - start) / 1000)}{more}")


def _fix(ballot: Ballot, zone: tzinfo) -> Row:
    fix, reading = ballot.fix, ballot.reading
    return Row(
        ballot.vote,
        when(fix.ts, zone),
        ", ".join(_remarks(ballot)),
        signed(ballot.depth_m),
        f"{signed(reading.exit_m)} to {signed(reading.enter_m)}" if reading else "",
        "" if fix.accuracy_m is None else f"{fix.accuracy_m:,.1f}",
    )


def _remarks(ballot: Ballot) -> Iterator[str]:
    yield _VOTES[ballot.vote]
    if ballot.votes:
        yield f"{ballot.votes.count('1')} of the last {len(ballot.votes)}"
    if _came_late(ballot):
        yield f"came {lasting((ballot.fix.received_at - ballot.fix.ts) // 1000)} late"


def _run(run: list[Ballot], zone: tzinfo) -> Row:
    depths, votes = [ballot.depth_m for ballot in run], {ballot.vote for ballot in run}
    what = _VOTES[run[0].vote] if len(votes) == 1 else "none with a vote"
    late = ", came late" if _came_late(run[0]) else ""
    words = f"{len(run):,} fixes over {lasting((run[-1].fix.ts - run[0].fix.ts) / 1000)}, {what}{late}"
    return Row("run", when(run[0].fix.ts, zone), words, f"{signed(min(depths))} to {signed(max(depths))}")
