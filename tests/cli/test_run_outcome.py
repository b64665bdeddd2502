"""What `run` does around Flink. With no usable fix, it starts none."""

import json
import sys
from contextlib import contextmanager

import msgspec
import pytest

from state_schemas.outputs import Rejected
from steadfence.cli import main
from steadfence.inputs import Inputs
from steadfence.run import to_folder as file_run
from tests.kafka.circles import circle


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fixes.csv").write_text("device_id,ts,lat,lon\nvan,2024-05-06T08:00:00Z,0,0\n")
    (tmp_path / "a.csv").write_text("lat,lon,radius_m\n50,10,100\n")
    (tmp_path / "b.json").write_text(json.dumps([circle(f"home-{n}", devices=[]) for n in range(8)]))

    def printed(more=""):
        words = f"run fixes.csv --fences a.csv --fences b.json --out out {more}"
        monkeypatch.setattr(sys, "argv", ["steadfence", *words.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return printed


def test_every_file_of_fences_is_read_and_each_fence_for_nobody_is_named(run):
    _, text = run()
    assert "Fences:   9" in text
    assert all(f"'home-{n}' applies to no device" in text for n in range(8))


def test_a_fault_in_the_logic_fails_the_run_once_its_results_are_written(run, monkeypatch, tmp_path):
    @contextmanager
    def with_a_fault(*arguments):
        with run_to_folder(*arguments) as summary:
            summary.used = 1
            fault = Rejected(
                reason="internal_error", detail="KeyError: 'bay'", origin="fixes.csv:2", record=""
            )
            with (summary.out / "rejected.jsonl").open("ab") as file:
                file.write(msgspec.json.encode(fault) + b"\n")
            yield summary

    run_to_folder = file_run.run_to_folder
    monkeypatch.setattr(file_run, "run_to_folder", with_a_fault)
    code, text = run()
    assert (code, Inputs(tmp_path / "out").exist()) == (1, True)
    assert "Results:" in text and "set records aside (1)" in text and "KeyError: 'bay'" in text


def test_appointments_are_counted_and_a_bad_one_stops_the_run(run, tmp_path):
    def book(fence):
        rows = f"id,device_id,fence_id,from,by\n1,van,{fence},2030-01-01 08:00,2030-01-01 09:00"
        (tmp_path / "due.csv").write_text(rows)
        return run("--fences places.json --devices roster.csv --appointments due.csv")[1]

    (tmp_path / "roster.csv").write_text("device_id,person_id\nvan,ann")
    (tmp_path / "places.json").write_text(
        json.dumps([circle("home", owner="ann"), circle("den", owner="bob")])
    )
    assert "Nothing was judged. Mend or delete these rows:\n  due.csv:2: there is no fence 'den'" in book(
        "den"
    )
    text = book("home")
    assert "Roster:   1\nFences:   11 (private places 2, owners 2)" in text
    assert "Appointments: 1 (1 due after the input ends" in text and "taken as UTC" in text
