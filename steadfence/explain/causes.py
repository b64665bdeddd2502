"""Why a stretch of fixes gave no event, read from the judge's trace of them."""

from collections import Counter
from collections.abc import Iterator
from datetime import tzinfo

import msgspec

from state_schemas.outputs import Rejected
from state_schemas.times import BEGINNING_OF_TIME, from_iso
from steadfence.explain.case import Case
from steadfence.explain.rule_words import vote_words
from steadfence.explain.spelling import counted, deep, lasting, to_the_second, when
from udfs.crossing.trace import Ballot

_SHOWN = 3
_IGNORED = {
    "vague": "too vague",
    "jump": "an impossible jump",
    "stray": "a stray, a leap that the device never made",
}
_GIVEN_UP = {
    "turned_back": "the device was back on the other side first",
    "outvoted": "it was outvoted by fixes within the band",
    "silence": "the device fell silent, with no fix well clear of the band",
    "stray": "its fixes turned out to be strays",
    "elsewhere": "the device was still taken to be in a fence that lies apart",
    "fence_changed": "the fence changed first",
    "fence_removed": "the fence was removed first",
    "forgotten": "the device was forgotten first",
}


class _Timed(msgspec.Struct):
    ts: str


def cause_words(case: Case, at: int, zone: tzinfo) -> Iterator[str]:
    ballots = [ballot for ballot in case.ballots if case.start <= ballot.fix.ts <= case.end]
    stretch = f"from {to_the_second(case.start, zone)} to {to_the_second(case.end, zone)}"
    yield from _out_of_force(case, at, ballots, zone)
    if not ballots:
        yield f"No fix was judged {stretch}."
        for ballot in case.ballots:
            side = "last before" if ballot.fix.ts < case.start else "first after"
            yield f"The {side} that was at {when(ballot.fix.ts, zone)}, {deep(ballot.depth_m)}."
    else:
        for start, end in case.gaps:
            if start < at < end:
                yield f"That time lies in a gap, with no clear fix for {lasting(round((end - start) / 1000))}."
    for vote, why in _IGNORED.items():
        if depths := [ballot.depth_m for ballot in ballots if ballot.vote == vote]:
            inside = sum(depth_m > 0 for depth_m in depths)
            yield f"Ignored as {why}: {counted(len(depths), 'fix', 'fixes')}, {inside:,} of them inside."
    if counted_in := [ballot for ballot in ballots if ballot.vote not in (*_IGNORED, "no_fence")]:
        yield _deepest(max(counted_in, key=lambda ballot: ballot.depth_m), stretch, zone)
    if any(case.start <= ts <= case.end for ts in case.held_by):
        yield "The device was still taken to be elsewhere, in a fence that lies apart, and it cannot be in both."
    yield from attempt_words(case, "enter", case.start, case.end, zone)
    yield from _undecided(case, at, ballots, zone)


def attempt_words(case: Case, kind: str, start: int, end: int, zone: tzinfo) -> Iterator[str]:
    """The crossings that were given up. Of many, those nearest the middle of the stretch."""
    attempts = [one for one in case.abandoned if one.kind == kind]
    attempts = [one for one in attempts if one.ts <= end and one.decided_at >= start]
    nearest = sorted(attempts, key=lambda one: abs(one.ts - (start + end) // 2))[:_SHOWN]
    for one in sorted(nearest, key=lambda one: one.ts):
        rules, began = case.rules_at(one.decided_at), to_the_second(one.ts, zone)
        if one.reason == "min_stay":
            yield f"It entered at {began}, but left within the minimum stay of {lasting(rules.min_stay_s)}."
        else:
            yield (
                f"A crossing {'inwards' if kind == 'enter' else 'outwards'} at {began} had "
                f"{counted(one.votes, 'vote', 'votes')}, and was given up: {_GIVEN_UP.get(one.reason, one.reason)}. "
                f"A full vote is {vote_words(rules)}."
            )
    if more := len(attempts) - len(nearest):
        yield f"{counted(more, 'other crossing', 'other crossings')} came to nothing too."


def rejection_words(rejected: list[Rejected], start: int, end: int) -> Iterator[str]:
    timed = [(one.reason, _time_of(one)) for one in rejected]
    for whose, reasons in (
        ("of that time", Counter(reason for reason, ts in timed if ts is not None and start <= ts <= end)),
        ("of the device, of unknown time,", Counter(reason for reason, ts in timed if ts is None)),
    ):
        if reasons:
            listed = ", ".join(f"{count:,} as {reason}" for reason, count in reasons.most_common())
            yield f"Records {whose} were rejected: {listed}. The stream `rejected` holds them."


def _time_of(rejected: Rejected) -> int | None:
    try:
        return from_iso(msgspec.json.decode(rejected.record, type=_Timed).ts)
    except (msgspec.DecodeError, ValueError):
        return None


def _out_of_force(case: Case, at: int, ballots: list[Ballot], zone: tzinfo) -> Iterator[str]:
    catalog, key = case.catalog, case.fence_key
    if not catalog.is_drawn(key, at):
        drawn = catalog.drawn_at(key, at)
        if drawn.starts_at > at:
            yield f"The fence was not in force until {when(drawn.starts_at, zone)}."
        else:
            yield f"The fence was not in force: it was removed at {when(catalog.reshaped_at(key, at), zone)}."
    elif any(one.vote == "no_fence" and catalog.is_drawn(key, one.fix.ts) for one in ballots or case.ballots):
        fence = catalog.drawn_at(key, at).fence
        why = "it lists neither the device, nor its group, nor its person"
        if fence.is_for_everyone and fence.owner:
            why = "it is a private place, and the device was not its owner's then"
        yield f"The fence did not apply to this device: {why}."


def _deepest(ballot: Ballot, stretch: str, zone: tzinfo) -> str:
    where = f"{deep(ballot.depth_m)}, at {when(ballot.fix.ts, zone)}"
    if ballot.depth_m <= 0:
        return f"No fix that counted was across the line {stretch}. The nearest was {where}."
    if ballot.vote == "abstain" and ballot.reading:
        return (
            f"The deepest fix {stretch} was {where}. That is within the band of doubt, "
            f"which ended {deep(ballot.reading.enter_m)}, so it had no vote."
        )
    return f"The deepest fix {stretch} was {where}."


def _undecided(case: Case, at: int, ballots: list[Ballot], zone: tzinfo) -> Iterator[str]:
    given_up = max((one.decided_at for one in case.abandoned), default=BEGINNING_OF_TIME)
    last = case.findings[-1] if case.findings else None
    if last and last.kind == "enter" and last.crossing.ts <= at:
        stay_s = case.rules_at(last.decided_at).min_stay_s
        began = to_the_second(last.crossing.ts, zone)
        if stay_s:
            yield f"It entered at {began}, but the data ends before the minimum stay of {lasting(stay_s)} is borne out."
        else:
            yield f"Judging the fixes again gives an arrival at {began}, which the events in the data lack."
    elif (
        ballots and ballots[-1].votes and ballots[-1].fix is case.fixes[-1] and given_up < ballots[-1].fix.ts
    ):
        yield "The data ends while that crossing is still undecided."
