from zoneinfo import ZoneInfo

import pytest

from state_schemas.times import to_iso
from steadfence.tables.period import moment_of


@pytest.mark.parametrize(
    ("text", "zone", "utc"),
    [
        ("2024-03-31", "Europe/Berlin", "2024-03-30T23:00"),
        ("2024-04-01", "Europe/Berlin", "2024-03-31T22:00"),
        ("2024-10-27T02:30+01:00", "Europe/Berlin", "2024-10-27T01:30"),
        ("2024-10-27 06:00", "Europe/Berlin", "2024-10-27T05:00"),
        ("2024-03-10", "America/Havana", "2024-03-10T05:00"),  # midnight is skipped
        ("2024-11-03", "America/Havana", "2024-11-03T04:00"),  # midnight comes twice
    ],
)
def test_a_local_time_is_one_moment(text, zone, utc):
    assert to_iso(moment_of(text, ZoneInfo(zone))).startswith(utc)


@pytest.mark.parametrize(
    ("text", "problem"),
    [("2024-10-27T02:30", "comes twice"), ("2024-03-31T02:30", "is skipped"), ("01/02/2024", "not a date")],
)
def test_a_time_that_is_not_one_moment_is_refused(text, problem):
    with pytest.raises(ValueError, match=problem):
        moment_of(text, ZoneInfo("Europe/Berlin"))
