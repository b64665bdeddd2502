"""One field of a record, from a JSON value or a table's cell."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from mypy_extensions import mypyc_attr

from state_schemas.times import to_ms

MAX_ID_CHARS = 256
LAST_MS = to_ms(datetime(9000, 1, 1))
"""The latest time accepted. Any setting can be added to it without passing the year 9999, the last that can be printed.
"""

# As milliseconds this is 1973, before any fix; as seconds it is the year 5138.
_FIRST_EPOCH_MS = 10**11
_FINE_EPOCHS_MS = (3 * 10**11, 10**13)
"""1979 to 2286: in micro- or nanoseconds, these years cannot be taken for another unit's."""
_ABSENT = frozenset({"", "-", "na", "n/a", "#n/a", "null", "none", "\\n"})
NO_FIX = ("no fix", "nofix", "no_fix", "no-fix", "not fixed", "invalid", "void", "v")
"""A logger may give the kind of fix in place of a flag."""
_KINDS_OF_FIX = (
    *("a", "valid", "ok", "fix", "fixed", "gps", "sps", "dgps", "pps", "rtk", "frtk"),
    *("2d", "3d", "2d fix", "3d fix", "float rtk", "estimated", "estimated mode"),
)
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", *_KINDS_OF_FIX), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", *NO_FIX), False),
}

_EPOCH = re.compile(r"-?\d{1,20}(?:[.,]\d+)?").fullmatch
_ISO = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d|\d{8}[T_ ]\d{4}").match
_NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|nan|inf|infinity)").fullmatch
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}").fullmatch
_MAX_VALUE_CHARS = 100


@mypyc_attr(native_class=False)
class Refusal(Exception):
    """Why a record is not a fix, in the words of its `Rejected`."""

    def __init__(self, reason: str, detail: str) -> None:
        self.reason = reason
        self.detail = detail


def unreadable(name: str, value: object, complaint: str) -> Refusal:
    shown = "a list or an object" if isinstance(value, list | dict) else f"{value!r:.60}"
    return Refusal("unreadable", f"{name} is {shown}, which {complaint}")


def read_id(name: str, value: object) -> str | None:
    if type(value) is str:
        # Padding and no-break spaces cannot be seen, so they must not make a second device.
        text = value.replace("\xa0", " ").rstrip("\0").strip()
    elif value is None:
        return None
    elif type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        text = str(int(value))
    else:
        raise unreadable(name, value, "is neither text nor a whole number")
    if len(text) > MAX_ID_CHARS:
        raise Refusal("too_large", f"{name} has {len(text)} characters, and the limit is {MAX_ID_CHARS}")
    return text or None


def read_flag(name: str, value: object) -> bool | None:
    if value is None or type(value) is bool:
        return value
    word = _word(name, value, "is neither true nor false")
    if word in _FLAGS or word in _ABSENT:
        return _FLAGS.get(word)
    raise unreadable(name, value, "is neither true nor false")


def read_number(name: str, value: object, grouping: str | None = None) -> float | None:
    """A point or a comma marks the decimals. `grouping` is the one that might mark thousands instead."""
    if value is None or type(value) is float:
        return value
    if type(value) is int and abs(value) < 2**63:
        return float(value)
    word = _word(name, value, "is not a number")
    if word in _ABSENT:
        return None
    if grouping and grouping in word and _GROUPED(word):
        raise unreadable(name, value, "may be thousands or decimals; write it without a thousands mark")
    word = word.replace(",", ".").replace("−", "-")
    if not _NUMBER(word):
        raise unreadable(name, value, "is not a number")
    return float(word)


def _word(name: str, value: object, complaint: str) -> str:
    if isinstance(value, list | dict) or len(word := str(value).strip()) > _MAX_VALUE_CHARS:
        raise unreadable(name, value, complaint)
    return word.lower()


@mypyc_attr(allow_interpreted_subclasses=True)
class Spelling:
    """How a source writes times and decimals. This one, for messages, knows ISO 8601 and epoch times."""

    def __init__(self) -> None:
        self.grouping = ","
        self._minute = "no minute", 0

    def time(self, name: str, value: object) -> int | None:
        if type(value) is str:
            minute, minute_ms = self._minute
            if value.startswith(minute) and (past_ms := _past_the_minute_ms(value)) >= 0:
                return minute_ms + past_ms  # Fixes that arrive together share their minute.
            text = value.strip()
            if _ISO(text):
                ms = self._dated(name, text, self._iso)
                if ms < LAST_MS and text[16:17] == ":" and _past_the_minute_ms(text) >= 0:
                    self._minute = text[:17], ms - ms % 60_000
            elif _EPOCH(text):
                ms = _epoch_ms(name, int(text) if text.isdecimal() else float(text.replace(",", ".")))
            elif text.lower() in _ABSENT:
                return None
            else:
                ms = self._dated(name, text, self.spelled)
        elif type(value) is int or type(value) is float:
            ms = _epoch_ms(name, value)
        elif value is None:
            return None
        else:
            raise unreadable(name, value, "is not a time")
        if ms > LAST_MS:
            raise Refusal("future", f"{name} is {value!r:.60}, which is thousands of years ahead")
        return ms

    def spelled(self, text: str) -> datetime:
        """A time that is neither ISO 8601 nor an epoch time, or ValueError."""
        raise ValueError(text)

    def zoned(self, moment: datetime) -> datetime:
        """The meaning of a time that names no zone."""
        return moment.replace(tzinfo=UTC)

    def _iso(self, text: str) -> datetime:
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return self.spelled(text)

    def _dated(self, name: str, text: str, parse: Callable[[str], datetime]) -> int:
        try:
            moment = parse(text)
        except ValueError:
            raise unreadable(name, text, "is not a full date and time like 2024-03-21T14:05:00Z") from None
        return to_ms(moment if moment.tzinfo else self.zoned(moment))


def _past_the_minute_ms(text: str) -> int:
    """For an ISO time that ends like `07Z` or `07.250Z`, and otherwise -1."""
    size, ms = len(text), 0
    if not (size == 20 or (size == 24 and ord(text[19]) == ord("."))) or ord(text[size - 1]) != ord("Z"):
        return -1
    for place in range(17, size - 1):
        if place != 19:
            if not 0 <= (digit := ord(text[place]) - ord("0")) <= 9:
                return -1
            ms = 10 * ms + digit
    ms = ms * 1000 if size == 20 else ms
    return ms if ms < 60_000 else -1


def _epoch_ms(name: str, number: Any) -> int:
    if not abs(number) <= LAST_MS:
        for per_ms in (1000, 1_000_000):
            if _FINE_EPOCHS_MS[0] * per_ms <= number < _FINE_EPOCHS_MS[1] * per_ms:
                return int(number // per_ms)
        raise unreadable(name, number, "is not an epoch time in seconds, or in milli-, micro- or nanoseconds")
    # Cut to the millisecond as an ISO time is, once the float's own error is rounded away.
    return round(number * 1_000_000) // 1000 if number < _FIRST_EPOCH_MS else int(number)
