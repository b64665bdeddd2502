"""Other people's names, units and times, in every kind of table."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from job.errors import UserError
from steadfence.readers import keys
from steadfence.readers.reading import parse_reading
from udfs.admission.messages import decode_message

TS = 1_711_029_900_000
HOUR = 3_600_000
PLACE = {"lat": 48.125, "lon": -11.5}
OWN = {"device_id": "007", "ts": TS, **PLACE}


@pytest.fixture(params=["csv", "jsonl", "parquet"])
def table(request, stage):
    def run(*rows, **options):
        if request.param == "csv":
            lines = [rows[0], *(row.values() for row in rows)]
            content = "".join(",".join(map(str, line)) + "\n" for line in lines)
        elif request.param == "jsonl":
            content = "\n".join(map(json.dumps, rows))
        else:
            pq.write_table(pa.Table.from_pylist(list(rows)), file := io.BytesIO())
            content = file.getvalue()
        return stage(content, f"van.{request.param}", **options)

    return run


def only(result):
    [(_, fix)] = result.fixes
    return fix


@pytest.mark.parametrize(
    "row",
    [
        {"Vehicle ID": "007", "Timestamp": TS, "Latitude": 48.125, "Longitude": -11.5},
        {"deviceId": "007", "fixTime": TS * 1000, "gps_lat": 48.125, "LNG": -11.5},
        {"MMSI": "007", "BaseDateTime": "2024-03-21T14:05:00", "Lat (°)": 48.125, "Long (deg)": -11.5},
        {"Ve\u0301hicule": "007", "Date": "3/21/2024", "Time": "2:05:00 PM", **PLACE},
        {"Plate": "007", "Date": "2024-03-21", "Time": "2024-03-21 14:05", **PLACE},
        {"id": "007", "Date": "2024-03-21 14:05", **PLACE},
        {"id": 1, "imei": "9", "time": 5, **OWN, "ts": TS * 10**6 + 999_999},
    ],
)
def test_the_usual_names_need_no_options(table, row):
    [(device, fix)] = table(row).fixes
    assert (device, fix.ts, fix.lat, fix.lon) == ("007", TS, 48.125, -11.5)


@pytest.mark.parametrize(
    ("columns", "options", "speed_mps"),
    [
        ({"Speed (km/h)": 36}, {}, 10),
        ({"speed_mph": 100}, {}, 44.704),
        ({"SOG": 36}, {}, 18.52),
        ({"SOG": 102.3}, {}, None),
        ({"speed": 36}, {}, None),
        ({"Speed": "36 km/h"}, {}, 10),
        ({"Speed": "36 furlongs"}, {}, None),
        ({"speed": 1, "velocity_kmh": 36}, {}, 10),
        ({"speed": 36}, {"speed_unit": "KM/H"}, 10),
        ({"speed_mps": 36}, {"speed_unit": "kph"}, 10),
        ({"Tempo [km/h]": 36}, {"maps": ["speed=tempo [km/h]"]}, 10),
        ({"Tempo": 36}, {"maps": ["speed_mps=Tempo"]}, None),
        ({"speed_mps": 36}, {"maps": ["speed="]}, None),
    ],
)
def test_a_speed_is_used_only_in_a_stated_unit(table, columns, options, speed_mps):
    assert only(table(OWN | columns, **options)).speed_mps == pytest.approx(speed_mps)


def test_a_row_that_takes_the_slow_way_is_converted_too(table):
    result = table(
        OWN | {"speed_kmh": "36", "Accuracy (ft)": "10"}, OWN | {"speed_kmh": "fast", "Accuracy (ft)": "1"}
    )
    assert (only(result).speed_mps, only(result).accuracy_m) == pytest.approx((10, 3.048))
    assert [r.detail for r in result.rejected] == ["speed_mps is 'fast', which is not a number"]


def test_units_in_the_cells_count_only_where_all_agree(table):
    row = OWN | {"lat": "48.125°", "accuracy_m": "10 ft", "Course": "90 °", "Speed": "36 kn"}
    fixes = [fix for _, fix in table(row, row | {"Speed": "36 mph"}).fixes]
    assert [(f.lat, f.accuracy_m, f.heading_deg, f.speed_mps) for f in fixes] == [
        (48.125, 3.048, 90, None)
    ] * 2


def test_the_note_tells_every_choice(table):
    result = table({"Time": "2024-03-21 14:05:00", **PLACE, "Speed": 3, "Heading": "NE", "Driver": "x"})
    assert (result.fixes[0][0], only(result).heading_deg) == ("van", None)
    for said in ("file's name", "ts is 'Time'", "'Speed' states no unit", "holds 'NE'", "'Driver'", "as UTC"):
        assert said in result.said


def test_course_is_preferred_to_where_the_bow_points(table):
    assert only(table(OWN | {"Heading": 10, "COG": 20})).heading_deg == 20


def test_map_names_any_column(table):
    row = {"Wagen": "007", "device": "x", "Tag": "21.03.2024", "Uhr": "14:05", "y": 48.125, "x": -11.5}
    [(device, fix)] = table(row, maps=["device=wagen,lat=y", "lon=x", "ts=Tag+Uhr"]).fixes
    assert (device, fix.ts, fix.lat, fix.lon) == ("007", TS, 48.125, -11.5)
    with pytest.raises(UserError, match="no column 'Wagon', which --map names"):
        table(OWN, maps=["device_id=Wagon"])


@pytest.mark.parametrize(
    ("name", "time", "tz", "ts"),
    [
        ("ts", "2024-03-21 14:05:00", "america/chicago", TS + 5 * HOUR),
        ("ts", "2024-03-21 14:05:00", "UTC+2", TS - 2 * HOUR),
        ("Local time", "2024-03-21 14:05:00", "-03:30", TS + 3.5 * HOUR),
        ("ts", "2024-03-21T14:05:00Z", "+02:00", TS),
        ("Time (UTC)", "2024-03-21 14:05:00", "+02:00", TS),
    ],
)
def test_tz_is_the_zone_of_times_that_state_none(table, name, time, tz, ts):
    assert only(table({name: time, **PLACE}, tz=tz)).ts == ts


def test_a_local_time_needs_its_zone(table):
    with pytest.raises(UserError, match="'Local Time' is a local time"):
        table({"Local Time": "2024-03-21 14:05:00", **PLACE})


@pytest.mark.parametrize("time", ["2024-03-31 02:30:00", "2024-10-27 02:30:00"])
def test_a_time_in_the_hour_that_the_clocks_change_is_not_guessed(table, time):
    [rejected] = table(OWN | {"ts": time}, tz="Europe/Berlin").rejected
    assert "comes twice or never in Europe/Berlin" in rejected.detail


@pytest.mark.parametrize(("date", "dates"), [("01/03/2024", "day-first"), ("3/1/24", "month-first")])
def test_an_ambiguous_date_waits_for_the_user_to_say(table, date, dates):
    row = OWN | {"ts": f"{date} 14:05"}
    with pytest.raises(UserError, match="--dates"):
        table(row)
    assert only(table(row, dates=dates)).ts == TS - 20 * 24 * HOUR


def test_an_id_that_may_number_the_rows_is_not_taken_for_the_device(table):
    rows = [{"id": n, "ts": TS + n, **PLACE} for n in range(4)]
    with pytest.raises(UserError, match="for the device or for the row"):
        table(*rows)
    assert {device for device, _ in table(*rows, maps=["device_id="]).fixes} == {"van"}
    assert table(*rows, *rows).staged.devices == 4


def test_a_fleet_is_not_read_as_one_device(table):
    rows = [{"Wagen": n % 2, "ts": TS + n * 1000, "lat": 48 + n % 2, "lon": 11} for n in range(8)]
    with pytest.raises(UserError, match="as if it held several"):
        table(*rows)
    assert table(*rows, maps=["device_id="]).staged.devices == 1
    one_wild_fix = [row | {"lat": 49 if n == 3 else 48} for n, row in enumerate(rows)]
    assert table(*one_wild_fix).staged.usable == 8


def test_a_title_that_names_columns_is_not_the_header(stage):
    [(device, fix)] = stage(f"Vehicle,7,Date,today,Time,noon\ntime,lat,lon\n{TS},1,2\n").fixes
    assert (device, fix.origin) == ("fixes", "fixes.csv:3")


def test_json_keys_may_be_nested_or_first_appear_late(stage, monkeypatch):
    monkeypatch.setattr(keys, "SAMPLE_ROWS", 1)
    first = {"vehicle": {"id": "007"}, "time": TS, "coords": {"latitude": 1, "longitude": 2}}
    result = stage(f"{json.dumps(first)}\n{json.dumps(first | {'speed_kmh': 36})}")
    assert [(device, fix.lon, fix.speed_mps) for device, fix in result.fixes] == [
        ("007", 2, None),
        ("007", 2, 10),
    ]


def test_a_live_message_has_the_usual_names_too():
    sent = {"deviceId": "007", "id": 5, "timestamp": TS, "latitude": 1, "lng": 2, "heading": "NE"}
    for extra, speed_mps in ({"speed": 36}, None), ({"speed_kmh": 36}, 10):
        [delivery] = decode_message(json.dumps(sent | extra).encode(), TS, "")
        [fix] = delivery.fixes
        assert (delivery.device_id, fix.ts, fix.lon, fix.speed_mps) == ("007", TS, 2, speed_mps)


@pytest.mark.parametrize(
    "options",
    [{"maps": ["Breite=lat"]}, {"maps": ["lat"]}, {"maps": ["lat=a", "lat=b"]}, {"speed_unit": "fast"},
     {"tz": "EST"}, {"tz": "+25"}, {"tz": "../x"}, {"dates": "first"}],
)  # fmt: skip
def test_a_bad_option_is_named(options):
    with pytest.raises(UserError, match=r"^--"):
        parse_reading(**options)
