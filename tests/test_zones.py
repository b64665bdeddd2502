from datetime import datetime, timedelta

import pyarrow.parquet as pq
import pytest

from job.errors import UserError
from steadfence.zones import zone_of
from tests.story import circle
from tests.visits.folders import results, steadfence
from tests.visits.stories import errand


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


@pytest.mark.parametrize(
    ("text", "stored", "arrival"),
    [("+05:30", "+05:30", "13:31:10"), ("asia/tokyo", "Asia/Tokyo", "17:01:10"), ("UTC", "UTC", "08:01:10")],
)
def test_visits_takes_what_run_takes(text, stored, arrival, tmp_path, capsys):
    out = results(tmp_path / "out", [errand()], [circle()]).path
    assert f"2024-05-06T{arrival}" in steadfence(capsys, "visits", out, "--tz", text)[1]
    assert steadfence(capsys, "visits", out, "--tz", text, "--out", tmp_path / "v.parquet")[0] == 0
    assert pq.read_schema(tmp_path / "v.parquet").field("arrival").type.tz == stored
