import json
import random
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from job.errors import UserError
from job.kafka.config_log import ConfigLog, checked_payload
from state_schemas.config import LEAD_MS, Roads
from state_schemas.estimate import Seed
from state_schemas.settings import Settings
from state_schemas.times import to_iso
from steadfence.readers.roads import read_roads
from tests.kafka.conftest import cli, kafka  # noqa: F401
from tests.story import HOME, Place, Trip, circle, feature
from udfs.config.messages import decode_config, encode_config, roads_message
from udfs.dropout.tiers import Network, estimate, lines
from udfs.dropout.tiers.lines import line_of, wkb_of
from udfs.geometry.earth import distance_m

SETTINGS = Settings()
BEND = [(-500, 0), (100, 0), (100, 2000)]
STRAIGHT = [(-500, 0), (2000, 0)]
LINE = [[5.0, 52.0], [5.01, 52.0]]


def network(*roads, place=HOME):
    return Network(wkb_of([line_of([place.lonlat(*at) for at in road]) for road in roads]))


def eastbound(y=0, place=HOME):
    lon, lat = place.lonlat(0, y)
    return Seed(lat, lon, 10, 0, 5, 0.3)


def after(age_s, roads, seed=None):
    return estimate(seed or eastbound(), round(1000 * age_s), SETTINGS, roads)


def miss_m(found, x, y, place=HOME):
    lon, lat = place.lonlat(x, y)
    return distance_m(found.lat, found.lon, lat, lon)


def road(coordinates=LINE, kind="LineString"):
    return feature("road", kind, coordinates)


@pytest.mark.parametrize("place", [HOME, Place(-16, 179.9995), Place(-16, -179.9995), Place(80, 0)])
@pytest.mark.parametrize("drawn", [BEND, BEND[::-1]])
def test_a_car_follows_its_road_round_a_bend(place, drawn):
    found = after(20, network(drawn, place=place), eastbound(place=place))
    assert found.tier == "road"
    assert miss_m(found, 100, 100, place) < 1
    assert found.sigma_m < after(20, None).sigma_m


@pytest.mark.parametrize(
    "roads", [[], [[(-500, 80), (500, 80)]], [[(0, -500), (0, 500)]], [[(0, 0), (0, 0)]]]
)
def test_a_road_that_is_far_off_or_across_the_heading_changes_nothing(roads):
    assert after(10, network(*roads)) == after(10, None)


def test_the_road_that_fits_the_heading_beats_a_nearer_one_that_does_not():
    assert miss_m(after(20, network([(0, -500), (0, 500)], STRAIGHT), eastbound(y=8)), 200, 0) < 1


@pytest.mark.parametrize(
    "roads",
    [
        [[(-500, 0), (100, 0), (2000, 0)], [(100, -500), (100, 0), (100, 500)]],
        [STRAIGHT, [(100, 0.5), (100, 500)]],
    ],
    ids=["a shared vertex", "an end that touches"],
)
def test_doubt_grows_only_once_a_fork_is_passed(roads):
    forked, plain = network(*roads), network(STRAIGHT)
    assert after(9, forked).sigma_m == after(9, plain).sigma_m
    assert after(20, forked).sigma_m > after(20, plain).sigma_m + 5
    assert miss_m(after(20, forked), 200, 0) < 1


@pytest.mark.parametrize(
    "roads",
    [
        [STRAIGHT, [(100, -500), (100, 500)]],
        [[(-500, 0), (100, 0), (2000, 0)]] * 2,
        [[(-500, 0), (100, 0)], [(100.4, 0.3), (2000, 0)]],
    ],
    ids=["a bridge", "two routes on one street", "ends that nearly meet"],
)
def test_what_is_no_fork(roads):
    assert after(20, network(*roads)).sigma_m == after(20, network(STRAIGHT)).sigma_m


def test_a_side_street_leads_onto_the_road_that_it_touches():
    found = after(20, network([(-500, 0), (99.7, 0)], [(0, -100), (300, 200)]))
    assert miss_m(found, 171, 71) < 2


def test_where_the_map_ends_the_estimate_goes_on():
    found = after(20, network([(-500, 0), (100, 0)]))
    assert found.tier == "dead_reckoning"
    assert miss_m(found, 200, 0) < 1


def test_on_any_roads_the_path_has_no_leap_and_does_not_depend_on_what_was_asked_before():
    rng = random.Random(1)
    for _ in range(20):
        corners = [(rng.uniform(-200, 200), rng.uniform(-200, 200)) for _ in range(12)]
        roads = [[(-50, 0), (50, 0), corners[0]], *(rng.sample(corners, 3) for _ in range(8))]
        seed, used = eastbound(y=rng.uniform(-15, 15)), network(*roads)
        path = [after(step / 2, used, seed) for step in range(120)]
        assert path[0].tier == "road"
        assert distance_m(seed.lat, seed.lon, path[0].lat, path[0].lon) < 0.01
        assert all(distance_m(a.lat, a.lon, b.lat, b.lon) < 7 for a, b in pairwise(path))
        assert all(a.sigma_m < b.sigma_m for a, b in pairwise(path))
        step = rng.randrange(120)
        assert after(step / 2, used, seed) == after(step / 2, network(*roads), seed) == path[step]


@pytest.mark.parametrize(
    ("document", "skipped"),
    [
        ({"type": "FeatureCollection", "features": [circle(), road(), {"geometry": None}]}, 2),
        (road([[[*at, 12.5] for at in LINE]], "MultiLineString"), 0),
        ({"type": "GeometryCollection", "geometries": [road()["geometry"]]}, 0),
        (road()["geometry"], 0),
    ],
)
def test_each_way_of_saving_a_line_reads_the_same(tmp_path, document, skipped):
    (tmp_path / "r.geojson").write_text(json.dumps(document), encoding="utf-8-sig")
    assert read_roads(tmp_path / "r.geojson") == ([[(5, 52), (5.01, 52)]], skipped)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "Cannot read"),
        ("id,lat", "not JSON"),
        ("[" * 100_000, "not JSON"),
        (json.dumps(circle()), "holds no road"),
        (json.dumps([road(), road([[155_000, 463_000], [155_100, 463_000]])]), "feature 2: .*WGS84"),
        (json.dumps(road([[5, float("nan")], [5, 52]])), "off the globe"),
        (json.dumps(road([[5, 52]])), "fewer than two"),
        (json.dumps(road([5, 52])), "brackets"),
        (json.dumps(road([[5, 52]] * 11)), "more than 10 vertices"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(lines, "MAX_VERTICES", 10)
    if text:
        (tmp_path / "r.geojson").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_roads(tmp_path / "r.geojson")


def test_a_message_gives_the_record_that_a_file_does_and_an_empty_one_takes_it_away():
    drawn = [line_of([HOME.lonlat(*at) for at in BEND])]
    assert decode_config(checked_payload(roads_message(drawn)), 0, "") == [Roads(wkb_of(drawn), LEAD_MS)]
    assert decode_config(checked_payload(roads_message([])), 0, "") == [Roads(b"", LEAD_MS)]


@pytest.mark.parametrize("fields", [{}, {"lines": 3}, {"lines": [[[5, 52]]]}, {"lines": [[[5, 99], [5, 0]]]}])
def test_a_bad_message_is_rejected(fields):
    (rejected,) = decode_config(encode_config({"type": "roads"} | fields), 0, "")
    assert rejected.reason == "bad_config"


@pytest.mark.cluster
def test_roads_are_pushed_once_and_removed(cli, kafka):  # noqa: F811
    push = "roads", "push", "f.geojson"
    assert "Dry run" in cli(*push, "--dry-run", features=[road()])[1]
    assert "In force since" in cli(*push, features=[road()])[1]
    assert "Nothing to write" in cli(*push, features=[road()])[1]
    assert "In force since" in cli("roads", "remove")[1]
    assert [edit.wkb for edit in ConfigLog(kafka).read()] == [wkb_of([line_of(LINE)]), b""]


@pytest.mark.flink
def test_a_run_with_roads_estimates_round_the_bend(tmp_path):
    trip = Trip().fix(-300).drive(0).fix(100, 100, after=20).drive(100, 200)
    rows = [f"van,{to_iso(fix.ts)},{fix.lat},{fix.lon}" for fix in trip.fixes]
    (tmp_path / "fixes.csv").write_text("\n".join(["device_id,ts,lat,lon", *rows]))
    (tmp_path / "fences.geojson").write_text(json.dumps(circle()))
    (tmp_path / "roads.geojson").write_text(json.dumps(road([HOME.lonlat(*at) for at in BEND])))
    words = "run", "fixes.csv", "--fences", "fences.geojson", "--roads", "roads.geojson", "--out", "out"
    subprocess.run(
        [Path(sys.executable).with_name("steadfence"), *words], cwd=tmp_path, check=True, timeout=300
    )
    points = map(json.loads, (tmp_path / "out" / "synthetic.jsonl").read_text().splitlines())
    last = [point for point in points if point["tier"] == "road"][-1]
    assert last["lon"] == pytest.approx(HOME.lonlat(100, 90)[0], abs=1e-5)
