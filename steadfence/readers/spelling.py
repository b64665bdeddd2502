"""Times as people and spreadsheets write them. Which of day and month comes first is never guessed."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from pathlib import Path

from job.errors import UserError
from udfs.admission.values import Refusal, Spelling

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_MAX_CHARS = 80
_MOMENT = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?(?P<date>.+?)(?:,?\s+(?:at\s+)?|t)"
    r"(?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?:(?P<half>[ap])\.?m\.?)?\s*"
    r"(?P<utc>z|utc|gmt)?\s*(?P<offset>[+-]\d\d(?::?\d\d)?)?"
).fullmatch
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)").fullmatch
_DATES = [
    re.compile(pattern).fullmatch
    for pattern in (
        r"(?P<year>\d{4})[-/. ] ?(?P<month>\d\d?|[a-z]+)[-/. ] ?(?P<day>\d\d?)\.?",
        r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]+)\.?,?[-/ ]?(?P<year>\d{4})",
        r"(?P<month>[a-z]+)\.?[-/ ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[-/ ](?P<year>\d{4})",
    )
]
_REMEDY = "Write the dates year first, as in 2024-03-21 14:05:00."
_ASK = "Give --dates day-first or --dates month-first."


class FileSpelling(Spelling):
    """`times` goes through the file's times and their lines again, if the order of a date needs settling."""

    def __init__(
        self,
        path: Path,
        times: Callable[[], Iterable[tuple[int, str]]],
        zone: tzinfo | None = None,
        day_first: bool | None = None,
    ) -> None:
        super().__init__()
        self.zone = zone or UTC
        self.zoneless = False
        self._path = path
        self._times = times
        self._told_day_first = day_first
        self._order: str | None = None

    @property
    def remarks(self) -> list[str]:
        found = {
            "decimal commas": self.grouping == ".",
            f"dates are {self._order}": self._order is not None,
            f"times with no zone are taken as {self.zone}": self.zoneless,
        }
        return [remark for remark, applies in found.items() if applies]

    def zoned(self, moment: datetime) -> datetime:
        self.zoneless = True
        zoned = moment.replace(tzinfo=self.zone)
        if zoned.utcoffset() != zoned.replace(fold=1).utcoffset():
            raise Refusal(
                "unreadable", f"{moment} comes twice or never in {self.zone}, as the clocks change then"
            )
        return zoned

    def spelled(self, text: str) -> datetime:
        found = _split(text)
        if not found:
            raise ValueError(text)
        hour = int(found["hour"])
        if found["half"]:
            if not 1 <= hour <= 12:
                raise ValueError(text)
            hour = hour % 12 + (12 if found["half"] == "p" else 0)
        year, month, day = self._date(found["date"])
        zone = found["offset"] or ("Z" if found["utc"] else "")
        return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{hour:02}:{found['rest']}{zone}")

    def _date(self, text: str) -> tuple[int, int, int]:
        if found := _YEAR_LAST(text):
            first, second, year = map(int, found.groups())
            if not _is_date(first, second):
                raise ValueError(text)
            if len(found[3]) == 2:
                if self._told_day_first is None:  # the year might also come first
                    raise UserError(f"{self._path}: the date {text!r} has no four-digit year. {_ASK}")
                year += 1900 if year >= 80 else 2000
            return (year, second, first) if first == second or self._day_first else (year, first, second)
        for pattern in _DATES:
            if found := pattern(text):
                return int(found["year"]), int(_MONTHS.get(found["month"], found["month"])), int(found["day"])
        raise ValueError(text)

    @cached_property
    def _day_first(self) -> bool:
        if self._told_day_first is not None:
            self._order = "day first" if self._told_day_first else "month first"
            return self._told_day_first
        examples: dict[str, str] = {}
        for line, text in self._times():
            if (moment := _split(text)) and (date := _YEAR_LAST(moment["date"])):
                first, second = int(date[1]), int(date[2])
                if first != second and _is_date(first, second):
                    order = "day first" if first > 12 else "month first" if second > 12 else "either"
                    examples.setdefault(order, f"{text!r} on line {line}")
        orders = examples.keys() - {"either"}
        if not orders:
            raise UserError(f"{self._path}: {examples['either']} may be day first or month first. {_ASK}")
        if len(orders) > 1:
            raise UserError(
                f"{self._path}: {examples['day first']} has the day first, "
                f"but {examples['month first']} has the month first. {_REMEDY}"
            )
        self._order = orders.pop()
        return self._order == "day first"


def _split(text: str) -> re.Match[str] | None:
    text = text.strip()
    return _MOMENT(text.lower()) if len(text) <= _MAX_CHARS else None


def _is_date(first: int, second: int) -> bool:
    return 1 <= min(first, second) <= 12 and max(first, second) <= 31
