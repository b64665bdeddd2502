"""Fences in CSV, and Traccar's areas."""

import json

import pytest
import shapely

from job.errors import UserError
from steadfence.readers.fences import read_fences
from tests.admission.test_trackers import EXAMPLES

CIRCLES = (EXAMPLES / "circles.csv").read_text()
GERMAN = CIRCLES.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def run(text, name="zones.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return read_fences(tmp_path / name)

    return run


def circles(found):
    return {
        fence.id: (*shapely.from_wkb(fence.parts[0].wkb).coords[0], fence.parts[0].reach_m)
        for fence, _, _ in found.fences
    }


def test_a_row_is_a_circle_with_its_settings_and_metadata(read):
    found = read(CIRCLES)
    assert circles(found) == {"007": (11.5756, 48.1372, 50), "gate": (11.5769, 48.1372, 30)}
    fence = found.fences[0].fence
    assert (fence.overrides, fence.metadata) == ({"dwell_s": 300}, {"customer": "Acme", "id": "007"})


@pytest.mark.parametrize(
    "text",
    [
        GERMAN,
        GERMAN.replace(";50;", ";50,0;"),
        CIRCLES.replace(",", "\t"),
        CIRCLES.replace(",", " , "),
        "\ufeff" + CIRCLES.replace("\n", "\r\n"),
        "Depots, March\n\n" + CIRCLES.replace("\n", "\n,,,,,\n\n"),
        CIRCLES.replace("id,lat,lon,radius_m,dwell_s", "ID,Latitude,LNG,Radius (m),Dwell S"),
        CIRCLES.replace("radius_m", "radius_km").replace(",50,", ",0.05,").replace(",30,", ",0.03,"),
        CIRCLES.replace("30,,", "30"),
        CIRCLES.replace("30,,", "30,N/A,"),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_fences(read, text):
    assert (read(text).fences, read(text).refused) == (read(CIRCLES).fences, [])


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("bad,-122.4,37.8,50", "axes look swapped"),
        ("bad,48°68'N,11.5,50", "not a number"),
        ("bad,48.1,,50", "lon is missing"),
        ("bad,48.1,11.5,", "radius_m"),
        ("bad,48.1,11.5,0", "radius_m cannot be 0"),
        ('bad,48.1,11.5,"1,500"', "thousands or decimals"),
        ("bad,48,1,11,5,50,300,Acme", "8 cells"),
    ],
)
def test_a_row_that_cannot_be_a_fence_is_named_and_the_rest_load(read, row, said):
    found = read(CIRCLES + row)
    [refusal] = found.refused
    assert found.fences == read(CIRCLES).fences
    assert refusal.detail.startswith("line 4 (fence 'bad')") and refusal.origin.endswith("zones.csv:4")
    assert said in refusal.detail


@pytest.mark.parametrize(
    ("text", "name", "said"),
    [
        (CIRCLES.replace("radius_m", "size"), "z.csv", "no column radius_m"),
        (GERMAN.replace(";300;", ";1.500;"), "z.csv", "z.csv:2: dwell_s.*thousands or decimals"),
        ("", "z.csv", "empty"),
        ('name,area\na,"CIRCLE (48 11, 100)"', "z.csv", "put traccar in the file's name"),
        ('name,wkt\na,"CIRCLE (48 11, 100)"', "z.csv", "put traccar in the file's name"),
        ('[{"area":"POLYGON ((48 11, 48 12, 49 12))"}]', "z.json", "put traccar in the file's name"),
        ('name,wkt\na,"POLYGON ((48 11, 48 12, 49 12))"', "traccar.csv", "Rename the column"),
        ("name;wkt\na;POLYGON ((48,1 11,1, 48 12, 49 12))", "z.csv", "not WKT"),
        ("name;wkt\na;CURVEPOLYGON (CIRCULARSTRING (0 0, 1 1, 0 0))", "z.csv", "straight edges"),
        ("name;wkt\na;GEOMETRYCOLLECTION (CIRCULARSTRING (0 0, 1 1, 2 0))", "z.csv", "straight edges"),
        pytest.param("name;wkt\na;" + "MULTISURFACE(" * 100_000, "z.csv", "flat list", id="surfaces"),
        pytest.param("name;wkt\na;" + "GEOMETRYCOLLECTION(" * 100_000, "z.csv", "flat list", id="deep"),
    ],
)
def test_what_is_ambiguous_is_never_guessed(read, text, name, said):
    with pytest.raises(UserError, match=said):
        read(text, name)


def test_an_outline_may_be_a_very_long_cell(read):
    shape = shapely.Point(11, 48).buffer(0.1, quad_segs=2000)
    [parsed] = read(f'name,wkt\ncity,"{shape.wkt}"').fences
    assert parsed.fence.boxes == [pytest.approx(shape.bounds)]


def test_wkt_may_name_its_coordinate_system(read):
    found = read('wkt,radius_m\n"SRID=3857;POINT (1113194.9079 0)",20')
    assert circles(found) == {"zones.csv:4f3633d28106": pytest.approx((10, 0, 20))}


def test_traccars_areas_have_latitude_first(read):
    rows = [
        {"name": "gate", "area": "CIRCLE (48 11, 100)"},
        {"name": "road", "area": "LINESTRING (48 11, 48 12)", "attributes": {}},
        {"name": "lane", "area": "LINESTRING (48 11, 48 12)", "attributes": {"polylineDistance": 10}},
    ]
    table = "".join(f"{r['name']};{r['area']};{json.dumps(r.get('attributes', {}))}\n" for r in rows)
    found = read(json.dumps(rows), "Traccar.json")
    parts = [parsed.fence.parts[0] for parsed in found.fences]
    line = "LINESTRING (11 48, 12 48)"
    assert [(shapely.from_wkb(part.wkb).wkt, part.reach_m) for part in parts] == [
        ("POINT (11 48)", 100),
        (line, 25),
        (line, 10),
    ]
    assert read("name;area;attributes\n" + table, "traccar.csv").fences == found.fences
    assert read("name;traccar_area;attributes\n" + table).fences == found.fences


def test_a_row_of_totals_is_no_fence_but_a_filling_station_is(read):
    table = "name,lat,lon,radius_m\na,10,10,50\nb,11,10,30\n"
    assert list(circles(read(table + "Total,21,20,80"))) == ["a", "b"]
    assert list(circles(read(table + "Total,12,10,40"))) == ["a", "b", "Total"]


def test_a_devices_name_is_read_as_in_a_fix(read):
    feature = {"geometry": {"type": "Point", "coordinates": [1, 1]}, "properties": {"radius_m": 9}}
    feature["properties"]["devices"] = ["bus\xa02\0"]
    assert read(json.dumps(feature), "a.json").fences[0].fence.devices == {"bus 2"}
