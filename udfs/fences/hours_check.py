"""Hours that can be read, but cannot mean what their author meant.

This is checked when a fence is read from a file or pushed, and never when the config topic is read: a fence that
an earlier release logged must stay in force.
"""

import re
from functools import lru_cache

from state_schemas.config import Fence
from state_schemas.times import DAY_MS, from_iso
from udfs.fences.calendars import calendar_named
from udfs.fences.errors import SettingError, quoted
from udfs.fences.hours import (
    NO_SUCH_DATE,
    Hours,
    calendar_of,
    holidays_given,
    hours_of,
    middle_of,
    names_the_sun,
)
from udfs.fences.properties import HOURS, is_blank

_EVERY_KIND_OF_YEAR = range(2024, 2052)
"""In 28 years, each date falls on each weekday."""
_NEVER = re.compile("(24/7 )?(off|closed)", re.IGNORECASE).fullmatch
_MOST_SOUTHERN_SUN = -60
"""Further south there are days with no dusk or no dawn, for which the library assumes northern seasons."""


def check_hours(fence: Fence) -> None:
    for name in HOURS:
        if not (hours := hours_of(fence, text := getattr(fence.terms, name))):
            continue
        if "PH" in text:
            _check_calendar(fence, name)
        if names_the_sun(text) and middle_of(fence)[0] < _MOST_SOUTHERN_SUN:
            raise SettingError(f"{name} cannot follow the sun south of 60° S. Give times of the clock.")
        if found := NO_SUCH_DATE.search(text):
            raise SettingError(f"{name} holds {quoted(found[0])}, and there is no such date. Correct it.")
        if not _NEVER(text) and not _ever_open(hours, text):
            raise SettingError(
                f"{name} {quoted(text)} never open. Correct them or, if that is meant, write off."
            )


def _check_calendar(fence: Fence, name: str) -> None:
    remedy = (
        "Set holidays to the ISO 3166 code of a country or region, such as IN or GB-SCT, or leave PH out."
    )
    if not is_blank(given := holidays_given(fence)) and not calendar_named(given):
        raise SettingError(f"{name} holds PH, but no public holidays are known for {quoted(given)}. {remedy}")
    if not calendar_of(fence):
        raise SettingError(f"{name} holds PH, but no public holidays are known where the fence is. {remedy}")


@lru_cache(maxsize=1024)
def _ever_open(hours: Hours, text: str) -> bool:
    named = {int(year) for year in re.findall(r"\b(?:19[7-9]\d|[2-8]\d{3})", text)}
    starts = (from_iso(f"{year}-01-01") for year in (*sorted(named)[:10], *_EVERY_KIND_OF_YEAR))
    return any(any(hours.spans(start, start + 366 * DAY_MS)) for start in starts)
