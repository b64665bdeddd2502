"""When a visit began and ended, no more exactly than that is known."""

from collections.abc import Iterator
from datetime import tzinfo

from steadfence.explain.spelling import lasting, to_the_second, when
from steadfence.tables import Edge, Visit
from steadfence.tables.period import local

_EXACT_MS = 2000
_TO_THE_MINUTE_MS = 600_000
_BEGINNINGS = {
    "initial": "The device was already inside when it was first seen, {}. When it arrived is not known.",
    "fence_changed": "The device was inside when the fence, or whom it applies to, changed {}.",
}
_ENDINGS = {
    "fence_changed": "The visit ended {}, as the fence, or whom it applies to, changed.",
    "fence_removed": "The visit ended {}, as the fence was removed.",
    "forgotten": "The visit ended {}, as the device was forgotten on request.",
}


def headline_of(visit: Visit) -> str:
    """The length in round figures, for a reader who goes no further."""
    if visit.length_s is None:
        return ""

    def roughly(seconds: float) -> str:
        return lasting(round(seconds / 60) * 60 if seconds >= 90 else round(seconds) or seconds)

    doubtful_s = visit.doubtful_s(visit.starts_at, visit.ends_at)
    kind = "An estimated visit" if visit.provisional else "A visit"
    doubt = f", of which {roughly(doubtful_s)} is doubtful" if doubtful_s else ""
    return f"{kind} of about {roughly(visit.length_s)}{'' if visit.exit else ' so far'}{doubt}."


def arrival_words(visit: Visit, zone: tzinfo) -> str:
    if visit.enter:
        return _BEGINNINGS.get(visit.enter.cause, "The device arrived {}.").format(_time(visit.enter, zone))
    if visit.arrival is None:
        return "The device arrived before the data begins."
    return f"The visit is counted from {to_the_second(visit.arrival, zone)}."


def departure_words(visit: Visit, zone: tzinfo) -> str:
    if visit.exit:
        return _ENDINGS.get(visit.exit.cause, "It left {}.").format(_time(visit.exit, zone))
    return f"It had not been seen to leave by {to_the_second(visit.ends_at, zone)}."


def stay_words(visit: Visit, unobserved_s: float | None, zone: tzinfo) -> Iterator[str]:
    yield arrival_words(visit, zone)
    yield departure_words(visit, zone)
    if visit.length_s is None:
        return
    enter, leaving = visit.enter, visit.exit
    first, last = (enter.earliest, enter.latest) if enter else (visit.starts_at,) * 2
    doubtful_s = visit.doubtful_s(visit.starts_at, visit.ends_at)
    # An open visit is shown only as far as its last fix, once the silence since then is unusual.
    shown_until = (
        (visit.last_heard or visit.starts_at) if visit.sure_span[1] < visit.ends_at else visit.ends_at
    )
    soonest, latest = (leaving.earliest, leaving.latest) if leaving else (shown_until, visit.ends_at)
    doubt_ms = max(last - first, latest - soonest)
    step_s = 60 if doubt_ms >= _TO_THE_MINUTE_MS else 1

    def roughly(seconds: float) -> str:
        return lasting(round(seconds / step_s) * step_s or round(seconds) or seconds)

    unobserved = "" if unobserved_s is None else f", of which {roughly(unobserved_s)} unobserved"
    if doubt_ms <= _EXACT_MS:
        yield f"That is {roughly(visit.length_s)}{unobserved}."
        return
    yield f"That counts as about {roughly(visit.length_s)}{unobserved}."
    least_s, most_s = max(soonest - last, 0) // 1000, -((first - latest) // 1000)
    if leaving and enter and enter.cause != "initial":
        yield f"The fixes allow from {lasting(least_s)} to {lasting(most_s)}."
    else:
        yield f"The fixes show at least {lasting(least_s)}."
    if doubtful_s:
        why = (
            "where a silence was spent"
            if leaving or shown_until == visit.ends_at
            else "a device that has gone silent"
        )
        yield f"About {roughly(doubtful_s)} of it is doubtful, and is not billable: it is a guess about {why}."


def _time(edge: Edge, zone: tzinfo) -> str:
    doubt_ms = edge.latest - edge.earliest
    if doubt_ms <= _EXACT_MS:
        return f"at {to_the_second(edge.ts, zone)}"
    guess = to_the_second(edge.ts, zone)
    if doubt_ms >= _TO_THE_MINUTE_MS:
        guess = f"{local(edge.ts + 30_000, zone):%Y-%m-%d %H:%M %Z}"
    earliest, latest = edge.earliest // 1000 * 1000, -(-edge.latest // 1000) * 1000
    return f"between {when(earliest, zone)} and {when(latest, zone)} (taken as about {guess})"
