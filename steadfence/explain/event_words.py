"""What each of a visit's events said, why, and what became of it."""

from collections.abc import Iterator
from datetime import tzinfo

from state_schemas.outputs import Event
from state_schemas.settings import Rules
from state_schemas.times import from_iso
from steadfence.explain.case import Case
from steadfence.explain.check import check_words
from steadfence.explain.rule_words import rule_words
from steadfence.explain.silence_words import silence_words
from steadfence.explain.spelling import deep, when
from steadfence.streams import REJUDGED
from steadfence.tables.fold import kind_of
from steadfence.wording import CAUSES, reason_words
from udfs.crossing.rest import REST_MS

NOUNS = {"enter": "arrival", "exit": "departure", "dwell": "dwell"}


def event_words(case: Case, event: Event, zone: tzinfo) -> Iterator[str]:
    def at(stamp: str) -> str:
        return when(from_iso(stamp), zone)

    noun = NOUNS[kind_of(event)]
    if event.retracts:
        yield f"The {noun} at {at(event.ts)} was withdrawn: {reason_words(event.reason)}."
    elif event.confirms and event.reason == REJUDGED:
        yield f"The fixes were judged again afterwards, which put the {noun} at {at(event.ts)}."
    elif event.confirms:
        yield f"Real fixes confirmed the {noun}, and put it at {at(event.ts)}."
    elif event.provisional:
        yield f"While the device was silent, an estimate of its path put the {noun} at {at(event.ts)}."
    elif event.cause == "initial":
        yield f"The visit is counted from {at(event.ts)}."
    else:
        yield f"The {noun} was put at {at(event.ts)}."
    if event.drift_m is not None:
        yield f"The estimate had been {event.drift_m:,.0f} m off."
    if event.retracts or event.provisional:
        return
    if kind_of(event) == "dwell":
        yield (
            "A recent fix backed it."
            if event.observed
            else "The device was silent then, and taken to be inside."
        )
        return
    if event.cause in CAUSES:
        yield CAUSES[event.cause]
    if event.ts_earliest != event.ts_latest:
        yield f"The line was crossed between {at(event.ts_earliest)} and {at(event.ts_latest)}."
    if event.evidence.silence:
        yield from silence_words(event.evidence.silence)
    elif from_iso(event.ts_latest) - from_iso(event.ts_earliest) >= REST_MS:
        yield "In so long a gap, the device is taken to have stood still but for the time that the distance needs."
    rules = case.rules_at(from_iso(event.decided_at)) if case.has_fence else None
    yield from _evidence(event, rules, at(event.decided_at))
    named = event.confirms or event.id
    if case.visit and not any(
        later.retracts == named or (later.confirms == named and later.seq > event.seq)
        for later in case.events
    ):
        yield check_words(case, event, zone)


def _evidence(event: Event, rules: Rules | None, decided_at: str) -> Iterator[str]:
    evidence, votes = event.evidence, event.evidence.votes
    count = f", when {votes.count('1')} of the last {len(votes)} fixes had voted for it" if votes else ""
    yield f"It was settled by {decided_at}{count}."
    yield f"The rule that decided: {rule_words(evidence, rules)}."
    if evidence.depth_m is not None and evidence.threshold_m is not None:
        yield f"The deciding fix was {deep(evidence.depth_m)}, where the band ended {deep(evidence.threshold_m)}."
    elif evidence.depth_m is not None:
        yield f"At its deepest the path was {deep(evidence.depth_m)}."
    if evidence.accuracy_limited:
        yield "The fence is narrow for the accuracy of GPS, so the band may be cut to fit."
