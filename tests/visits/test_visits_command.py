import csv
import io
import sys

import pyarrow.parquet as pq
import pytest

from state_schemas.times import from_iso
from steadfence.tables.cells import as_cell
from tests.story import DAY, HOUR, START, Trip, circle
from tests.visits.folders import results, steadfence
from tests.visits.stories import errand


@pytest.fixture
def out(tmp_path):
    fence = circle(name="=1+1", customer="Müller\x1b[2J", rate=-2.5, tags=["a"])
    return results(tmp_path / "out [1]", [errand(device_id="007")], [fence]).path


def read(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize(
    "text",
    [
        *("=1+1", "+31 6", "-a", "@a", " =a", "\ta", "'a"),
        *("007", "1E5", "3-4", "1.10", "MAR1", "1 September", "true", "9:30 pm", "356938035643809"),
    ],
)
def test_what_a_spreadsheet_would_run_or_rewrite_is_marked_as_text(text):
    assert as_cell(text) == "'" + text


@pytest.mark.parametrize("text", ["van-7", "2201", "0", "May", "Market 1", "a=b", "E5", "Müller", ""])
def test_other_text_is_left_alone(text):
    assert as_cell(text) == text


def test_a_semicolon_starts_no_formula():
    assert as_cell('a;=1;"=2') == "a;'=1;'\"=2"


def test_csv_is_guarded_and_parquet_is_exact(out, tmp_path, capsys):
    code, printed, said = steadfence(capsys, "visits", out, "--tz", "Europe/Berlin")
    [row] = read(printed)
    assert (code, row["device_id"], row["fence_id"], row["metadata.rate"]) == (0, "'007", "'=1+1", "-2.5")
    assert (row["arrival"], row["length_s"]) == ("2024-05-06T10:01:10.000+02:00", "320.0")
    assert "0 final, 1 revisable, 0 open" in said
    for name in ("v.csv", "v.parquet"):
        assert steadfence(capsys, "visits", out, "--tz", "Europe/Berlin", "--out", tmp_path / name)[0] == 0
    assert (tmp_path / "v.csv").read_bytes() == printed.encode("utf-8-sig")
    [exact] = pq.read_table(tmp_path / "v.parquet").to_pylist()
    assert (exact["device_id"], exact["fence_id"], exact["metadata.tags"]) == ("007", "=1+1", '["a"]')
    assert exact["arrival"].isoformat(timespec="milliseconds") == row["arrival"]


def test_a_name_cannot_drive_the_terminal(out, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "Müller\\x1b[2J" in steadfence(capsys, "visits", out)[1]


def test_the_day_on_which_clocks_go_back_has_25_hours(tmp_path, capsys):
    began_s = (from_iso("2024-10-26T12:00Z") - START) / 1000
    results(tmp_path, [Trip().wait(began_s).park(0)], [circle()], until=began_s + 3 * DAY)
    day = ["visits", tmp_path, "--from=2024-10-27", "--to=2024-10-28", "--tz=Europe/Berlin"]
    _, printed, said = steadfence(capsys, *day)
    assert read(printed) == [] and "Left to an earlier period, in which they began: 1" in said
    [row] = read(steadfence(capsys, *day, "--split")[1])
    assert float(row["length_s"]) == float(row["unobserved_s"]) == 25 * HOUR


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["--tz=Mars"], "not a time zone"),
        (["--tz=Europe"], "not a time zone"),
        (["--from=May"], "not a date"),
        (["--from=0001-01-01", "--tz=Asia/Tokyo"], "off the calendar"),
        (["--from=2024-05-06", "--to=2024-05-06"], "give the next"),
        (["--out=v.xlsx"], ".csv or .parquet"),
        (["--out=kept.csv"], "--overwrite"),
        (["--out=nowhere/v.csv"], "No such file"),
    ],
)
def test_a_bad_option_is_named(out, tmp_path, capsys, monkeypatch, arguments, problem):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept.csv").write_text("mine")
    code, _, said = steadfence(capsys, "visits", out, *arguments)
    assert (code, problem in said, (tmp_path / "kept.csv").read_text()) == (1, True, "mine")


@pytest.mark.parametrize(
    "name",
    ["events.jsonl", "rejected.jsonl", "inputs/fixes.parquet", "inputs/ends_at.txt", "inputs/config.txt"],
)
def test_a_damaged_folder_gives_no_table(out, tmp_path, capsys, name):
    (out / name).write_bytes((out / name).read_bytes()[:-9] + b"{{")
    code, _, said = steadfence(capsys, "visits", out, "--out", tmp_path / "v.csv")
    assert (code, "Cannot read" in said, (tmp_path / "v.csv").exists()) == (1, True, False)


def test_no_visits_give_a_header(tmp_path, capsys):
    results(tmp_path, [Trip().park(900)], [circle()])
    assert steadfence(capsys, "visits", tmp_path)[1].count("\n") == 1
    assert steadfence(capsys, "visits", tmp_path, "--out", tmp_path / "v.parquet")[0] == 0
    assert pq.read_table(tmp_path / "v.parquet").num_rows == 0
