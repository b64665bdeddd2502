"""A case in plain words, as the terminal and the page both give it."""

from collections.abc import Iterator
from datetime import tzinfo
from textwrap import wrap

from state_schemas.release import VERSION
from state_schemas.times import from_iso
from steadfence.explain.case import Case
from steadfence.explain.event_words import event_words
from steadfence.explain.fence_words import fence_words
from steadfence.explain.rows import Row, rows_of
from steadfence.explain.spelling import counted, to_the_second, when
from steadfence.explain.stay_words import headline_of, stay_words
from steadfence.explain.terms_words import appointment_words, billing_words
from steadfence.streams import AnyEvent
from steadfence.wording import name_in

HEADINGS = Row("", "time", "vote", "depth, m", "band, m", "accuracy, m")
DEPTH = "Depth is the distance from the fence's line: + is inside, and − outside."

_STATUSES = {
    "open": "The visit is still open.",
    "revisable": "Fixes that come late could still change it.",
    "final": "It is final: no late fix can change it.",
}
_COLUMNS = 110


class Telling:
    """The parts of an explanation. Only the terminal names the person."""

    def __init__(self, title: str, subject: str, owner: str | None) -> None:
        self.title, self.subject = title, subject
        self.asides = [f"A private place of {owner}"] if owner else []
        """What is no business of the customer's, and so is left off the page."""
        self.headline = ""
        self.summary: list[str] = []
        """One fact in each."""
        self.fence: list[str] = []
        self.events: list[tuple[str, str, str]] = []
        self.rows: list[Row] = []

    def lines(self) -> Iterator[str]:
        yield f"{self.title}, {self.subject}"
        yield from (f"  {aside}" for aside in self.asides)
        yield from ("", f"  {self.headline}", "") if self.headline else ()
        for fact in self.summary:
            yield from _paragraph(fact, 2)
        if self.fence:
            yield from ("", "The fence")
            yield from _paragraph(" ".join(self.fence), 2)
        if self.events:
            yield from ("", "Events and corrections")
        for event_id, issued_at, words in self.events:
            yield f"  {event_id}, issued {issued_at}"
            yield from _paragraph(words, 4)
        if not self.rows:
            return
        yield from ("", "Fixes", f"  {DEPTH}")
        cells = [(row.time, row.depth, row.band, row.accuracy, row.words) for row in (HEADINGS, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for time, *figures, words in cells:
            yield "  ".join(["", time.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), words])


class Account(Telling):
    def __init__(self, case: Case, zone: tzinfo, every_fix: bool = False) -> None:
        first = case.events[0]
        super().__init__(title_of(first), f"visit {first.visit_id}", first.owner)
        self.headline = headline_of(case.visit) if case.visit else ""
        self.summary = list(_summary(case, zone))
        self.fence = list(fence_words(case, zone))
        self.events = [
            (event.id, when(from_iso(event.issued_at), zone), " ".join(event_words(case, event, zone)))
            for event in case.events
        ]
        self.rows = rows_of(case, zone, every_fix)


def title_of(event: AnyEvent) -> str:
    name = name_in(event.metadata)
    fence = f"{name} ({event.fence_id})" if name and name != event.fence_id else event.fence_id
    device = f"{event.device_name} ({event.device_id})" if event.device_name else event.device_id
    return f"{device} at {fence}" if fence else device


def _paragraph(text: str, indent: int) -> list[str]:
    return wrap(
        text, _COLUMNS, initial_indent=" " * indent, subsequent_indent=" " * indent, break_on_hyphens=False
    )


def _releases(case: Case) -> Iterator[str]:
    others = dict.fromkeys(version for event in case.events for version in case.other_releases(event))
    if others:
        last_at = from_iso(case.events[-1].issued_at)
        shared = any(term.version == VERSION for term in case.releases.during(case.start, last_at))
        yield (
            f"Release {' and '.join(others)} of Steadfence decided {'part of ' if shared else ''}this visit. "
            f"The votes below are by the rules of release {VERSION}, and may differ from those that were cast."
        )


def _summary(case: Case, zone: tzinfo) -> Iterator[str]:
    visit = case.visit
    if visit is None:
        yield "This visit was withdrawn, and does not count."
        for other in case.instead:
            yield f"Visit {other.visit_id}, from {to_the_second(other.starts_at, zone)}, stands in its place."
    else:
        yield from stay_words(visit, case.unobserved_s, zone)
        yield from billing_words(case, visit, zone)
        yield from appointment_words(case, visit, zone)
        if visit.provisional:
            yield "It rests on an estimate that real fixes have yet to confirm."
        if visit.is_rejudged:
            yield "It comes of judging the fixes again afterwards, with a corrected fence or with fixes that came late."
        yield _STATUSES[visit.status]
        if visit.enter is None and visit.arrival is not None:
            yield "The arrival's own event is before the data, so its time is as a later event states it."
    yield from _releases(case)
    if not case.reaches_back:
        yield "The fixes in the data do not reach back to the arrival."
    if case.refused:
        yield f"{counted(case.refused, 'fix', 'fixes')} of this time came too late or misdated, and went unjudged."
