from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from job.errors import UserError
from state_schemas.settings import Rules
from state_schemas.times import DAY_MS, NEVER, from_iso
from steadfence.editing.remarks import remarks_on
from steadfence.readers.fence_formats.entries import ReadFeature
from steadfence.readers.fences import fences_among
from tests.story import circle
from udfs.fences.calendars import holidays_in
from udfs.fences.hours import Hours, hours_of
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
        ({"alert_on": "enter, leave"}, "enter, exit, dwell, overdue, speeding"),
        ({"free_s": -1}, "number of seconds"),
        ({"owner": ["ann", "bob"]}, "one person's id"),
        ({"owner": "ann", "people": ["bob"]}, "both owner and people"),
    ],
)
def test_bad_terms_are_refused_with_the_remedy(properties, said):
    with pytest.raises(FenceError, match=said):
        fence(**properties)


LONDON, TROMSO, MUMBAI, DUBAI = (51.5, -0.12), (69.65, 18.96), (19.07, 72.88), (25.2, 55.3)
SALZBURG, AT_SEA = (47.8, 13.04), (30, -40)


def site(place, **properties):
    point = {"type": "Point", "coordinates": place[::-1]}
    return {"type": "Feature", "id": "site", "geometry": point, "properties": {"radius_m": 100, **properties}}


def logged(place, text, tz, **properties):
    return hours_of(parse_fence("site", [site(place, hours=text, tz=tz, **properties)]).fence, text)


def read(place, **properties):
    return (
        fences_among(Path("sites.json"), [ReadFeature(site(place, **properties))], Rules(), None)
        .fences[0]
        .fence
    )


@pytest.mark.parametrize(
    ("place", "tz", "sunset", "sunrise"),
    [
        (LONDON, "Europe/London", "2026-12-21T15:53Z", "2026-12-22T08:04Z"),
        (LONDON, "Asia/Tokyo", "2026-12-21T15:53Z", "2026-12-22T08:04Z"),
        (LONDON, "Europe/London", "2027-03-27T18:24Z", "2027-03-28T05:45Z"),
        (LONDON, "Europe/London", "2027-10-30T16:37Z", "2027-10-31T06:51Z"),
        ((-33.87, 151.21), "Australia/Sydney", "2026-12-21T09:05Z", "2026-12-21T18:41Z"),
        ((-16.8, 180), "Pacific/Fiji", "2026-12-21T06:32Z", "2026-12-21T17:24Z"),
    ],
    ids=["winter", "another zone", "clocks go forward", "clocks go back", "south", "antimeridian"],
)
def test_the_night_is_that_of_the_fences_place(place, tz, sunset, sunrise):
    wanted = from_iso(sunset), from_iso(sunrise)
    found = logged(place, "sunset-sunrise", tz).spans(wanted[0] - 7_200_000, wanted[1] + 7_200_000)
    assert list(found) == [pytest.approx(wanted, abs=180_000)]


def test_a_polar_day_has_no_night_and_a_polar_night_no_end():
    dark = logged(TROMSO, "sunset-sunrise", "Europe/Oslo")
    days = from_iso("2027-06-21"), from_iso("2027-12-21")
    assert [dark.open_ms(day, day + DAY_MS) for day in days] == [0, DAY_MS]


def test_a_start_that_the_sun_moves_past_the_end_stops_nothing():
    late = logged(LONDON, "(sunset+05:00)-26:00", "Europe/London")
    assert not late.is_open(from_iso("2027-06-21T23:00Z"))
    assert late.is_open(from_iso("2027-12-21T23:00Z"))


@pytest.mark.parametrize(
    ("place", "tz", "region", "closed", "opened"),
    [
        (LONDON, "Europe/London", None, "01-01 03-29 08-30 12-27", "01-04 08-02"),
        (LONDON, "UTC", None, "01-01 03-29", "01-04"),
        ((55.95, -3.19), "Europe/London", "gb-sct", "01-01 01-04 08-02", "03-29 08-30"),
        (MUMBAI, "Asia/Kolkata", None, "01-26 10-02", "01-01"),
        (MUMBAI, "Asia/Calcutta", None, "01-26", "01-01"),
        (DUBAI, "Asia/Dubai", None, "01-01 12-02", "12-24"),
        (SALZBURG, "Europe/Berlin", None, "10-26", "03-26"),
        ((32.3, -64.78), "Atlantic/Bermuda", None, "07-29", "03-29"),
        (AT_SEA, "UTC", "NO", "05-17", "05-18"),
    ],
)
def test_public_holidays_of_2027(place, tz, region, closed, opened):
    drawn = read(place, hours="24/7; PH off", tz=tz, holidays=region)
    days = f"{closed} {opened}".split()
    found = hours_of(drawn, drawn.terms.hours)
    assert [day for day in days if found.is_open(from_iso(f"2027-{day}T10:00Z"))] == opened.split()


@pytest.mark.parametrize(("calendar", "tz"), [("NZ", "Pacific/Auckland"), ("US", "Pacific/Honolulu")])
@pytest.mark.parametrize(
    ("text", "spelled_out"),
    [
        ("Mo-Fr 08:00-17:00; PH off", "Mo-Fr 08:00-17:00; {holidays} off"),
        ("PH 22:00-06:00", "{holidays} 22:00-06:00"),
        ("Su,PH 10:00-12:00", "Su 10:00-12:00; {holidays} 10:00-12:00"),
        ("Sa-Su PH 10:00-12:00", "Sa-Su 10:00-12:00; {holidays} 10:00-12:00"),
        ("PH -1 day 10:00-12:00", "{eves} 10:00-12:00"),
        ("PH Mo-Fr 10:00-12:00", "{holidays} Mo-Fr 10:00-12:00"),
        ("Mar PH", "{holidays}; Jan-Feb,Apr-Dec off"),
    ],
)
def test_a_year_of_holidays_is_what_their_dates_would_give(calendar, tz, text, spelled_out):
    days = sorted(holidays_in(calendar, 2027) | holidays_in(calendar, 2028))
    listed = [",".join(f"{day - timedelta(back):%Y %b %d}" for day in days) for back in (0, 1)]
    plain = Hours(spelled_out.format(holidays=listed[0], eves=listed[1]), tz)
    year = from_iso("2027-01-05"), from_iso("2028-01-05")
    assert list(Hours(text, tz, None, calendar).spans(*year)) == list(plain.spans(*year))


@pytest.mark.parametrize(
    ("place", "properties", "said"),
    [
        (AT_SEA, {"hours": "24/7; PH off"}, "no public holidays are known where the fence is"),
        (MUMBAI, {"hours": "24/7; PH off", "tz": "Europe/London"}, "no public holidays are known where"),
        (LONDON, {"hours": "24/7; PH off", "holidays": "GB-XYZ"}, "known for 'GB-XYZ'"),
        (LONDON, {"hours": "Feb 30 08:00-09:00"}, "'Feb 30', and there is no such date"),
        (LONDON, {"alert_hours": "24/7; Dec 25,2027 Apr 31 off"}, "'2027 Apr 31', and there is no such"),
        (LONDON, {"hours": "Mo 08:00-09:00; Mo off"}, "never open"),
        (LONDON, {"hours": "2027 Feb 29"}, "never open"),
        (LONDON, {"expected_hours": "Jun 01-02 week 01", "devices": "van"}, "expected_hours .* never open"),
        ((-77.8, 166.7), {"hours": "sunset-sunrise"}, "south of 60"),
    ],
)
def test_hours_that_cannot_be_meant_are_refused_in_a_file_but_stay_if_they_were_logged(
    place, properties, said
):
    properties = {"tz": "UTC"} | properties
    with pytest.raises(UserError, match=said):
        read(place, **properties)
    assert parse_fence("site", [site(place, **properties)]).fence.parts


@pytest.mark.parametrize(
    ("text", "days"),
    [("Feb 30", 0), ("24/7; Feb 30 off", 365), ("Feb 29", 0), ("Feb 01-31", 28), ("Feb 01-Feb 30", 28)],
)
def test_a_date_that_a_year_lacks_is_no_day_of_it(text, days):
    assert hours(text, "UTC").open_ms(from_iso("2027-01-01"), from_iso("2028-01-01")) == days * DAY_MS


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        ("off", "has hours that do not open in the next 800 days"),
        ("2019 Mo-Fr", "has hours that do not open in the next 800 days"),
        ("24/7; PH off", "has the holidays of England and Wales"),
    ],
)
def test_hours_that_may_be_meant_get_a_remark(text, remark):
    [said] = remarks_on(read(LONDON, hours=text, tz="Europe/London"))
    assert said.startswith(remark)
