from datetime import datetime, timedelta

import pytest

from job.errors import UserError
from steadfence.zones import zone_of


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        *[("UTC", 0), ("gmt", 0), ("+00:00", 0), ("+05:30", 5.5), ("-0330", -3.5), ("UTC+2", 2)],
        *[("Europe/Berlin", 2), (" america/chicago ", -5), ("CET", 2), ("Japan", 9)],
    ],
)
def test_a_zone_is_a_name_or_an_offset(text, hours):
    assert datetime(2024, 7, 1, tzinfo=zone_of(text)).utcoffset() == timedelta(hours=hours)


@pytest.mark.parametrize("text", ["", "EST", "Europe", "Mars", "+25", "+05:60", "+٥", "../x", "localtime"])
def test_anything_else_is_refused(text):
    with pytest.raises(UserError, match="is not a time zone"):
        zone_of(text)
