"""`import steadfence`. tests/flink/test_run.py holds it against `run`."""

import json
import subprocess
import sys

import geopandas
import pandas
import polars
import pytest
import shapely

import steadfence
from state_schemas.times import to_iso
from tests.keeping.test_rejudge import round_of
from tests.story import box, circle, ms, polygon

FENCES = [polygon(box(-100, -100, 100, 100), customer="Acme")]


def frame():
    rows = [(fix.ts, fix.lat, fix.lon, fix.accuracy_m) for fix in round_of().fixes]
    fixes = pandas.DataFrame(rows, columns=["ts", "lat", "lon", "accuracy_m"]).assign(device_id="van")
    return fixes.assign(ts=pandas.to_datetime(fixes["ts"], unit="ms", utc=True))


def as_points(fixes):
    points = geopandas.points_from_xy(fixes["lon"], fixes["lat"], crs=4326)
    return geopandas.GeoDataFrame(fixes.drop(columns=["lat", "lon"]), geometry=points).to_crs(3857)


@pytest.fixture(scope="module")
def visits():
    return steadfence.visits(frame(), FENCES)


def test_a_visit_has_typed_columns(visits):
    [visit] = visits.to_dict("records")
    assert (visit["fence_id"], visit["metadata.customer"], visit["length_s"]) == (
        "depot",
        "Acme",
        pytest.approx(320, abs=1),
    )
    assert visit["arrival"].round("s") == pandas.Timestamp(to_iso(ms(70)))


FIXES = {
    "polars": lambda fixes, _: polars.from_pandas(fixes),
    "geopandas, projected": lambda fixes, _: as_points(fixes),
    "times as the index, shuffled": lambda fixes, _: fixes.set_index("ts").sample(frac=1, random_state=0),
    "categories, and a column of anything": lambda fixes, _: fixes.astype({"device_id": "category"}).assign(
        x=object()
    ),
    "a path": lambda fixes, folder: fixes.to_csv(folder / "f.csv", index=False) or str(folder / "f.csv"),
}


@pytest.mark.parametrize("kind", FIXES)
def test_each_kind_of_fixes_gives_the_same(visits, kind, tmp_path):
    pandas.testing.assert_frame_equal(steadfence.visits(FIXES[kind](frame(), tmp_path), FENCES), visits)


@pytest.mark.parametrize(
    "fences",
    [
        json.dumps(FENCES[0]),
        {"type": "FeatureCollection", "features": FENCES},
        FENCES[0] | {"geometry": shapely.geometry.shape(FENCES[0]["geometry"])},
        geopandas.GeoDataFrame.from_features(FENCES, crs=4326)
        .assign(id="depot")
        .set_index("id")
        .to_crs(3857),
    ],
)
def test_each_kind_of_fences_gives_the_same(visits, fences):
    names = ["fence_id", "arrival", "departure", "metadata.customer"]
    pandas.testing.assert_frame_equal(steadfence.visits(frame(), fences)[names], visits[names])


def test_the_options_and_the_other_tables():
    local = frame().rename(columns={"lat": "wo"})
    local["ts"] = local["ts"].dt.tz_convert("Asia/Tokyo").dt.tz_localize(None)
    due = {
        "id": ["job"],
        "device_id": "van",
        "fence_id": "depot",
        "from": "2024-05-06 17:00",
        "by": "2024-05-06 17:01",
    }
    results = steadfence.judge(
        local,
        [circle()],
        tz="Asia/Tokyo",
        columns={"lat": "wo"},
        devices=pandas.DataFrame({"device_id": ["van"], "name": "Blue van"}),
        appointments=polars.from_pandas(pandas.DataFrame(due)),
        settings={"defaults": {"dwell_s": 60}},
    )
    [visit] = results.visits().to_dict("records")
    assert (visit["device_name"], visit["arrival"].hour, visit["late_s"]) == (
        "Blue van",
        17,
        pytest.approx(10, abs=1),
    )
    assert {"geofence_dwell", "geofence_overdue"} < set(results.events()["type"])
    assert results.events()["ts"].dt.hour.unique().tolist() == [17]
    assert (len(results.stops()), len(results.trips()), len(steadfence.stops(frame()))) == (3, 2, 3)


def test_no_rows_give_the_columns_all_the_same(visits):
    results = steadfence.judge(frame().head(5), [circle(x=9000)])
    assert set(results.visits()) < set(visits) and "type" in results.events() and results.rejected().empty


def test_a_bad_row_is_named_in_a_warning_and_can_be_looked_at():
    fixes = frame().astype({"lat": object})
    fixes.loc[7, "lat"], fixes.loc[9, "lon"] = "north", 500
    with pytest.warns(
        steadfence.RejectedRowsWarning, match=r"Rows rejected: 2\. The first is row 7 of fixes: .*north"
    ):
        assert len(steadfence.visits(fixes, FENCES)) == 1
    assert steadfence.judge(fixes, FENCES).rejected()["row"].tolist() == [7, 9]


@pytest.mark.parametrize(
    ("fixes", "fences", "words"),
    [
        (frame().rename(columns={"ts": "zzz"}), FENCES, r"^fixes .*columns="),
        (frame().assign(lat=95), FENCES, "No fix was usable.*row 0 of fixes"),
        (frame(), pandas.DataFrame({"name": ["a"], "lat": 52, "lon": 5}), "radius_m="),
        (frame(), "nowhere.geojson", "nowhere.geojson"),
        ({"lat": 1}, FENCES, "fixes is a dict"),
    ],
)
def test_an_error_names_the_argument_and_the_remedy(fixes, fences, words):
    with pytest.raises(steadfence.UserError, match=f"(?s){words}") as raised:
        steadfence.visits(fixes, fences)
    assert "--" not in str(raised.value) and "steadfence-" not in str(raised.value)


def test_importing_it_loads_nothing_heavy():
    code = "import sys, steadfence; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "pandas", "pyarrow", "duckdb", "pyflink", "msgspec", "typer"}.isdisjoint(loaded)
