import csv
import json
import subprocess
import sys
from itertools import groupby

import pytest

from state_schemas.times import from_iso
from steadfence.cli import main
from steadfence.simulate import FILES, Fleet, Scenario

pytestmark = pytest.mark.slow


@pytest.fixture
def simulate(monkeypatch):
    def run(out, *options):
        short = [] if any(str(option).startswith("--minutes") for option in options) else ["--minutes=1"]
        monkeypatch.setattr(sys, "argv", ["steadfence", "simulate", "--out", str(out), *short, *options])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_same_seed_gives_the_same_bytes_and_another_seed_does_not(simulate, tmp_path):
    for name, seed in [("a", 7), ("b", 7), ("c", 8)]:
        assert simulate(tmp_path / name, f"--seed={seed}") == 0
    a, b, c = (contents(tmp_path / name) for name in "abc")
    assert a == b
    assert set(a) == set(FILES)
    assert all(a[name] != c[name] for name in ("fixes.csv", "truth.csv", "fences.geojson"))


def test_the_file_holds_the_fixes_that_the_library_gives(simulate, tmp_path):
    simulate(tmp_path)
    rows = list(csv.DictReader((tmp_path / "fixes.csv").read_text().splitlines()))
    fixes = list(Fleet(Scenario(seconds=60)).fixes())
    assert {fix.accuracy_m for _, fix in fixes} == {None, 9.06}
    for row, (device_id, fix) in zip(rows, fixes, strict=True):
        assert (row.pop("device_id"), from_iso(row.pop("ts"))) == (device_id, fix.ts)
        assert {name: float(cell) if cell else None for name, cell in row.items()} == {
            name: getattr(fix, name) for name in ("lat", "lon", "accuracy_m", "speed_mps", "heading_deg")
        }


def test_fences_are_circles_and_polygons_and_some_have_a_dwell(simulate, tmp_path):
    simulate(tmp_path, "--fences=6")
    fences = json.loads((tmp_path / "fences.geojson").read_text())["features"]
    assert [fence["geometry"]["type"] for fence in fences] == ["Point", "Polygon"] * 3
    assert [fence["properties"].get("dwell_s") for fence in fences] == [60, None, None] * 2


def test_seconds_in_which_nobody_reports_leave_no_rows(simulate, tmp_path):
    simulate(tmp_path, "--devices=1", "--fences=1", "--interval-s=30", "--dropout-share=0")
    assert len((tmp_path / "fixes.csv").read_text().splitlines()) == 1 + 2
    assert len((tmp_path / "truth.csv").read_text().splitlines()) == 1 + 2 + 2


def test_the_truth_grows_with_the_fixes_and_still_has_every_transition(simulate, tmp_path):
    options = "--devices=50", "--minutes=20", "--interval-s=300"
    assert (
        simulate(tmp_path / "usual", *options) == simulate(tmp_path / "full", *options, "--full-truth") == 0
    )
    fixes, usual, full = (
        list(csv.DictReader((tmp_path / name).read_text().splitlines()))
        for name in ("usual/fixes.csv", "usual/truth.csv", "full/truth.csv")
    )
    reported = {(row["device_id"], row["ts"]) for row in fixes}
    wanted = [
        row
        for place, row in enumerate(full)
        if not 50 <= place < len(full) - 50
        or row["fence_id"] != full[place - 50]["fence_id"]
        or (row["device_id"], row["ts"]) in reported
    ]
    assert usual == wanted
    assert len(full) == 50 * 1200 > 20 * len(usual)


def test_nothing_is_overwritten_unasked(simulate, tmp_path, capsys):
    (tmp_path / "fences.geojson").write_text("mine")
    assert simulate(tmp_path) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert contents(tmp_path) == {"fences.geojson": b"mine"}
    assert simulate(tmp_path, "--overwrite") == 0
    assert set(contents(tmp_path)) == set(FILES)


@pytest.mark.parametrize(
    "option",
    [
        "--devices=0",
        "--fences=2000000",
        "--minutes=nan",
        "--seed=-1",
        "--sigma-m=nan",
        "--interval-s=0",
        "--dropout-share=1",
        "--kind=drone",
        "--stay-hours=-1",
        "--stay-hours=nan",
        "--lat=90",
        "--start=yesterday",
        "--start=2999-01-01",
    ],
)
def test_a_bad_option_is_named_and_nothing_is_written(simulate, tmp_path, capsys, option):
    assert simulate(tmp_path, option) == 1
    assert option.partition("=")[0] + " " in capsys.readouterr().err
    assert not contents(tmp_path)


def test_a_file_in_place_of_the_folder_is_reported(simulate, tmp_path, capsys):
    (tmp_path / "taken").write_text("mine")
    assert simulate(tmp_path / "taken") == 1
    assert "Cannot write to" in capsys.readouterr().err


def test_naming_a_kind_brings_stays_of_hours_unless_they_are_turned_off(simulate, tmp_path):
    def longest_visit_s(folder):
        rows = list(csv.DictReader((folder / "truth.csv").read_text().splitlines()))
        assert {row["device_id"] for row in rows} == {"sleeper-1"}
        return max(len(list(run)) for fence, run in groupby(row["fence_id"] for row in rows) if fence)

    options = "--kind=sleeper", "--devices=1", "--minutes=80", "--full-truth"
    assert simulate(tmp_path / "long", *options) == 0
    assert simulate(tmp_path / "short", *options, "--stay-hours=0") == 0
    assert longest_visit_s(tmp_path / "long") > 3600
    assert longest_visit_s(tmp_path / "short") < 300


def test_the_demo_tables_count_standing_transitions_and_the_hours_between_them(tmp_path, pytestconfig):
    def at(hour):
        return f"2024-05-06T{hour:02}:00:00.000Z"

    truths = {
        "drives": [("van-1", 0, ""), ("parked-2", 0, "a"), ("van-1", 1, "a"), ("parked-2", 1, "a")],
        "stays": [("sleeper-1", hour, "a" if 2 <= hour < 10 else "") for hour in range(12)],
    }
    for name, rows in truths.items():
        lines = [f"{device},{at(hour)},{fence}" for device, hour, fence in rows]
        (tmp_path / f"{name}.csv").write_text("\n".join(["device_id,ts,fence_id", *lines]))

    def record(kind, hour, device="sleeper-1", **fields):
        return {"device_id": device, "fence_id": "a", "type": f"geofence_{kind}", "ts": at(hour)} | fields

    streams = {
        "raw": [record("enter", 3), record("exit", 11), record("enter", 0, "parked-2")],
        "events": [
            record("enter", 2, id="1"),
            record("dwell", 3, id="2"),
            record("exit", 4, id="3"),
            record("exit_corrected", 4, id="4", retracts="3"),
            record("exit", 7, id="5"),
        ],
    }
    for name, records in streams.items():
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    script = pytestconfig.rootpath / "examples/compare_with_truth.py"
    files = [tmp_path / "drives.csv", tmp_path / "stays.csv", tmp_path]
    transitions, hours = (
        {words[0]: " ".join(words) for words in map(str.split, table.splitlines()) if words}
        for table in subprocess.check_output([sys.executable, script, *files], text=True).split("Hours at")
    )
    assert transitions["Driving,"].endswith(" 1 0 0")
    assert transitions["All"] == "All 4 3 2"
    assert hours["Sleeps"] == "Sleeps on arrival 8.00 8.00 2.00 5.00 3.00"
    assert hours["Parked"].endswith(" 1.00 1.00 0.00 0.00 1.00")
    assert "Sits" not in hours
