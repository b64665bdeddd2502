"""What `steadfence run` says of devices that it cannot judge."""

import json

import pytest

from tests.dropout.test_faults import shared_id, wrong_clock
from tests.flink.test_run import run, write_inputs
from tests.story import HOUR, Trip, circle

pytestmark = pytest.mark.flink


def test_the_signal_and_the_summary_name_each_device_and_its_fault(tmp_path):
    trips = {
        "ahead": wrong_clock(2),
        "fine": Trip().park(0, seconds=HOUR, every=30),
        "lost": Trip().park(0, seconds=20),
        "twins": shared_id(),
        "vague": Trip().park(0, seconds=HOUR, every=30, accuracy_m=2000.0),
    }
    for name, trip in trips.items():
        trip.device_id = name
    for fix in trips["lost"].fixes[5:]:
        fix.lat = fix.lon = 0
    write_inputs(tmp_path, trips.values(), [circle()])
    status, printed, _ = run(tmp_path, "out")
    signals = map(json.loads, (tmp_path / "out/signal.jsonl").read_text().splitlines())
    assert sorted(
        (one["device_id"], one["reason"]) for one in signals if one["type"] == "device_warning"
    ) == [
        ("ahead", "clock_offset"),
        ("twins", "two_devices"),
        ("vague", "fixes_set_aside"),
    ]
    remarks = [line for line in printed.splitlines() if "cannot be judged" in line]
    said = ["2 h ahead", "15 of its 20 rows are rejected (null_island 15)", "share this id", "2,000 m"]
    assert status == 0
    assert all(words in line for words, line in zip(said, remarks, strict=True))
