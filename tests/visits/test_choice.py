import csv
from io import StringIO

import pyarrow.parquet as pq
import pytest

from steadfence.tables import sorting
from tests.story import Trip, circle
from tests.visits.folders import results, steadfence
from tests.visits.stories import errand


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    trips = [errand(person_id="ann").drive(0).park(0).drive(600), Trip("car", person_id="bob").park(0)]
    fences = [circle(free_s=100), *(circle(name="home", owner=owner) for owner in ("ann", "bob"))]
    return results(tmp_path_factory.mktemp("out"), trips, fences, until=3601).path


def rows(capsys, *arguments):
    code, printed, said = steadfence(capsys, "visits", *arguments)
    assert code == 0, said
    return list(csv.DictReader(StringIO(printed)))


@pytest.mark.parametrize(
    ("options", "count"),
    [
        (["--device=car"], 2),
        (["--device=car", "--device=van"], 6),
        (["--fence=home"], 3),
        (["--fence=home (ann)"], 2),
        (["--fence=home (bob)", "--fence=depot", "--device=van"], 2),
    ],
)
def test_filters(out, capsys, options, count):
    chosen, whole = rows(capsys, out, *options), rows(capsys, out)
    assert len(chosen) == count and chosen == [row for row in whole if row in chosen]


def test_a_name_that_matches_nothing_is_pointed_out(out, capsys):
    assert (
        "No event in the data is of the device 'Van'" in steadfence(capsys, "visits", out, "--device=Van")[2]
    )


def test_totals(out, capsys, tmp_path):
    depot, hers, his = rows(capsys, out, "--total-by=fence")
    assert [(row["owner"], row["visits"], row["open"]) for row in (depot, hers, his)] == [
        ("", "3", "1"),
        ("ann", "2", "0"),
        ("bob", "1", "1"),
    ]
    # The car falls silent at 20 s, and its open visit is doubtful from five minutes later.
    assert (his["length_h"], float(depot["billable_s"])) == ("1.0", pytest.approx(219 + 220, abs=0.1))
    assert float(depot["doubtful_s"]) == 3601 - 320
    rows(capsys, out, "--total-by=device", "--fence=depot", "--out", tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet")["in_hours_s"].to_pylist() == pytest.approx(
        [3600, 360], abs=0.1
    )


def test_an_open_visit_says_when_it_was_last_heard_and_a_first_sighting_is_noted(out, capsys):
    car, van, _ = rows(capsys, out, "--fence=depot")
    assert car["last_heard"] == "2024-05-06T08:00:20.000+00:00" and "first seen inside" in car["note"]
    assert (van["last_heard"], van["note"], list(van)[-6]) == ("", "", "last_heard")


def test_the_rows_do_not_depend_on_the_size_of_a_batch(out, capsys, monkeypatch):
    whole = rows(capsys, out)
    monkeypatch.setattr(sorting, "_BATCH_ROWS", 3)
    assert rows(capsys, out) == whole
