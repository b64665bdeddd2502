"""`steadfence run` on real embedded Flink with RocksDB.."""

import csv
import ipaddress
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import pandas
import pytest

import steadfence
from state_schemas.config import Link, Listing
from state_schemas.outputs import STREAMS
from state_schemas.settings import Settings
from state_schemas.times import NEVER, to_iso
from steadfence.engine.judging import judge
from steadfence.inputs import Inputs
from steadfence.readers.staging import stage_fixes
from tests.device import wander
from tests.people.stages import People
from tests.story import START, Replay, Trip, circle
from udfs.config.messages import listing_message

pytestmark = pytest.mark.flink

STEADFENCE = Path(sys.executable).with_name("steadfence")
FENCES = [*wander.fences(random.Random(1)), circle(x=5000, name="café 🚚", dwell_s=600)]
LINKS = [Link(f"van-{n}", f"van-{n + 1}", 300, 400) for n in range(8)]


def fleet():
    trips = [Trip("007 🚚").park(5300).drive(5000), Trip("clock").wait(7200).fix(9000)]
    for n in range(12):
        trips.append(wander.trip(random.Random(n)))
        trips[-1].device_id = f"van-{n}"
    for n in (1, 2):
        # Its backlog reaches into closed chapters, which are in pages that only it may see.
        late = (
            Trip(f"late-{n}")
            .park(900, seconds=200)
            .drive(50 * n, late=900)
            .park(50 * n, seconds=100, late=900)
        )
        trips.append(late.drive(900, late=900).park(900, seconds=1000))
    # Enough rows for several windows, so that watermarks and timers are at work.
    return trips + [Trip(f"parked-{n}").wait(n).park(n * 9, seconds=1200) for n in range(20)]


def write_inputs(folder, trips, fences):
    rows = [
        [trip.device_id, to_iso(f.ts), f.lat, f.lon, f.accuracy_m, to_iso(f.received_at)]
        for trip in trips
        for f in trip.fixes
    ]
    random.Random(0).shuffle(rows)
    with (folder / "fixes.csv").open("w", newline="", encoding="utf-8") as file:
        header = ["device_id", "ts", "lat", "lon", "accuracy_m", "received_at"]
        csv.writer(file).writerows([header, ["van-0", "noon", 52, 5, 8, ""], *rows])
    (folder / "fences.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": fences}))


def listening(session):
    """The addresses, with their ports, on which the processes of a session listen."""
    found = set()
    for line in subprocess.check_output(["ss", "-Hlntup"], text=True).splitlines():
        for pid in (int(part.split(",")[0]) for part in line.split("pid=")[1:]):
            if Path(f"/proc/{pid}").exists() and os.getsid(pid) == session:
                found.add(line.split()[4])
    return found


def run(folder, out, *options, fixes="fixes.csv"):
    command = [STEADFENCE, "run", fixes, "--fences", "fences.geojson", "--out", out, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    addresses, before = set(), set()
    with subprocess.Popen(command, cwd=folder, start_new_session=True, **pipes) as process:
        while process.poll() is None:
            if sys.platform == "linux":
                # Flink's NetUtils.getAvailablePort binds every interface for a moment, and accepts nothing.
                now = listening(process.pid)
                addresses |= {place.rpartition(":")[0].strip("[]") for place in now & before}
                before = now
            time.sleep(0.3)
        return process.returncode, process.stdout.read(), addresses


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    write_inputs(folder, fleet(), FENCES)
    rows = "".join(f"{link.b},{link.a},{link.near_m},{link.far_m}\n" for link in LINKS)
    (folder / "links.csv").write_text(f"a,b,near_m,far_m\n{rows}")
    job = f"job,parked-19,café 🚚,{to_iso(START)},{to_iso(START + 36_000_000)}"
    (folder / "jobs.csv").write_text(f"id,device_id,fence_id,from,by\n{job}\n", encoding="utf-8")
    options = "--raw", "--links", "links.csv", "--appointments", "jobs.csv", "--parallelism"
    return folder, {n: run(folder, f"out-{n}", *options, str(n)) for n in (1, 3)}


@pytest.mark.parametrize("stream", STREAMS)
def test_each_stream_has_the_same_bytes_at_parallelism_1_and_3(runs, stream):
    one, three = ((runs[0] / f"out-{n}" / f"{stream}.jsonl").read_bytes() for n in (1, 3))
    assert one or stream == "dead_letter"
    assert one == three


def test_flink_gives_the_events_that_the_logic_gives_alone(runs):
    trips = fleet()
    until = max(fix.received_at - START for trip in trips for fix in trip.fixes) / 1000
    lines = (runs[0] / "out-3/events.jsonl").read_bytes().splitlines()
    for trip in trips:
        expected = Replay(trip, FENCES, until, Settings(raw=True)).events
        found = [line for line in lines if json.loads(line)["device_id"] == trip.device_id]
        assert found == list(map(msgspec.json.encode, expected))


@pytest.mark.parametrize("stream", ["proximity", "alerts"])
def test_the_later_stages_give_what_their_logic_gives_alone(runs, stream):
    until = max(fix.received_at - START for trip in fleet() for fix in trip.fixes) / 1000
    rows = [Listing(f"van-{n}", stands_in=True) for n in range(9)]  # as `run` makes for linked devices
    expected = map(msgspec.json.encode, People(fleet(), FENCES, [*rows, *LINKS], until).stream(stream))
    assert sorted((runs[0] / f"out-3/{stream}.jsonl").read_bytes().splitlines()) == sorted(expected)


def test_a_timer_gives_a_silent_device_its_dwell(runs):
    events = map(json.loads, (runs[0] / "out-1/events.jsonl").read_text().splitlines())
    mine = [(e["type"], e["fence_id"]) for e in events if e["device_id"] == "007 🚚"]
    assert mine == [("geofence_enter", "café 🚚"), ("geofence_dwell", "café 🚚")]


def test_the_summary_adds_up_and_flink_keeps_out_of_the_terminal(runs):
    status, printed, _ = runs[1][1]
    [line] = [line for line in printed.splitlines() if line.startswith("Rows:")]
    read, used, repeated, rejected = [
        int(w.replace(",", "")) for w in line.split("(")[0].split() if w[0].isdigit()
    ]
    assert status == 0
    assert read == used + repeated + rejected == 1 + sum(len(trip.fixes) for trip in fleet())
    assert repeated and rejected
    assert "org.apache" not in printed and len(printed.splitlines()) < 14


def test_a_bad_row_is_rejected_whole_with_its_line(runs):
    first = json.loads((runs[0] / "out-1/rejected.jsonl").read_text().splitlines()[0])
    assert (first["origin"], first["record"]) == ("fixes.csv:2", "van-0,noon,52,5,8,")


@pytest.mark.skipif(sys.platform != "linux", reason="needs ss")
def test_nothing_listens_beyond_loopback(runs):
    addresses = runs[1][3][2]
    assert addresses and "*" not in addresses
    assert all(ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback for address in addresses)


def test_earlier_results_are_not_overwritten_unasked(runs):
    status, printed, _ = run(runs[0], "out-1")
    assert (status, "--overwrite" in printed, "Traceback" in printed) == (1, True, False)


def test_a_file_with_nothing_usable_is_a_failure(tmp_path):
    write_inputs(tmp_path, [], [circle()])
    status, printed, _ = run(tmp_path, "out")
    assert (status, "No fix was usable" in printed) == (1, True)
    assert len((tmp_path / "out/rejected.jsonl").read_text().splitlines()) == 1


def test_it_says_when_no_fix_comes_near_a_fence(tmp_path):
    write_inputs(tmp_path, [Trip().park(50_000)], [circle()])
    status, printed, _ = run(tmp_path, "out")
    assert (status, "No fix came near any fence" in printed) == (0, True)


def test_a_log_with_a_persons_forget_and_no_links_runs(tmp_path):
    write_inputs(tmp_path, [Trip("ivy").park(0, seconds=120)], [])
    cold = circle(name="cold store", groups="cold")
    hers = listing_message(Listing("ivy", person_id="ivy"))
    messages = [(-60, circle()), (-60, cold), (-60, hers), (60, {"type": "forget", "person_id": "ivy"})]
    lines = [
        json.dumps({"offset": n, "logged_at": to_iso(START + second * 1000), "message": json.dumps(message)})
        for n, (second, message) in enumerate(messages)
    ]
    (tmp_path / "config.jsonl").write_text("\n".join(lines))
    command = [STEADFENCE, "run", "fixes.csv", "--config", "config.jsonl", "--out", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    events = map(json.loads, (tmp_path / "out/events.jsonl").read_text().splitlines())
    assert [event["cause"] for event in events if event["type"] == "geofence_exit"] == ["forgotten"]
    assert "applies to no device: no fix or roster row has a group" in done.stdout


@pytest.mark.parametrize("stream", ["events", "stops", "forecasts", "signal"])
def test_the_engine_that_needs_no_flink_gives_the_same_records(runs, tmp_path, stream):
    out = runs[0] / "out-1"
    staged = stage_fixes([runs[0] / "fixes.csv"], tmp_path, NEVER // 2)
    outputs = judge(staged, Inputs(out).config, staged.last_received_at)
    lines = [msgspec.json.encode(one) for one in outputs if getattr(one, "stream", None) == stream]
    assert sorted(lines) == sorted((out / f"{stream}.jsonl").read_bytes().splitlines())


def test_the_library_gives_the_frames_that_the_commands_give(runs, tmp_path):
    results = steadfence.judge(
        runs[0] / "fixes.csv", runs[0] / "fences.geojson", appointments=runs[0] / "jobs.csv"
    )
    for name in ("visits", "stops", "trips"):
        subprocess.run(
            [STEADFENCE, name, runs[0] / "out-1", "--out", tmp_path / f"{name}.parquet"], check=True
        )
        pandas.testing.assert_frame_equal(
            getattr(results, name)(), pandas.read_parquet(tmp_path / f"{name}.parquet")
        )
    lines = (runs[0] / "out-1/events.jsonl").read_bytes().splitlines()
    assert results.events()["id"].tolist() == [json.loads(line)["id"] for line in lines]
