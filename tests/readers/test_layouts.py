"""Other systems' layouts of fixes and of fences, and the formats that are named and refused."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from pyproj import CRS, Transformer
from typer.main import get_command
from typer.testing import CliRunner

from job.errors import UserError
from steadfence.cli import app
from steadfence.readers.fences import read_fences
from tests.admission.test_trackers import EXAMPLES
from udfs.admission.messages import decode_message

AT, TS = "2024-03-21T14:05:00Z", 1711029900000
CORNERS = [(5.1, 52.1), (5.102, 52.1), (5.102, 52.101), (5.1, 52.101)]
OUTLINE = shapely.normalize(shapely.Polygon(CORNERS))
XY = [{"x": lon, "y": lat} for lon, lat in CORNERS]
VERTICES = [{"latitude": lat, "longitude": lon} for lon, lat in CORNERS]
PIN = {"type": "Point", "coordinates": [5.1, 52.1]}


def seen(result):
    return [(device, fix.ts, round(fix.lat, 7), round(fix.lon, 7)) for device, fix in result.fixes]


def sent(**message):
    [result] = decode_message(json.dumps(message).encode(), TS, "topic")
    return result


def geoparquet(shapes, encoding="WKB", crs=None, **columns):
    described = {"encoding": encoding} | ({"crs": CRS(crs).to_json_dict()} if crs else {})
    geo = json.dumps({"version": "1.1.0", "primary_column": "geom", "columns": {"geom": described}})
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns | {"geom": shapes}, metadata={"geo": geo}), sink)
    return sink.getvalue().to_pybytes()


def on_grid(shape):
    to_grid = Transformer.from_crs(4326, 32631, always_xy=True).transform
    return shapely.transform(shape, lambda x, y: to_grid(list(x), list(y)), interleaved=False).wkb


@pytest.fixture
def read(tmp_path):
    """Each fence's outline, or the centre and radius of its circle."""

    def run(name, content, radius_m=None):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        found = {}
        for fence, _, _ in read_fences(tmp_path / name, radius_m=radius_m).fences:
            [part] = fence.parts
            shape = shapely.from_wkb(part.wkb)
            found[fence.id] = (*shape.coords[0], part.reach_m) if part.kind == "circle" else shape
        return found

    return run


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("geotab.csv", f"latitude,longitude,dateTime,device,id\n52.1,5.1,{AT},{{'id': 'b2'}},b9"),
        (
            "geotab.json",
            json.dumps([{"latitude": 52.1, "longitude": 5.1, "dateTime": AT, "device": {"id": "b2"}}]),
        ),
        ("opensky.csv", "time,icao24,lat,lon,lastposupdate\n1711029960,b2,52.1,5.1,1711029900.0"),
        ("ais.csv", "MMSI,Time,Latitude,Longitude\nb2,20240321_140500,52.1,5.1"),
        ("trackintel.csv", f"user_id;tracked_at;latitude;longitude\nb2;{AT};52.1;5.1"),
        ("b2.csv", f"timestamp,latitudeE7,longitudeE7\n{AT},521000000,51000000"),
        ("b2.csv", f"time,lat_e6,lon_e6\n{AT},52100000,5100000"),
        ("webfleet.csv", f"objectno,pos_time,pos_latitude,pos_longitude\nb2,{AT},52100000,5100000"),
        ("b2.json", json.dumps([{"pos_time": AT, "pos_latitude": 52100000, "pos_longitude": 5100000}])),
        ("b2.csv", f"pos_time,pos_latitude,pos_longitude\n{AT},52.1,5.1"),
        ("b2.txt", f"time\tlat\tlon\r\n{AT}\t52,1\t5,1\r\n".encode("utf-16")),
        ("b2.parquet", geoparquet([shapely.Point(5.1, 52.1).wkb], time=[AT])),
        ("b2.parquet", geoparquet([{"x": 5.1, "y": 52.1}], "point", "OGC:CRS84", time=[AT])),
        ("b2.parquet", geoparquet([shapely.Point(5.1, 52.1).wkb], crs=4326, time=[AT])),
        ("b2.geoparquet", geoparquet([on_grid(shapely.Point(5.1, 52.1))], crs=32631, time=[AT])),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_layouts_of_one_fix(stage, name, content):
    assert seen(stage(content, name)) == [("b2", TS, 52.1, 5.1)]


def test_a_row_of_geoparquet_with_no_point_is_rejected_alone(stage):
    shapes = [None, shapely.Point().wkb, shapely.Point(5.1, 52.1).wkb]
    result = stage(geoparquet(shapes, time=[AT] * 3), "b2.parquet")
    assert (len(result.fixes), [one.reason for one in result.rejected]) == (1, ["no_position"] * 2)


@pytest.mark.parametrize(
    ("lat", "lon", "reason"),
    [
        (1, 1, "null_island"),
        (91, 181, "no_position"),
        (91, 5, "no_position"),
        (1, 0, None),
        (1, 1.00001, None),
    ],
)
def test_marks_for_no_position_in_files_and_in_messages(stage, lat, lon, reason):
    assert [one.reason for one in stage(f"time,lat,lon\n{AT},{lat},{lon}").rejected] == [reason] * bool(
        reason
    )
    assert getattr(sent(device_id="a", ts=TS, lat=lat, lon=lon), "reason", None) == reason


@pytest.mark.parametrize(
    ("device", "name", "value", "accuracy_m"),
    [
        ("MMSI", "Accuracy", 1, None),
        ("MMSI", "PositionAccuracy", 1, None),
        ("MMSI", "Accuracy", 12, 12),
        ("MMSI", "accuracy_m", 1, 1),
        ("device", "Accuracy", 1, 1),
        ("individual-local-identifier", "eobs:horizontal-accuracy-estimate", 40.5, 40.5),
    ],
)
def test_an_accuracy_is_metres_unless_it_is_the_flag_of_ais(stage, device, name, value, accuracy_m):
    [(_, fix)] = stage(f"{device},time,lat,lon,{name}\n7,{AT},52.1,5.1,{value}").fixes
    [live] = sent(**{device: 7, "time": AT, "lat": 52.1, "lon": 5.1, name: value}).fixes
    assert fix.accuracy_m == live.accuracy_m == accuracy_m


def test_a_row_of_units_does_not_make_the_flag_metres(stage):
    result = stage("MMSI,time,lat,lon,Accuracy\n,UTC,deg,deg,flag\n" + f"7,{AT},52.1,5.1,1\n" * 2)
    assert {fix.accuracy_m for _, fix in result.fixes} == {None}


def test_geotabs_device_is_one_however_its_cell_is_padded(stage):
    cells = ["b2", " {'id': 'b2'} ", "{'id':\xa0'b2'}\0", '"{""id"":""b2""}"']
    result = stage("device,time,lat,lon\n" + "".join(f"{cell},{AT},52.1,5.1\n" for cell in cells))
    assert [device for device, _ in result.fixes] == ["b2"] * 4


def test_a_message_may_scale_its_degrees_too():
    [fix] = sent(device_id="a", ts=TS, latitudeE7=521000000, longitudeE7=-51000000).fixes
    assert (fix.lat, fix.lon) == pytest.approx((52.1, -5.1))


def test_movebanks_outliers_are_rejected(stage):
    result = stage(f"timestamp,location-long,location-lat,visible\n{AT},5.1,52.1,true\n{AT},9,9,false")
    assert (len(result.fixes), [one.reason for one in result.rejected]) == (1, ["flagged_invalid"])


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("day.plt", "Geolife trajectory\nWGS 84\n", "GeoLife.*Convert it to GPX"),
        ("feed.pb", b"\n\r\n\x032.0\x00", "GTFS Realtime.*Decode it"),
        ("feed.dat", b"\n\r\n\x032.0\n\x00", "is not text"),
        ("ships.nm4", "\\s:9,c:1711029900*00\\!AIVDM,1,1,,B,100000000,0*00\n", "raw AIS.*Decode"),
        ("ships.nmea", "!BSVDM,1,1,,B,100000000,0*00\n", "raw AIS"),
        ("sites.parquet", geoparquet([OUTLINE.wkb], time=[AT]), "shapes, not points"),
    ],
    ids=lambda value: value if len(value) < 15 else "",
)
def test_a_format_of_fixes_that_is_not_read_is_named(stage, name, content, said):
    with pytest.raises(UserError, match=said):
        stage(content, name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "samsara.json",
            {"data": [{"id": "a", **VERTICES[0], "geofence": {"polygon": {"vertices": VERTICES}}}]},
        ),
        ("samsara.csv", f'id,latitude,longitude,geofence.polygon.vertices\na,52.1,5.1,"{VERTICES}"'),
        ("geotab.json", {"result": [{"id": "a", "points": XY, "groups": [{"id": "GroupCompanyId"}]}]}),
        ("geotab.csv", f'id,points,groups\na,"{[*XY, XY[0]]}","{[{"id": "GroupCompanyId"}]}"'),
        ("sites.parquet", geoparquet([OUTLINE.wkb], name=["a"])),
        ("sites.parquet", geoparquet([[[*XY, XY[0]]]], "polygon", name=["a"])),
        ("sites.parquet", geoparquet([on_grid(OUTLINE)], crs=32631, name=["a"])),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_layouts_of_one_outline_which_a_radius_does_not_replace(read, name, content):
    assert read(name, content, radius_m=50)["a"].equals_exact(OUTLINE, 1e-7)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "samsara.json",
            [{"id": "007", **VERTICES[2], "geofence": {"circle": {**VERTICES[0], "radiusMeters": 80}}}],
        ),
        ("samsara.json", [{"id": "007", **VERTICES[0], "geofence": {"circle": {"radiusMeters": 80}}}]),
        ("sites.json", [{"id": "007", **VERTICES[0], "radius": 80}]),
        ("sites.json", [{"id": "007", **VERTICES[0], "radius_m": 80, "radius": 3, "points": 12}]),
        ("sites.geojson", {"type": "Feature", "id": "007", "geometry": PIN, "properties": {"radius": 80}}),
        ("sites.csv", "id;lat;lon;Radius;points\n007;52,1;5,1;80,0;12"),
        ("sites.txt", "id\tlat\tlon\tradius_m\r\n007\t52.1\t5.1\t80\r\n".encode("utf-16")),
        ("zones.yaml", "- name: 007\n  latitude: 52.1\n  longitude: 5.1\n  radius: 80"),
        ("configuration.yml", "zone:\n  name: 007\n  latitude: 52.1\n  longitude: 5.1\n  radius: 80"),
        ("sites.parquet", geoparquet([shapely.Point(5.1, 52.1).wkb], id=["007"], radius_m=[80])),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
@pytest.mark.parametrize("radius_m", [None, 50])
def test_layouts_of_one_circle_with_a_radius_of_its_own(read, name, content, radius_m):
    assert read(name, content, radius_m) == {"007": (5.1, 52.1, 80)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("stops.txt", "stop_id,stop_name,stop_lat,stop_lon\n007,Yard,52.1,5.1"),
        ("sites.csv", "name,lat,lon,stop_id\n007,52.1,5.1,9"),
        ("sites.csv", "name,lat,lon,radius_m\n007,52.1,5.1,"),
        ("sites.json", [{"name": "007", "lat": 52.1, "lon": 5.1}]),
        ("sites.geojson", {"type": "Feature", "id": "007", "geometry": PIN, "properties": None}),
        ("sites.gpx", '<gpx><wpt lat="52.1" lon="5.1"><name>007</name></wpt></gpx>'),
        (
            "sites.kml",
            "<Placemark><name>007</name><Point><coordinates>5.1,52.1</coordinates></Point></Placemark>",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_list_of_points_needs_a_radius_and_is_then_circles(read, name, content):
    with pytest.raises(UserError, match="add --radius"):
        read(name, content)
    assert read(name, content, radius_m=50) == {"007": (5.1, 52.1, 50)}


def test_a_radius_does_not_add_a_circle_to_the_shape_that_a_pin_labels(read):
    shapes = [PIN, shapely.geometry.mapping(OUTLINE)]
    features = [{"type": "Feature", "id": "a", "geometry": shape} for shape in shapes]
    assert read("sites.geojson", features, radius_m=500) == {"a": OUTLINE}


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("sites.csv", "Yard,52.1,5.1,100", "has no header.*name,lat,lon,radius_m"),
        ("sites.json", [{"id": "a", "latlngs": CORNERS}], "'latlngs' is a list of bare pairs"),
        ("sites.json", [{"id": "a", **VERTICES[0], "points": CORNERS}], "'points' is a list of bare pairs"),
        ("sites.csv", f'id,points\na,"{str(XY)[:-9]}"', "not a whole list"),
        ("sites.csv", "id,lat,lon,radius\na,52.1,5.1,0.5", "may not be metres"),
        ("sites.csv", "id,lat,lon,radius\na,52.1,5.1,1.500", "may be thousands"),
        ("sites.csv", "id,lat,lon,radius_yd\na,52.1,5.1,90", "'radius_yd', which --radius would overrule"),
        ("zones.yaml", "- &a {name: a}\n- *a", "has an alias"),
        ("zones.yaml", "- name: [", "is not valid YAML"),
        (
            "zones.yaml",
            "- {name: a, latitude: !secret lat, longitude: 5}",
            "lat is 'lat', which is not a number",
        ),
        ("day.gpx", "<gpx><trk/></gpx>", "has no waypoints"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_fences_that_are_not_read_get_the_true_cause(read, name, content, said):
    with pytest.raises(UserError, match=said):
        read(name, content, radius_m=50)


def test_the_examples_are_checked_with_a_radius():
    files = [str(EXAMPLES / name) for name in ("stops.txt", "zones.yaml")]
    said = CliRunner().invoke(app, ["fences", "check", *files, "--radius", "30"]).output
    assert (said.count("inradius 30.0 m"), said.count("inradius 50.0 m")) == (2, 1)


def test_every_command_that_reads_fences_from_files_takes_a_radius():
    commands = get_command(app).commands
    reading = [one for one in commands.values() if any(p.name == "fences" and p.multiple for p in one.params)]
    reading += [commands["fences"].commands[name] for name in ("check", "push")]
    assert len(reading) >= 5
    assert all(any("--radius" in param.opts for param in one.params) for one in reading)
