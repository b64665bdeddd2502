"""Opening hours, as spans of the job's milliseconds. The library knows the syntax, the zones and the sun."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from importlib.resources import files
from zoneinfo import ZoneInfo

import tzdata
from opening_hours import OpeningHours, State

from state_schemas.config import Fence
from state_schemas.times import DAY_MS, NEVER, to_ms
from udfs.fences.calendars import Place, calendar_at, calendar_named, holidays_in
from udfs.fences.errors import SettingError, quoted

MAX_HOURS_CHARS = 1000
_UTC = ZoneInfo("UTC")
"""The library takes no other kind of zone."""
_WEEK_MS = 7 * DAY_MS
SEARCHED_MS = 800 * DAY_MS
"""Hours that do not open within this time are taken never to."""
names_the_sun = re.compile("sunrise|sunset|dawn|dusk", re.IGNORECASE).search
_MORNING_ENDS = re.compile(r"- ?(\(?(?:sunrise|dawn)[^,;| ]*)", re.IGNORECASE).findall
_WEEKDAYS = ("Mo", "Tu", "We", "Th", "Fr", "Sa", "Su")
_WEEKDAY = rf"(?i:(?:{'|'.join(_WEEKDAYS)})(?![a-z]))(?:\[[-,\d]+\])?"
_HOLIDAY = re.compile(
    rf"(?P<space>(?<=[aeohru\]]) (?=PH))?PH(?: (?P<days>[+-]\d+) days?)?"
    rf"(?: (?P<only_on>{_WEEKDAY}(?:[-,]{_WEEKDAY})*))?"
)
"""`PH`, with a shift as in `PH -1 day`, and the weekdays that it is confined to as in `PH Mo-Fr`."""
NO_SUCH_DATE = re.compile(
    r"(?<!-)(?<!- )(?:\b\d{4} ?|\b)(?:(?:Apr|Jun|Sep|Nov) ?31|Feb ?3[01])(?!\d|:\d\d(?!:)|\+| ?[-+] ?\w)",
    re.IGNORECASE,
)
"""Matches an impossible date such as `Feb 30`, unless it is in a range. `Feb 01-31` validly means all of February."""
_UNKNOWABLE = re.compile(r'\bSH\b|\bunknown\b|"', re.IGNORECASE).search
_DASHES = str.maketrans("\u2013\u2014\xa0", "-- ")

Span = tuple[int, int]


class Hours:
    def __init__(self, text: str, tz: str, place: Place | None = None, calendar: str | None = None) -> None:
        """`place` gives the times of the sun, and `calendar` the days that `PH` stands for."""
        # The library would take a date such as Feb 30 for every day of the year.
        self._text = NO_SUCH_DATE.sub("1900 Jan 01", text)
        self._zone, self._place, self._calendar = ZoneInfo(tz), place, calendar
        self._parsed = lru_cache(maxsize=32)(self._parse)
        self._week = lru_cache(maxsize=16)(self._spans_of_week)
        self.after = lru_cache(maxsize=1024)(self._after)
        """`after(since, open_ms)` is the time at which `open_ms` of open time has passed since `since`."""

    def is_open(self, at: int) -> bool:
        return any(self.spans(at, at + 1))

    def open_ms(self, since: int, until: int) -> int:
        return sum(end - start for start, end in self.spans(since, until))

    def next_opening(self, after: int) -> int:
        starts = (start for start, _ in self.spans(after, after + SEARCHED_MS) if start > after)
        return next((start for start in starts if not self.is_open(start - 1)), NEVER)

    def spans(self, since: int, until: int) -> Iterator[Span]:
        """The open times between two, in order. One may begin where another ends."""
        for week in range(since // _WEEK_MS, until // _WEEK_MS + 1):
            yield from _within(self._week(week), since, until)

    def _after(self, since: int, open_ms: int) -> int:
        for start, end in self.spans(since, since + open_ms + SEARCHED_MS):
            if open_ms <= end - start:
                return start + open_ms
            open_ms -= end - start
        return NEVER

    def _parse(self, text: str) -> OpeningHours:
        # With auto_timezone=False the library would drop the place. The zone that it is given is used either way.
        return OpeningHours(text, self._zone, coords=self._place, auto_country=False)

    def _spans_of_week(self, week: int) -> list[Span]:
        since, until = week * _WEEK_MS, (week + 1) * _WEEK_MS
        if "PH" not in self._text and not self._place:
            return self._ask(self._text, since, until)
        spans: list[Span] = []
        for day in range(since, until, DAY_MS):
            for start, end in self._ask(self._text_on(_moment(day).date()), day, day + DAY_MS):
                spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))
        return spans

    def _text_on(self, day: date) -> str:
        """The hours with weekdays in place of `PH`, since the library cannot be given a calendar.

        A day in UTC depends on four local dates at most, each of which has its own weekday. So if one of them is
        a holiday and a Friday, `PH` means `Fr`. A weekday that none of them has keeps the list from being empty.
        """

        def weekdays(found: re.Match[str]) -> str:
            shift, only_on = timedelta(int(found["days"] or 0)), self._parsed(found["only_on"] or "24/7")
            near = (day + timedelta(step) for step in range(-2, 2))
            meant = [one for one in near if self._is_holiday(one - shift) and only_on.is_open(_noon(one))]
            names = ",".join(_WEEKDAYS[one.weekday()] for one in (day + timedelta(3), *meant))
            follows_weekday = re.search(f"{_WEEKDAY}$", found.string[: found.start()])
            return ("," if found["space"] and follows_weekday else found["space"] or "") + names

        return _HOLIDAY.sub(weekdays, self._text)

    def _is_holiday(self, day: date) -> bool:
        return self._calendar is not None and day in holidays_in(self._calendar, day.year)

    def _ask(self, text: str, since: int, until: int) -> list[Span]:
        # The library cuts its answer by the wall clock, which is ambiguous for an hour a year. So ask for more.
        first, last = _moment(since - DAY_MS), _moment(until + DAY_MS)
        try:
            found = [one[:2] for one in self._parsed(text).intervals(first, last) if one[2] == State.OPEN]
        except BaseException as error:
            # It panics where the sun moves a start past an end on the next day, as in (sunset+05:00)-26:00.
            if type(error).__name__ != "PanicException":
                raise
            return []
        spans = [(to_ms(start), self._end_ms(end) if end else to_ms(last)) for start, end in found]
        return list(_within(spans, since, until))

    def _end_ms(self, end: datetime) -> int:
        """The library ends a night at the clock time of the day before's sunrise, even if the clocks have changed."""
        end = end.astimezone(self._zone)
        before = end - timedelta(1)
        moved_ms = DAY_MS - (to_ms(end) - to_ms(before))
        for morning in _MORNING_ENDS(self._text) if moved_ms else ():
            if self._parsed(f"00:00-{morning}").next_change(before.replace(hour=0, minute=0)) == before:
                return to_ms(end) + moved_ms
        return to_ms(end)


def _moment(ms: int) -> datetime:
    return datetime.fromtimestamp(ms / 1000, _UTC)


def _noon(day: date) -> datetime:
    return datetime.combine(day, time(12))


def _within(spans: list[Span], since: int, until: int) -> Iterator[Span]:
    cut = ((max(start, since), min(end, until)) for start, end in spans)
    return ((start, end) for start, end in cut if start < end)


_hours = lru_cache(maxsize=4096)(Hours)


def hours_of(fence: Fence, text: str | None) -> Hours | None:
    """`text` is one of the fence's three kinds of hours."""
    if text is None or not fence.boxes:
        return None
    assert fence.terms.tz
    place = middle_of(fence) if names_the_sun(text) else None
    return _hours(text, fence.terms.tz, place, calendar_of(fence) if "PH" in text else None)


def middle_of(fence: Fence) -> Place:
    """The centre of the fence's largest box, so that an islet or a sliver across the antimeridian does not skew it."""
    west, south, east, north = max(fence.boxes, key=lambda box: (box[2] - box[0]) * (box[3] - box[1]))
    return (south + north) / 2, ((west + east) / 2 + 180) % 360 - 180


def calendar_of(fence: Fence) -> str | None:
    """The one that its property `holidays` names, or else its country's."""
    assert fence.terms.tz
    return calendar_named(holidays_given(fence)) or calendar_at(middle_of(fence), fence.terms.tz)


def holidays_given(fence: Fence) -> object:
    """The fence's `holidays` property. It is stored as metadata, because it is a setting only if the hours use `PH`."""
    return next((value for key, value in fence.metadata.items() if key.strip().lower() == "holidays"), None)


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
    """Zone names from the tzdata package, keyed in lower case.

    Unlike the system's, they are the same on every machine.
    """
    return {zone.lower(): zone for zone in (files(tzdata) / "zones").read_text().split() if zone != "Factory"}
