"""Public holidays: whose calendar a place goes by, and the dates in it.

A calendar is named by its ISO 3166 code: `IN` for a country, or `GB-SCT` for a region of one.
"""

import warnings
from datetime import date, datetime
from functools import lru_cache
from importlib.resources import files

import holidays
import tzdata
from opening_hours import OpeningHours, UnknownCountryError  # type: ignore[attr-defined]

Place = tuple[float, float]
"""Latitude and longitude."""

USUAL_REGIONS = {"GB": "GB-ENG"}
"""The United Kingdom has no calendar of its own: the days that all its parts share leave out Easter Monday."""


def calendar_named(name: object) -> str | None:
    code = str(name).strip().upper()
    country, _, region = code.partition("-")
    if len(country) != 2 or country not in _countries() or not hasattr(holidays, country):
        return None
    return code if code == country or region in getattr(holidays, country).subdivisions else None


@lru_cache(maxsize=4096)
def calendar_at(place: Place, tz: str) -> str | None:
    """The calendar of the country that the place is in, or None if the country is unknown or has no calendar."""
    country = _country_at(place, tz)
    return calendar_named(USUAL_REGIONS.get(country, country)) if country else None


@lru_cache(maxsize=1024)
def holidays_in(calendar: str, year: int) -> frozenset[date]:
    country, _, region = calendar.partition("-")
    # The library warns about years for which it has no lunar dates.
    with warnings.catch_warnings(action="ignore"):
        return frozenset(holidays.country_holidays(country, subdiv=region or None, years=year))


def _country_at(place: Place, tz: str) -> str | None:
    """The country that a place is in.

    The opening-hours library has the borders of about half of all countries, but does not say which country a place is
    in. It only applies that country's holidays, so we identify the country by comparing holidays.

    If the place has the same holidays as the city that its time zone is named after, the zone's country is used. This
    covers the countries for which the library has no holidays, and territories such as Bermuda, to which it gives
    another country's.
    """
    found = _mark_at(place)
    if tz in _zones() and _mark_at(_zones()[tz][1]) == found:
        return _zones()[tz][0]
    return next((country for country in _countries() if _mark_of(country) == found), None) if found else None


@lru_cache(maxsize=512)
def _mark_at(place: Place) -> tuple[datetime, ...]:
    return _mark(OpeningHours("PH", coords=place, auto_timezone=False))


@lru_cache(maxsize=512)
def _mark_of(country: str) -> tuple[datetime, ...]:
    try:
        return _mark(OpeningHours("PH", country=country))
    except UnknownCountryError:
        return ()


def _mark(hours: OpeningHours) -> tuple[datetime, ...]:
    """A fingerprint of a calendar: the times at which its holidays began and ended in 2023 and 2024."""
    return tuple(start for start, *_ in hours.intervals(datetime(2023, 1, 1), datetime(2025, 1, 1)))[1:]


@lru_cache(maxsize=1)
def _countries() -> list[str]:
    return [row[0] for row in _rows("iso3166.tab")]


@lru_cache(maxsize=1)
def _zones() -> dict[str, tuple[str, Place]]:
    """Each zone's country and city. An older name, such as Asia/Calcutta, is a link to the present one."""
    listed = {row[2]: (row[0], _city(row[1])) for row in _rows("zone.tab")}
    links = (row[1:] for row in _rows("tzdata.zi") if row[0] == "L")
    return {old: listed[zone] for zone, old in links if zone in listed} | listed


def _city(text: str) -> Place:
    """From degrees and minutes, as in +5130-00007, which seconds may follow."""
    half = len(text) // 2
    lat, lon = (
        int(f"{part[0]}1") * (int(part[1:cut]) + int(part[cut : cut + 2]) / 60)
        for part, cut in ((text[:half], 3), (text[half:], 4))
    )
    return lat, lon


def _rows(name: str) -> list[list[str]]:
    lines = (files(tzdata) / "zoneinfo" / name).read_text(encoding="utf-8").splitlines()
    return [line.split() for line in lines if line and not line.startswith("#")]
