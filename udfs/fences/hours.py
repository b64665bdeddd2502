"""Opening hours, as spans of the job's milliseconds. The library knows the syntax, the zones and the holidays."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from importlib.resources import files
from zoneinfo import ZoneInfo

import tzdata
from opening_hours import OpeningHours, State

from state_schemas.config import Fence
from state_schemas.times import DAY_MS, NEVER, to_ms
from udfs.fences.errors import SettingError, quoted

MAX_HOURS_CHARS = 1000
_UTC = ZoneInfo("UTC")
"""The library takes no other kind of zone."""
_WEEK_MS = 7 * DAY_MS
_SEARCHED_MS = 800 * DAY_MS
"""Hours that do not open within this time are taken never to."""
_NEEDS_PLACE = re.compile("PH|sunrise|sunset|dawn|dusk", re.IGNORECASE).search
_UNKNOWABLE = re.compile(r'\bSH\b|\bunknown\b|"', re.IGNORECASE).search
_DASHES = str.maketrans("\u2013\u2014\xa0", "-- ")

Span = tuple[int, int]


class Hours:
    def __init__(self, text: str, tz: str, place: tuple[float, float] | None) -> None:
        """`place` gives the country's public holidays, and the times of the sun."""
        self._hours = OpeningHours(text, ZoneInfo(tz), coords=place, auto_timezone=False)
        self._week = lru_cache(maxsize=16)(self._spans_of_week)
        self.after = lru_cache(maxsize=1024)(self._after)
        """When so many milliseconds within the hours will have passed since a time."""

    def is_open(self, time: int) -> bool:
        return any(self.spans(time, time + 1))

    def open_ms(self, since: int, until: int) -> int:
        return sum(end - start for start, end in self.spans(since, until))

    def next_opening(self, after: int) -> int:
        starts = (start for start, _ in self.spans(after, after + _SEARCHED_MS) if start > after)
        return next((start for start in starts if not self.is_open(start - 1)), NEVER)

    def spans(self, since: int, until: int) -> Iterator[Span]:
        """The open times between two, in order. One may begin where another ends."""
        for week in range(since // _WEEK_MS, until // _WEEK_MS + 1):
            yield from _within(self._week(week), since, until)

    def _after(self, since: int, open_ms: int) -> int:
        for start, end in self.spans(since, since + open_ms + _SEARCHED_MS):
            if open_ms <= end - start:
                return start + open_ms
            open_ms -= end - start
        return NEVER

    def _spans_of_week(self, week: int) -> list[Span]:
        # The library cuts its answer by the wall clock, which is ambiguous for an hour a year. So ask for more.
        since, until = week * _WEEK_MS, (week + 1) * _WEEK_MS
        first, last = (datetime.fromtimestamp(ms / 1000, _UTC) for ms in (since - DAY_MS, until + DAY_MS))
        found = self._hours.intervals(first, last)
        spans = [(to_ms(start), to_ms(end or last)) for start, end, state, _ in found if state == State.OPEN]
        return list(_within(spans, since, until))


def _within(spans: list[Span], since: int, until: int) -> Iterator[Span]:
    cut = ((max(start, since), min(end, until)) for start, end in spans)
    return ((start, end) for start, end in cut if start < end)


_hours = lru_cache(maxsize=4096)(Hours)


def hours_of(fence: Fence, text: str | None) -> Hours | None:
    """`text` is one of the fence's three kinds of hours."""
    if text is None or not fence.boxes:
        return None
    west, south, east, north = fence.boxes[0]
    place = ((south + north) / 2, (west + east) / 2) if _NEEDS_PLACE(text) else None
    assert fence.terms.tz
    return _hours(text, fence.terms.tz, place)


def checked_hours(name: str, value: object) -> str:
    text = value.translate(_DASHES).strip() if isinstance(value, str) else ""
    remedy = "Give hours as OpenStreetMap writes them, such as Mo-Fr 08:00-17:00; Sa 09:00-12:00."
    if len(text) > MAX_HOURS_CHARS:
        raise SettingError(f"{name} has over {MAX_HOURS_CHARS:,} characters. Shorten it.")
    if found := _UNKNOWABLE(text):
        raise SettingError(f"{name} holds {quoted(found[0])}, which gives no times to go by. {remedy}")
    if not _is_readable(text):
        raise SettingError(f"{name} cannot be {quoted(value)}. {remedy}")
    return text


@lru_cache(maxsize=1024)
def _is_readable(text: str) -> bool:
    try:
        OpeningHours(text).state(datetime(2024, 1, 1))
    except BaseException as error:  # a panic in the library is no Exception
        if isinstance(error, KeyboardInterrupt):
            raise
        return False
    return bool(text)


def checked_zone(value: object) -> str:
    if zone := _zones().get(str(value).strip().lower()):
        return zone
    raise SettingError(f"tz cannot be {quoted(value)}. Give the name of an IANA zone, such as Europe/London.")


@lru_cache(maxsize=1)
def _zones() -> dict[str, str]:
    """The package's, which are the same on every machine."""
    return {zone.lower(): zone for zone in (files(tzdata) / "zones").read_text().split() if zone != "Factory"}
