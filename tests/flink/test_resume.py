"""`steadfence run --resume`: a day at a time, on real embedded Flink."""

import csv
import json
import os
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest

from state_schemas.outputs import STREAMS
from state_schemas.times import to_iso
from tests.cluster.deployment import STEADFENCE
from tests.flink.test_run import FENCES, LINKS, fleet, write_inputs
from tests.story import HOUR, Trip, circle, ms

pytestmark = pytest.mark.flink

CUTS = (ms(0), ms(301.5), ms(700), ms(20 * HOUR))
PLACES = [circle(x=-5000, name="home", owner="ann", dwell_s=900), circle(x=8000, name="yard")]
OPTIONS = ["--fences", "fences.geojson", "--links", "links.csv", "--appointments", "jobs.csv"]


def trips():
    sleeper = Trip("truck").park(8300).drive(8000).park(8000).wait(18 * HOUR).park(8000).drive(8400)
    phone = Trip("phone", person_id="ann").wait(270).park(-5300).drive(-5000)
    return [*fleet()[:18], sleeper, phone.wait(HOUR).park(-5000, person_id=None).drive(-5300, person_id=None)]


def write(folder, name, since, until, trips):
    for trip in trips:
        trip.fixes = [fix for fix in trip.fixes if since <= fix.received_at < until]
    write_inputs(folder, trips, [*FENCES, *PLACES])
    (folder / "fixes.csv").rename(folder / name)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    folder, seen = tmp_path_factory.mktemp("days"), SimpleNamespace()

    def command(file, out, *options):
        return [STEADFENCE, "run", file, "--out", out, *options]

    def run(*arguments):
        done = subprocess.run(command(*arguments), cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (folder / "links.csv").write_text(
        "a,b,near_m,far_m\n" + "".join(f"{one.a},{one.b},300,400\n" for one in LINKS)
    )
    (folder / "roster.csv").write_text("device_id,person_id\nphone,ann\n")
    jobs = [
        f"{n},{name},yard,{to_iso(ms(200))},{to_iso(ms(HOUR))}\n" for n, name in enumerate(["truck", "ghost"])
    ]
    (folder / "jobs.csv").write_text("id,device_id,fence_id,from,by\n" + "".join(jobs))
    write(folder, "all.csv", CUTS[0], CUTS[3], trips())
    write(folder, "1.csv", *CUTS[:2], trips())
    write(folder, "2.csv", CUTS[1] - 60_000, CUTS[2], trips())
    write(folder, "3.csv", *CUTS[2:], trips())
    run("all.csv", "whole", *OPTIONS, "--devices", "roster.csv")
    run("1.csv", "daily", *OPTIONS, "--devices", "roster.csv")
    seen.second = run("2.csv", "daily", *OPTIONS, "--resume", "--parallelism", "2")
    seen.before = contents(folder / "daily")
    seen.twice = run("2.csv", "daily", "--resume")
    seen.after_twice = contents(folder / "daily")
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(command("3.csv", "daily", "--resume"), cwd=folder, **pipes) as doomed:
        assert b"Judging" in doomed.stderr.readline()
        os.killpg(doomed.pid, signal.SIGKILL)
    seen.after_kill = contents(folder / "daily")
    run("3.csv", "daily", "--resume")
    shutil.copytree(folder / "daily", folder / "edited")
    late = Trip("truck").wait(18.5 * HOUR).park(8400, seconds=3)
    write_inputs(
        folder, [late, Trip("forgotten by the portal").wait(HOUR).park(8400)], [circle(x=8400, name="yard")]
    )
    seen.fourth = run("fixes.csv", "edited", "--fences", "fences.geojson", "--resume")
    shutil.copytree(folder / "daily", folder / "backdated")
    gate = circle(x=8300, name="gate", at=-HOUR)
    write_inputs(folder, [late], [*FENCES, *PLACES, gate])
    seen.backdated = run("fixes.csv", "backdated", "--fences", "fences.geojson", "--resume")
    seen.folder = folder
    return seen


def records(days, out, stream):
    return [json.loads(line) for line in (days.folder / out / f"{stream}.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("stream", [name for name in STREAMS if name != "rejected"])
def test_three_days_give_the_very_bytes_of_one_run_over_all(days, stream):
    daily, whole = ((days.folder / out / f"{stream}.jsonl").read_text() for out in ("daily", "whole"))
    assert daily.splitlines() == whole.splitlines()
    assert whole or stream in ("raw", "dead_letter")


def test_a_stay_across_the_files_is_one_visit_and_visits_reads_all_the_days(days):
    daily, whole = (
        subprocess.check_output([STEADFENCE, "visits", out], cwd=days.folder, text=True)
        for out in ("daily", "whole")
    )
    assert daily == whole
    [stay] = [event for event in records(days, "daily", "events") if event["device_id"] == "truck"][1:]
    assert stay["duration_s"] == pytest.approx(18 * HOUR, abs=120)


def test_what_is_rejected_is_written_once(days):
    daily, whole = (
        [(one["reason"], one["record"]) for one in records(days, out, "rejected")]
        for out in ("daily", "whole")
    )
    assert sorted(daily) == sorted(whole)


def test_the_summary_accounts_for_each_row_of_a_file_that_overlaps(days):
    [line] = [line.replace(",", "") for line in days.second.splitlines() if line.startswith("Rows:")]
    read, used, repeated, rejected = [int(word) for word in line.split() if word.isdigit()][:4]
    assert (read, repeated > 100) == (used + repeated + rejected, True)


def test_a_file_given_twice_and_a_run_that_is_killed_change_nothing(days):
    assert "No fix is new" in days.twice
    assert days.before == days.after_twice == days.after_kill


def test_changed_fences_are_edits_and_a_new_row_from_an_earlier_day_is_not_lost(days):
    before, after = (records(days, out, "events") for out in ("daily", "edited"))
    new = {
        (one["device_id"], one["type"], one["fence_id"], one["cause"]) for one in after if one not in before
    }
    assert ("truck", "geofence_enter", "yard", "fence_changed") in new
    assert ("007 🚚", "geofence_exit", "café 🚚", "fence_removed") in new
    assert ("forgotten by the portal", "geofence_enter", "yard", "fence_changed") in new
    assert "judged as a backlog" in days.fourth


def test_a_fence_that_takes_effect_in_the_past_gets_its_past_visits(days):
    listed = subprocess.check_output(
        [STEADFENCE, "visits", "backdated", "--fence=gate"], cwd=days.folder, text=True
    )
    first = next(csv.DictReader(listed.splitlines()))
    assert (first["device_id"], first["arrival"][:19], first["rejudged"]) == (
        "truck",
        "2024-05-06T08:00:01",
        "true",
    )
    assert "added    truck at gate" in days.backdated
