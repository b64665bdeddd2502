import json
import time

import pytest
from typer.testing import CliRunner

from steadfence.cli import app
from steadfence.readers.playlist import playlist_of
from steadfence.readers.reading import ReadOptions
from steadfence.tailing import line_of, once_each

ROWS = "device_id;ts;lat;lon\nb;2024-03-21T08:00:30Z;48,1;11\na;2024-03-21T08:00:00Z;48,2;11\na;soon;48;11\n"


def test_a_file_is_redated_with_its_order_and_pace_kept(tmp_path):
    (tmp_path / "day.csv").write_text(ROWS)
    with playlist_of([tmp_path / "day.csv"], tmp_path, ReadOptions()) as found:
        before = time.time_ns() // 1_000_000
        (a, first), (b, second) = found.from_now()
    assert (a, first.lat, b, second.ts - first.ts, second.received_at) == ("a", 48.2, "b", 30_000, second.ts)
    assert before <= first.ts <= time.time() * 1000
    assert found.notes[-1].startswith("day.csv:4 is left out")


def test_a_file_that_the_job_would_reject_whole_is_not_sent(tmp_path):
    (tmp_path / "day.csv").write_text(ROWS)
    assert "Add --now" in str(CliRunner().invoke(app, ["send", str(tmp_path / "day.csv")]).exception)


def test_an_unknown_stream_is_refused():
    assert "Use: events" in str(CliRunner().invoke(app, ["tail", "--stream", "event"]).exception)


@pytest.mark.parametrize(
    ("wanted", "lines"),
    [
        ({}, ["events  van  yard", "events  phone  ann  home  (provisional)", "alerts  bob  to=ann"]),
        ({"device": ["van", "phone"], "fence": ["yard"]}, ["events  van  yard"]),
        ({"person": ["van"], "fence": []}, []),
        ({"person": ["ann"]}, ["events  phone  ann  home  (provisional)", "alerts  bob  to=ann"]),
    ],
)
def test_each_wanted_record_is_shown_once(wanted, lines):
    records = [
        ("events", {"device_id": "van", "fence_id": "yard"}),
        ("events", {"device_id": "phone", "person_id": "ann", "fence_id": "home", "provisional": True}),
        ("alerts", {"person_id": "bob", "to": "ann"}),
        ("events", ["not the job's"]),
    ]
    twice = [(stream, json.dumps(fields).encode()) for stream, fields in records] * 2
    assert list(map(line_of, once_each(twice, wanted))) == lines
