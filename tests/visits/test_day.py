"""`stops`, `trips`, `places`, detention by appointment, and `explain` of a rule's event."""

import csv
import io
import json

import pyarrow.parquet as pq
import pytest
from pytest import approx

from state_schemas.config import Appointment
from state_schemas.settings import Settings
from steadfence.readers.fences import read_fences
from tests.stories.test_dispatch import calls, round_trip, through_the_yard
from tests.stories.test_forecasts import booked, comes
from tests.story import HOME, HOUR, Trip, circle, ms
from tests.visits.folders import results, steadfence


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    trips = [round_trip(device_id=name, seed=seed) for seed, name in enumerate(("=a", "b", "c"))]
    return results(tmp_path_factory.mktemp("day"), trips, [circle()]).path


def listed(capsys, *arguments):
    code, out, err = steadfence(capsys, *arguments)
    assert not code, err
    return list(csv.DictReader(io.StringIO(out)))


def test_stops_have_the_columns_of_the_design_and_an_open_one_grows_doubtful(capsys, day):
    first, second, last = listed(capsys, "stops", day, "--device=b")
    assert list(first)[:8] == [
        "device_id",
        "arrival",
        "departure",
        "length_s",
        "doubtful_s",
        "lat",
        "lon",
        "fence_ids",
    ]
    assert [row["fence_ids"] for row in (first, second, last)] == ["depot", "", "depot"]
    assert (float(second["length_s"]), float(second["lon"])) == (
        approx(1200, abs=15),
        approx(HOME.lonlat(6000, 0)[0], abs=1e-4),
    )
    assert (last["status"], last["departure"], float(last["doubtful_s"])) == (
        "open",
        "",
        4 * HOUR - 3690 - 300,
    )


def test_trips_take_the_filters_periods_totals_and_formats_of_visits(capsys, day, tmp_path):
    assert sorted(row["device_id"] for row in listed(capsys, "trips", day, "--to=2024-05-06T08:30")) == [
        "'=a",
        "b",
        "c",
    ]
    assert len(listed(capsys, "stops", day, "--fence=depot")) == 6
    [cut] = listed(capsys, "trips", day, "--device=b", "--to=2024-05-06T08:15", "--split")
    assert float(cut["length_s"]) == approx(300, abs=15)
    listed(capsys, "trips", day, "--total-by=device", "--out", tmp_path / "t.parquet")
    totals = pq.read_table(tmp_path / "t.parquet")
    assert (totals["trips"].to_pylist(), totals["distance_m"].to_pylist()) == (
        [2] * 3,
        approx([12_000] * 3, rel=0.01),
    )


def test_the_parts_of_a_trip_that_is_cut_add_up_to_its_distance(capsys, day):
    parts = [
        listed(capsys, "trips", day, "--device=b", "--split", f"--{end}=2024-05-06T08:15")[0]
        for end in ("to", "from")
    ]
    assert [int(part["distance_m"]) for part in parts] == approx([3000, 3000], rel=0.05)


def test_places_suggests_the_lay_by_as_a_fence_that_can_be_pushed_as_it_is(capsys, day, tmp_path):
    steadfence(capsys, "places", day, "--out", tmp_path / "places.geojson")
    [place] = json.loads((tmp_path / "places.geojson").read_text())["features"]
    assert place["geometry"]["coordinates"] == approx(HOME.lonlat(6000, 0), abs=1e-4)
    [(fence, _, near_misses)] = read_fences(tmp_path / "places.geojson").fences
    assert near_misses == []
    assert (fence.is_for_everyone, fence.metadata["stop_count"], fence.metadata["device_count"]) == (
        True,
        3,
        3,
    )
    assert json.loads(steadfence(capsys, "places", day, "--min-stops=4")[1])["features"] == []


def test_the_results_of_an_earlier_release_are_refused_with_the_remedy(capsys, tmp_path):
    results(tmp_path, [round_trip()], [circle()])
    (tmp_path / "stops.jsonl").unlink()
    code, _, err = steadfence(capsys, "stops", tmp_path)
    assert code == 1 and "Run its files again" in err


@pytest.mark.parametrize(
    ("opens_h", "due_h", "billed_h", "late_s"),
    [(4, 5, 1, 0), (0.5, 2, 4, 0), (0, 0.5, 4, 1800), (7, 8, 4, None)],
    ids=["early", "within", "late", "gone before it"],
)
def test_free_time_starts_at_the_later_of_the_arrival_and_the_slot(
    capsys, tmp_path, opens_h, due_h, billed_h, late_s
):
    job = Appointment("job", "van", "depot", ms(opens_h * HOUR), ms(due_h * HOUR), metadata={"order": "A7"})
    results(tmp_path, [calls("van", HOUR, 6 * HOUR)], [circle(free_s=HOUR)], 9 * HOUR, config=[job])
    [row] = listed(capsys, "visits", tmp_path)
    assert float(row["billable_s"]) == approx(billed_h * HOUR, abs=30)
    assert (row["appointment_id"], row["appointment.order"]) == (
        ("", "") if late_s is None else ("job", "A7")
    )
    assert row["late_s"] == "" if late_s is None else float(row["late_s"]) == approx(late_s, abs=5)
    assert ("It came early" in steadfence(capsys, "explain", row["visit_id"], tmp_path)[1]) == (opens_h == 4)


def test_only_the_first_visit_is_the_appointments(capsys, tmp_path):
    trip = calls("van", 600, 1200).drive(0, every=5).park(0, seconds=600, every=60).drive(400, every=5)
    results(tmp_path, [trip], [circle()], config=[booked(0, 2 * HOUR)])
    assert [row["appointment_id"] for row in listed(capsys, "visits", tmp_path)] == ["job", ""]


def test_each_rules_event_is_explained(capsys, tmp_path):
    trips = [through_the_yard(20, 45, 45, 20), comes(60_000, speed=27, name="late"), Trip("idle").park(9000)]
    fence = circle(1000, speed_limit_kmh=30, max_inside=1, warn_s=600)
    settings = Settings(max_stop_s=1800, silent_s=HOUR)
    folder = results(tmp_path, trips, [fence], settings=settings, config=[booked(2400, 3000, "late")])
    words = {
        event.type.partition("_")[2]: " ".join(steadfence(capsys, "explain", event.id, tmp_path)[1].split())
        for event in reversed(list(folder.rule_events()))
    }
    expected = {
        "speeding": "over the fence's limit of 30 km/h. It reached 45 km/h.",
        "crowded": "made 2 inside. The fence allows 1.",
        "stopped": "had not been seen to leave 30 min later",
        "silent": "No other had come 1 h later",
        "approaching": "within the fence's warning time",
        "at_risk": "Appointment job was due by 2024-05-06 08:50:00",
        "at_risk_corrected": "It was withdrawn: the device caught up.",
    }
    assert {kind: said for kind, said in expected.items() if said in words[kind]} == expected
