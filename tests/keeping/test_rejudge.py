"""`rejudge` of a folder of results, which needs no Flink."""

import csv
import io
import json

import duckdb
import pytest

from state_schemas.config import Listing
from state_schemas.outputs import STREAMS
from state_schemas.times import to_iso
from steadfence.explain.check import SAME
from steadfence.report.run import Run
from tests.story import DAY, HOUR, Trip, circle, ms, removal
from tests.visits.folders import results, steadfence
from tests.visits.stories import delayed, errand, hostile

SINCE = "--since=2024-05-06"


def round_of(device_id="van", **usual):
    """Five minutes at the depot, and then five at a bakery that lies 3 km east of it."""
    return (
        errand(device_id=device_id, **usual)
        .drive(3000)
        .park(3000, seconds=300)
        .drive(4000)
        .park(4000, seconds=300)
    )


@pytest.fixture
def run(tmp_path, capsys):
    def run(command, *arguments, fences=None):
        if fences:
            (tmp_path / "new.geojson").write_text(
                json.dumps({"type": "FeatureCollection", "features": fences})
            )
        folder = [] if command == "explain" else [tmp_path / "out"]
        code, out, err = steadfence(
            capsys, command, *folder, *arguments, *["--fences", tmp_path / "new.geojson"] * bool(fences)
        )
        assert not code, err
        return json.loads(out) if "--json" in arguments else out

    return run


def rows(run, command="visits"):
    return list(csv.DictReader(io.StringIO(run(command))))


def times(listed, *names):
    return [tuple(row[name] for name in names or ("fence_id", "arrival", "departure")) for row in listed]


def rows_if_it_had_been_so(tmp_path, capsys, trips, fences, command="visits", **options):
    results(tmp_path / "right", trips, fences, **options)
    return list(csv.DictReader(io.StringIO(steadfence(capsys, command, tmp_path / "right")[1])))


@pytest.mark.parametrize("seed", range(8))
def test_with_the_same_fences_and_fixes_nothing_would_change(tmp_path, run, seed):
    trip, fences, _ = hostile(seed)
    lasting = {one["id"]: one for one in fences if "effective_at" not in one["properties"]}
    folder = results(tmp_path / "out", [trip], [*lasting.values()])
    answer = run("rejudge", SINCE, "--json")
    assert answer["fixes"] and (folder.late or (answer["changes"], answer["stops_changed"]) == ([], 0))


def test_a_site_that_was_drawn_wrong_and_one_that_was_added_late_are_put_right(tmp_path, run, capsys):
    right = [circle(300, free_s=60), circle(x=3000, name="bakery")]
    out = results(tmp_path / "out", [round_of()], [circle(free_s=60)]).path
    before, log = rows(run), (out / "events.jsonl").read_bytes()
    preview = run("rejudge", SINCE, fences=right)
    assert "added    van at bakery: 2024-05-06 08:1" in preview and "Add --apply" in preview
    assert rows(run) == before
    run("rejudge", SINCE, "--apply", fences=right)
    after, names = (
        rows(run),
        ("fence_id", "arrival", "departure", "billable_s", "distance_m", "fence_version"),
    )
    assert times(after, *names) == times(
        rows_if_it_had_been_so(tmp_path, capsys, [round_of()], right), *names
    )
    assert [row["rejudged"] for row in before + after] == ["false", "true", "true"]
    assert [row["fence_ids"] for row in rows(run, "stops")][:2] == ["depot", "bakery"]
    assert (out / "events.jsonl").read_bytes() == log
    new, old = (" ".join(run("explain", row["visit_id"], out).split()) for row in (after[0], before[0]))
    assert new.count(SAME) == 2 and "judging the fixes again afterwards" in new
    assert f"Visit {after[0]['visit_id']}" in old and "stands in its place" in old
    assert run("rejudge", SINCE, "--json")["changes"] == []
    for stream in STREAMS:
        (out / f"{stream}.jsonl").touch()
    assert after[1]["visit_id"] in [visit.visit_id for visit in Run(out, duckdb.connect()).visits]


def test_a_backlog_that_came_two_days_late_gives_its_visits_stops_and_trips(tmp_path, run, capsys):
    def trip():
        return (
            Trip()
            .park(-2000, seconds=300)
            .drive(0)
            .park(0, seconds=300)
            .drive(0, 3000)
            .park(0, 3000, seconds=300)
            .drive(0, 3500)
        )

    late = delayed(trip().wait(2 * DAY).park(0, 3500), 320, 1080, at=2 * DAY + HOUR)
    assert results(tmp_path / "out", [late], [circle()], until=3 * DAY).refused
    assert rows(run) == []
    assert run("rejudge", SINCE, "--apply", "--json")["late_fixes"] == 760
    on_time = [trip().wait(2 * DAY).park(0, 3500)]
    for command, *names in (
        ("visits", "length_s", "unobserved_s"),
        ("stops", "length_s"),
        ("trips", "distance_m"),
    ):
        right = rows_if_it_had_been_so(tmp_path, capsys, on_time, [circle()], command, until=3 * DAY)
        assert times(rows(run, command), "arrival", *names) == times(right, "arrival", *names) != []


def test_a_visit_that_goes_on_keeps_its_id_and_one_that_only_now_would_is_left(tmp_path, run):
    results(tmp_path / "out", [Trip().park(900).drive(0).park(0, seconds=300)], [circle()])
    [before] = rows(run)
    answer = run("rejudge", SINCE, "--apply", "--json", fences=[circle(300), circle(500, name="estate")])
    [after] = rows(run)
    assert (after["visit_id"], after["status"], after["rejudged"]) == (before["visit_id"], "open", "true")
    assert float(after["length_s"]) - float(before["length_s"]) == pytest.approx(20, abs=1)
    assert "Ask again once the device has left: 1" in answer["notes"][0]


def test_one_site_takes_only_the_devices_that_came_near_it_or_had_a_visit_there(tmp_path, run):
    away = [Trip(f"away-{n}").park(0, 20_000 + n, seconds=100) for n in range(5)]
    trips = [Trip("gone").park(-9600).drive(-9000).park(-9000).drive(-9600).park(-9600), round_of(), *away]
    results(tmp_path / "out", trips, [circle(), circle(x=-9000, name="bakery")])
    answer = run(
        "rejudge", SINCE, "--fence=bakery", "--json", fences=[circle(x=3000, name="bakery"), circle(300)]
    )
    assert answer["devices"] == 2
    assert [(one["change"], one["device_id"], one["fence_id"]) for one in answer["changes"]] == [
        ("removed", "gone", "bakery"),
        ("added", "van", "bakery"),
    ]


def test_what_ended_before_since_is_of_a_removed_fence_or_has_lost_its_fixes_stays(tmp_path, run):
    fences = [circle(), circle(x=3000, name="bakery"), removal(2 * HOUR, "bakery")]
    folder = results(tmp_path / "out", [round_of()], fences)
    assert run("rejudge", f"--since={to_iso(ms(500))}", "--json", fences=[circle(300)])["changes"] == []
    events = (folder.path / "events.jsonl").read_bytes()
    results(tmp_path / "out", [round_of()], fences, since=ms(200))
    (folder.path / "events.jsonl").write_bytes(events)
    answer = run("rejudge", SINCE, "--json", fences=[circle(300)])
    assert answer["changes"] == [] and "no longer kept: 1" in answer["notes"][0]


@pytest.mark.parametrize(
    ("roster", "whose"), [([], "ann"), ([Listing("van", person_id="bob", starts_at=ms(DAY))], "bob")]
)
def test_a_person_and_a_group_that_were_named_only_days_before_still_hold(tmp_path, run, roster, whose):
    trip = (
        Trip()
        .fix(600, person_id="ann", group="vans")
        .wait(5 * DAY)
        .park(600)
        .drive(0)
        .park(0)
        .drive(600)
        .park(600)
    )
    results(tmp_path / "out", [trip], [circle(x=9000)], until=6 * DAY, config=roster)
    run("rejudge", "--since=2024-05-11", "--apply", fences=[circle(groups=["vans"])])
    assert times(rows(run), "person_id") == [(whose,)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([SINCE, "--fence=deopt"], "no fence 'deopt'"),
        (["--since=last week"], "--since 'last week' is not a date"),
    ],
)
def test_a_mistake_is_named(tmp_path, capsys, arguments, words):
    code, _, err = steadfence(capsys, "rejudge", results(tmp_path, [errand()], [circle()]).path, *arguments)
    assert (code, words in err) == (1, True)
