"""Files as loggers, phones and portals write them."""

import json
from datetime import date, datetime, time
from io import BytesIO

import numpy as np
import openpyxl
import pyogrio
import pytest
import shapely

from job.errors import UserError
from steadfence.readers import documents, workbook
from steadfence.readers.fences import read_fences
from steadfence.readers.links import read_links
from steadfence.readers.roster import read_roster

AT, TS = "2024-03-21T14:05:00Z", 1711029900000
FIX = {"time": AT, "lat": 48.5, "lon": 11.25}
SQUARE = [[11, 48], [11, 48.01], [11.01, 48.01], [11.01, 48], [11, 48]]


def seen(result):
    return [(device, fix.ts, round(fix.lat, 6), round(fix.lon, 6)) for device, fix in result.fixes]


def book(**sheets):
    made, content = openpyxl.Workbook(), BytesIO()
    for title, rows in sheets.items():
        sheet = made.create_sheet(title)
        for row in rows:
            sheet.append(row)
    made.save(content)
    return content.getvalue()


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("lat,N/S,lon,E/W", "33.5,S,70.25,W"),
        ("lat,a,lon,b", "3330.000,S,07015.000,W"),
        ("lat,lon,lon_dir,lat_dir", "-33.5,70.25,West,South"),
        ("LATITUDE N/S,LONGITUDE E/W", "33.500000S,070.250000W"),
        ("lat,lon", "S 33° 30.0',W 70° 15' 0″"),
    ],
)
def test_a_hemisphere_gives_the_sign(stage, names, cells):
    assert seen(stage(f"time,{names}\n{AT},{cells}", "van.csv")) == [("van", TS, -33.5, -70.25)]


@pytest.mark.parametrize("cells", ["33.5,,70,W", "-33.5,N,70,W", "33.5,E,70,W", "3330.0,S,115.0,W"])
def test_a_doubtful_hemisphere_costs_its_row(stage, cells):
    result = stage("time,lat,NS,lon,EW\n" + f"{AT},1,N,2,E\n" * 2 + f"{AT},{cells}")
    assert [(record.origin, record.reason) for record in result.rejected] == [("fixes.csv:4", "unreadable")]


@pytest.mark.parametrize(
    ("name", "bad", "good"), [("valid", "No fix", "DGPS"), ("Fix type", "none", "3"), ("Status", "V", "A")]
)
def test_a_row_with_no_fix_is_rejected(stage, name, bad, good):
    result = stage(f"time,{name},lat,lon\n{AT},{bad},1,1\n{AT},{good},2,2")
    assert [fix.lat for _, fix in result.fixes] == [2]
    assert [record.reason for record in result.rejected] == ["flagged_invalid"]


def test_nmea_of_any_talker_counts_only_while_the_receiver_has_a_fix(stage):
    place = "4830.0,N,01115.0,E"
    log = [
        "$INDPT,3.0,0.0",
        f"$INRMC,140500,A,{place},0,0,210324,,",
        f"$INGLL,{place},140501,N,V",
        f"$INRMC,140502,A,{place},0,0,210324,,,N",
    ]
    result = stage("\n".join(log), "boat.log")
    assert seen(result) == [("boat", TS, 48.5, 11.25)]
    assert [record.reason for record in result.rejected] == ["flagged_invalid"] * 2


def test_gpx_extensions_give_the_accuracy(stage):
    inside = ["", "<accuracy>1500</accuracy>", "<a:more><a:hAcc>7.5</a:hAcc></a:more>"]
    points = "".join(
        f'<trkpt lat="48" lon="11"><time>2024-03-21T14:05:0{n}Z</time><extensions>{text}</extensions></trkpt>'
        for n, text in enumerate(inside)
    )
    result = stage(f'<gpx version="1.1" xmlns:a="urn:a"><trk><trkseg>{points}</trkseg></trk></gpx>', "a.gpx")
    assert [fix.accuracy_m for _, fix in result.fixes] == [None, 1500, 7.5]


def feature(kind, coordinates, **properties):
    return {
        "type": "Feature",
        "geometry": {"type": kind, "coordinates": coordinates},
        "properties": properties,
    }


@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize(
    ("document", "device"),
    [
        ([FIX], "a"),
        (FIX, "a"),
        ({"time": AT, "lat": 1, "lon": 1, "history": [FIX]}, "a"),
        ({"links": [{"next": 2}], "data": {"points": [FIX]}}, "a"),
        ([{"vehicle": "van", "history": [FIX]}], "van"),
        (
            {
                "locations": [
                    {
                        "latitudeE7": 485000000,
                        "longitudeE7": 112500000,
                        "timestampMs": str(TS),
                        "activity": [{}],
                    }
                ]
            },
            "a",
        ),
        ({"rawSignals": [{"position": {"LatLng": "48.5°, 11.25°", "timestamp": AT}}]}, "a"),
        ({"features": [feature("Point", [11.25, 48.5], time=AT, vehicle="van")]}, "van"),
        (feature("LineString", [[11.25, 48.5]], coordTimes=[AT]), "a"),
    ],
)
def test_a_json_document_gives_its_fixes(stage, document, device, indent):
    result = stage(json.dumps(document, indent=indent), "a.json")
    assert (seen(result), result.rejected) == ([(device, TS, 48.5, 11.25)], [])


def test_lists_that_name_no_device_are_not_guessed_at(stage):
    document = json.dumps({"van": [FIX], "car": [FIX]})
    with pytest.raises(UserError, match=r"device_id=parent\.key"):
        stage(document, "a.json")
    result = stage(document, "a.json", maps=["device_id=parent.key"])
    assert sorted(device for device, _ in result.fixes) == ["car", "van"]


def test_a_document_may_be_larger_than_a_message(stage):
    fixes = [FIX | {"time": TS + n, "note": "x" * 400} for n in range(10_001)]
    assert stage(json.dumps({"locations": fixes}), "a.json").staged.usable == 10_001


@pytest.mark.parametrize(
    ("name", "device"), [("2024-03.rec", "aa"), ("rec/ann/phone/2024-03.rec", "ann/phone")]
)
def test_owntracks_recorder(stage, name, device):
    message = json.dumps({"_type": "location", "tid": "aa", "lat": 48.5, "lon": 11.25, "tst": TS // 1000})
    assert seen(stage(f"{AT}\t*    \t{message}\n", name)) == [(device, TS, 48.5, 11.25)]


def test_a_workbook_gives_the_sheets_that_have_fixes(stage):
    rows = [["Trips"], [], ["Vehicle", "Date", "Time", "Latitude", "Longitude", "Note"]]
    rows += [[7, date(2024, 3, 21), time(14, 5), 48.5, 11.25], [7, None, None, 1, 1, "two\nlines"]]
    result = stage(book(Summary=[["Distance", 12]], Trips=rows), "fleet.xlsx")
    assert seen(result) == [("7", TS, 48.5, 11.25)]
    assert [record.origin for record in result.rejected] == ["fleet.xlsx[Trips]:5"]
    assert "'Summary' holds no fixes" in result.said


def test_sheets_that_name_no_device_are_not_guessed_at(stage):
    rows = [["Time", "Lat", "Lon"], [datetime(2024, 3, 21, 14, 5), 48.5, 11.25]]
    with pytest.raises(UserError, match="device_id=sheet"):
        stage(book(van=rows, car=rows), "a.xlsx")
    result = stage(book(van=rows, car=rows), "a.xlsx", maps=["device_id=sheet"])
    assert sorted(device for device, _ in result.fixes) == ["car", "van"]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (
            "a.geojson",
            json.dumps({"features": [feature("Polygon", [SQUARE])]}, indent=1),
            "GeoJSON of shapes",
        ),
        ("a.json", json.dumps([FIX, FIX], indent=1)[:-9], "not valid JSON"),
        ("a.json", json.dumps({"theme": "dark"}, indent=1), "A fix needs a time"),
        ("a.json", '{"a":' * 12 + "[{}]" + "}" * 12, "levels down"),
        ("a.json", json.dumps([FIX]).encode("utf-16"), "UTF-16"),
        ("a.csv", "<html><table>", "a web page"),
        ("a.xlsx", "PK", "not a whole xlsx"),
    ],
)
def test_a_refused_file_is_named_for_what_it_is(stage, name, content, said):
    with pytest.raises(UserError, match=said) as refusal:
        stage(content, name)
    assert "--map" not in str(refusal.value)


def test_documents_and_workbooks_have_a_limit(stage, monkeypatch):
    monkeypatch.setattr(documents, "MAX_DOCUMENT_BYTES", 100)
    monkeypatch.setattr(workbook, "MAX_UNZIPPED_BYTES", 100)
    with pytest.raises(UserError, match="JSON document of over"):
        stage(json.dumps([FIX] * 9, indent=1), "a.json")
    with pytest.raises(UserError, match="MB unzipped"):
        stage(book(a=[[1]]), "a.xlsx")


def test_small_tables_come_from_workbooks_and_wrapped_json(tmp_path):
    assert len(read_links(saved(tmp_path / "a.xlsx", book(a=[["a", "b"], ["ann", "bob"]]))).links) == 1
    roster = read_roster(saved(tmp_path / "a.json", {"devices": [{"device_id": "van"}]}))
    assert [listing.device_id for listing in roster.listings] == ["van"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.xlsx",
            book(
                About=[["Sites"]],
                Sites=[["Name", "Lat", "N/S", "Lon", "Radius (km)"], ["yard", 48, "S", 11, 0.5]],
            ),
        ),
        ("a.json", {"sites": [{"name": "yard", "latitude": -48, "longitude": 11, "radius_km": 0.5}]}),
        (
            "a.json",
            {
                "data": {
                    "zones": {
                        "features": [feature("Point", [11, -48], name=[{"text": "yard"}], radius_m=500)]
                    }
                }
            },
        ),
        (
            "a.json",
            {
                "spatialReference": {"wkid": 102100},
                "features": [
                    {
                        "attributes": {"name": "yard", "radius_m": 500},
                        "geometry": {"x": 1224514.4, "y": -6106854.8},
                    }
                ],
            },
        ),
    ],
    ids=["xlsx", "rows", "gbfs", "esri"],
)
def test_fences_from_portals_and_feeds(tmp_path, name, content):
    [[found]] = read_fences(saved(tmp_path / name, content)).features
    assert (found["id"], found["properties"]["radius_m"]) == ("yard", 500)
    assert found["geometry"]["coordinates"] == pytest.approx([11, -48])


def test_an_anticlockwise_esri_ring_is_a_hole(tmp_path):
    hole = [[11.002, 48.002], [11.004, 48.002], [11.004, 48.004], [11.002, 48.002]]
    [[found]] = read_fences(
        saved(tmp_path / "a.json", {"features": [{"geometry": {"rings": [hole, SQUARE]}}]})
    ).features
    assert found["geometry"]["coordinates"] == [[SQUARE, hole]]


@pytest.mark.parametrize("encoding", ["UTF-8", "cp1252"])
def test_a_shapefile_with_no_cpg_keeps_its_letters(tmp_path, encoding):
    shapes, names = shapely.to_wkb([shapely.Polygon(SQUARE)]), np.array(["Zürich’s"], object)
    path = tmp_path / "a.shp"
    pyogrio.raw.write(
        path, shapes, [names], ["name"], geometry_type="Polygon", crs="EPSG:4326", encoding=encoding
    )
    path.with_suffix(".cpg").unlink()
    assert [parsed.fence.id for parsed in read_fences(path).fences] == ["Zürich’s"]


def test_rows_whose_seconds_were_dropped_are_received_evenly_over_their_minute(stage):
    rows = [("cut", "14:05", 48.3), ("cut", "14:05", 48.1), ("cut", "14:05", 48.1), ("cut", "14:05", 48.2)]
    rows += [
        ("cut", "14:06", 48.4),
        ("exact", "14:05", 48.1),
        ("exact", "14:05", 48.2),
        ("exact", "14:05:01", 48.3),
    ]
    result = stage("device,time,lat,lon\n" + "".join(f"{a},2024-03-21 {b},{c},11\n" for a, b, c in rows))
    received = {
        name: [(fix.received_at - TS) / 1000 for own, fix in result.fixes if own == name] for name, *_ in rows
    }
    assert received == {"cut": [0, 20, 20, 40, 60], "exact": [0, 0, 1]}
    assert [fix.lat for name, fix in result.fixes if name == "cut"] == [48.3, 48.1, 48.1, 48.2, 48.4]
    assert "3 rows are spread over their minutes" in result.said
