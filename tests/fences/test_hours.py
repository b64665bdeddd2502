from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from state_schemas.times import DAY_MS, NEVER, from_iso
from tests.story import circle
from udfs.fences.hours import hours_of
from udfs.fences.parse import FenceError, parse_fence

STEP_MS = 900_000


def fence(**properties):
    return parse_fence("depot", [circle(**properties)]).fence


def hours(text, tz="Europe/Amsterdam"):
    drawn = fence(hours=text, tz=tz)
    return hours_of(drawn, drawn.terms.hours)


@pytest.mark.parametrize("zone", ["Europe/London", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"])
@pytest.mark.parametrize(("text", "opens", "closes"), [("08:00-17:00", 8, 17), ("22:00-06:00", 22, 6)])
def test_a_year_of_hours_is_what_the_wall_clock_says(zone, text, opens, closes):
    since = from_iso("2025-01-01")
    times = range(since, since + 365 * DAY_MS, STEP_MS)
    clock = [datetime.fromtimestamp(time / 1000, UTC).astimezone(ZoneInfo(zone)).hour for time in times]
    wanted = [
        time for time, hour in zip(times, clock, strict=True) if (hour - opens) % 24 < (closes - opens) % 24
    ]
    spans = hours(text, zone).spans(since, times.stop)
    assert [time for start, end in spans for time in range(start, end, STEP_MS)] == wanted


def test_an_opening_in_the_hour_that_is_skipped_comes_as_the_clocks_go_forward():
    assert hours("02:30-05:00").next_opening(from_iso("2025-03-29T12:00Z")) == from_iso("2025-03-30T01:00Z")


def test_public_holidays_are_those_of_the_fences_country():
    assert not hours("Mo-Fr 08:00-17:00; PH off").is_open(from_iso("2024-12-25T10:00Z"))


def test_hours_that_never_begin():
    assert (hours("24/7").next_opening(0), hours("off").after(0, 1000)) == (NEVER, NEVER)


def test_hours_and_zones_as_people_type_them():
    assert fence(hours=" Mo-Fr 08:00\u201317:00", TZ="europe/london") == fence(
        hours="Mo-Fr 08:00-17:00", tz="Europe/London"
    )


def test_a_zone_with_no_hours_is_metadata():
    assert fence(tz="CET or so").metadata == {"tz": "CET or so"}


@pytest.mark.parametrize(
    ("properties", "said"),
    [
        ({"hours": "9 to 5", "tz": "UTC"}, "such as Mo-Fr 08:00-17:00"),
        ({"hours": 8, "tz": "UTC"}, "hours cannot be 8"),
        ({"hours": '"by appointment"', "tz": "UTC"}, "no times to go by"),
        ({"alert_hours": "22:00-06:00"}, "alert_hours but no zone"),
        ({"hours": "24/7", "tz": "Mars/Olympus"}, "IANA zone"),
        ({"expected_hours": "22:00-06:00", "tz": "UTC"}, "expects nobody"),
        ({"alert_on": "enter, leave"}, "enter, exit, dwell and overdue"),
        ({"free_s": -1}, "number of seconds"),
        ({"owner": ["ann", "bob"]}, "one person's id"),
        ({"owner": "ann", "people": ["bob"]}, "both owner and people"),
    ],
)
def test_bad_terms_are_refused_with_the_remedy(properties, said):
    with pytest.raises(FenceError, match=said):
        fence(**properties)
