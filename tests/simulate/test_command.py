import csv
import json
import subprocess
import sys

import pytest

from job.cli import main
from state_schemas.times import from_iso
from workbench.simulate import FILES, Fleet, Scenario


@pytest.fixture
def simulate(monkeypatch):
    def run(out, *options):
        monkeypatch.setattr(
            sys, "argv", ["steadfence", "simulate", "--out", str(out), "--minutes=1", *options]
        )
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
    assert len((tmp_path / "truth.csv").read_text().splitlines()) == 1 + 60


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


def test_the_demo_table_counts_standing_transitions(tmp_path, pytestconfig):
    truth = ["device_id,fence_id", "van-1,", "parked-2,a", "van-1,a", "parked-2,a", "van-1,", "van-1,b"]
    (tmp_path / "truth.csv").write_text("\n".join(truth))
    streams = {
        "raw": [{"device_id": "parked-2", "type": "geofence_enter"}] * 7,
        "events": [
            {"device_id": "van-1", "type": "geofence_enter", "id": "1"},
            {"device_id": "van-1", "type": "geofence_dwell", "id": "2"},
            {"device_id": "van-1", "type": "geofence_exit", "id": "3"},
            {"device_id": "van-1", "type": "geofence_exit_corrected", "id": "4", "retracts": "3"},
        ],
    }
    for name, records in streams.items():
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    script = pytestconfig.rootpath / "examples/compare_with_truth.py"
    table = subprocess.check_output([sys.executable, script, tmp_path / "truth.csv", tmp_path], text=True)
    rows = {words[0]: words[-3:] for words in map(str.split, table.splitlines()) if words}
    assert rows["Driving,"] == ["3", "0", "1"]
    assert rows["Parked"] == ["1", "7", "0"]
    assert rows["All"] == ["4", "7", "1"]
