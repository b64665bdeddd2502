import gzip
import io
import random
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pynmea2
import pytest

from job.errors import UserError
from steadfence.inputs import Inputs

TS = 1_711_029_900_000
EXAMPLES = Path(__file__).parents[2] / "examples" / "formats"
NAMES = [
    "fixes.csv",
    "fixes.csv.gz",
    "portal.csv",
    "van-7.tsv",
    "fixes.jsonl",
    "fixes.json",
    "fixes.xlsx",
    "fixes.parquet",
    "van-7.gpx",
    "van-7.nmea",
]
CSV = f"ts,lat,lon\n{TS},1,2\n"


def example(name):
    return (EXAMPLES / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "zipped"), [(n, z) for n in NAMES for z in (False, True) if not (z and ".gz" in n)]
)
def test_every_example_is_the_same_drive(stage, name, zipped):
    result = (
        stage(gzip.compress(example(name)), name.upper().replace("VAN", "van") + ".GZ")
        if zipped
        else stage(example(name), name)
    )
    assert result.rejected == []
    assert [
        (device, f.ts, round(f.lat, 6), round(f.lon, 6), round(f.speed_mps, 2), f.heading_deg)
        for device, f in result.fixes
    ] == [("van-7", TS + n * 10_000, lat, 11.5756, 10, 0) for n, lat in enumerate([48.1372, 48.1381, 48.139])]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_file_gives_a_result_or_a_message(stage, name, seed):
    rng, whole = random.Random(seed), example(name)
    damaged = bytearray(whole[: rng.randrange(len(whole))] if seed % 4 == 0 else whole)
    for _ in range(2 if damaged else 0):
        damaged[rng.randrange(len(damaged))] = rng.choice(b'"\0\n,*\xff <9x')
    with suppress(UserError):
        result = stage(bytes(damaged), name)
        assert result.staged.rows == len(result.fixes) + len(result.rejected)


def gpx(*tracks):
    return f'<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">{"".join(tracks)}</gpx>'


def track(*points, name="a"):
    return f"<trk><name>{name}</name><trkseg>{''.join(points)}</trkseg></trk>"


def point(inside="<time>2024-03-21T14:05:00Z</time>", place='lat="1" lon="2"'):
    return f"<trkpt {place}>{inside}</trkpt>"


def nmea(*sentences):
    return "".join(pynmea2.parse(sentence).render() + "\r\n" for sentence in sentences)


def parquet(**columns):
    pq.write_table(pa.table({"ts": [TS], "lat": [1.5], "lon": [2]} | columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-9], "not a whole gzip file"),
        ("a.gpx.gz", CSV, "not a whole gzip file"),
        ("a.parquet", CSV, "Cannot read .*a.parquet as Parquet"),
        ("a.parquet", parquet(lat=[[1]]), "the column 'lat' holds list"),
        ("a.gpx", gpx(track(point()))[:-20], "Cannot read .*a.gpx as GPX"),
        ("a.gpx", "<kml/>", "is not GPX"),
        ("a.gpx", gpx('<wpt lat="1" lon="2"/>'), "no track points"),
        ("a.nmea", "$GPGGA,140500,4800.0,N,01100.0,E,1,,,,,,,,", "no RMC or ZDA sentence"),
        ("a.xls", "PK", "is a workbook"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(stage, name, content, said):
    with pytest.raises(UserError, match=said):
        stage(content, name)


@pytest.mark.parametrize(
    ("columns", "hours_late"),
    [
        ({"ts": pa.array([TS * 10**6 + 5], pa.timestamp("ns", "Asia/Tokyo"))}, 0),
        ({"ts": [datetime(2024, 3, 21, 14, 5)]}, 1),
        ({"date": [date(2024, 3, 21)], "ts": [time(14, 5)]}, 1),
        ({"ts": [TS / 1000], "lat": [Decimal("1.5")]}, 0),
        (
            {
                "ts": pa.array(["2024-03-21T14:05:00Z"], pa.large_string()),
                "lat": pa.array([1.5], pa.float32()),
            },
            0,
        ),
    ],
)
def test_parquet_types(stage, columns, hours_late):
    content = parquet(device_id=pa.array(["007"]).dictionary_encode(), **columns)
    [(device, fix)] = stage(content, "a.parquet", tz="-01:00").fixes
    assert (device, fix.ts, fix.lat, fix.lon) == ("007", TS + hours_late * 3_600_000, 1.5, 2)


def test_a_parquet_row_is_rejected_under_its_number(stage):
    [rejected] = stage(parquet(ts=[TS, None], lat=[1, 1], lon=[2, 2]), "a.parquet").rejected
    assert (rejected.origin, rejected.reason, rejected.record) == (
        "a.parquet:2",
        "no_time",
        '{"ts":null,"lat":1,"lon":2}',
    )


def test_gpx_points_keep_their_zones_and_bad_ones_are_rejected(stage):
    at = "<time>2024-03-21T14:05:00Z</time>"
    first = track(
        point("<time>2024-03-21T15:05:00.250+01:00</time>"), point(""), point(at + "<fix>none</fix>")
    )
    second = track(point("<time>2024-03-21T14:05:01</time>"), name="b")
    result = stage(gpx(first, second), "a!b.gpx")
    assert [(device, fix.ts) for device, fix in result.fixes] == [("a!b", TS + 250), ("a!b", TS + 1000)]
    assert [(r.origin[-1], r.reason) for r in result.rejected] == [
        ("2", "no_time"),
        ("3", "flagged_invalid"),
    ]
    assert [device for device, _ in stage(gpx(first, second), "a.gpx", maps=["device=track"]).fixes] == [
        "a",
        "b",
    ]


@pytest.mark.parametrize(
    "bad",
    [
        *(point(place=place) for place in ('lat="48,5" lon="11,5"', 'lat="north" lon="2"', 'lat="1"')),
        *(
            point(f"<time>{at}</time>")
            for at in ("21-03-24 14:05:00", "2024-03-21", "2024-03-21T02:05:00 PM")
        ),
        point("<speed>1,5</speed>"),
    ],
)
def test_a_gpx_value_that_gdal_would_misread_is_named(stage, bad):
    with pytest.raises(UserError, match=r"a\.gpx:2 has a track point whose"):
        stage(gpx(track(point(), "\n", bad)), "a.gpx")


def test_nmea_sentences_of_one_moment_are_one_fix_dated_across_midnight(stage):
    result = stage(
        nmea(
            "$GNGGA,235959.00,4830.0,S,01115.0,W,7,,0.4,,,,,,",
            "$GPGSV,1,1,00",
            "$GNRMC,000000.00,A,4830.0,S,01115.0,W,36,90,220324,,,A",
            "$GNGGA,000000.00,4830.0,S,01115.0,W,1,,0.4,,,,,,",
            "$GNGST,000000.00,1,1,1,1,3,4,1",
            "$GNGLL,4830.0,S,01115.0,W,000000.50,A",
            "$GNVTG,45,T,,M,36,N,66.7,K",
        ),
        "boat.log",
    )
    midnight = datetime(2024, 3, 22, tzinfo=UTC).timestamp() * 1000
    assert {(device, fix.lat, fix.lon) for device, fix in result.fixes} == {("boat", -48.5, -11.25)}
    assert [(f.ts - midnight, f.accuracy_m, f.heading_deg, f.origin) for _, f in result.fixes] == [
        (-1000, None, None, "boat.log:1"),
        (0, 5, 90, "boat.log:3"),
        (500, None, 45, "boat.log:6"),
    ]


def test_bad_nmea_sentences_cost_only_themselves(stage):
    rmc = "$GPRMC,14050{},{},4830.0,{},01115.0,E,,,210324,,".format
    lines = [
        nmea(rmc(0, "V", "N")),
        nmea(rmc(1, "A", "")),
        nmea(rmc(2, "A", "N")).replace("4830", "4831"),
        "noise\n",
    ]
    result = stage("".join(lines) + f"NMEA,{nmea(rmc(3, 'A', 'N')).strip()},17\n", "a.nmea")
    assert [fix.ts for _, fix in result.fixes] == [TS + 3000]
    assert [r.reason for r in result.rejected] == [
        "flagged_invalid",
        "no_position",
        "unreadable",
        "unreadable",
    ]


def test_a_folder_gives_its_files_of_fixes_and_names_the_rest(stage, tmp_path):
    files = {f"week/mon/{n}.csv": CSV for n in "abcd"} | {"week/notes.txt": "hello", "week/map.png": "x"}
    files |= {
        "week/.hidden.csv": "x",
        "week/zones.csv": "x",
        "week/out/events.jsonl": "x",
        "week/out/inputs/fixes.parquet": "x",
    }
    (tmp_path / "week/out").mkdir(parents=True)
    Inputs(tmp_path / "week/out").save([], TS)
    result = stage(files, paths=["week"], not_fixes=[tmp_path / "week/zones.csv"])
    assert [device for device, _ in result.fixes] == list("abcd")
    notes, tables, others = result.staged.notes
    assert notes.startswith("notes.txt: not read")
    assert tables.startswith("a.csv, b.csv, c.csv and 1 more: CSV")
    assert others.startswith("map.png: not read")
    with pytest.raises(UserError, match="holds no file of fixes"):
        stage({"maps/a.png": "x"}, paths=["maps"])


def test_two_vehicles_with_one_file_name_are_not_merged(stage):
    drives = {
        f"{lat}/day.csv": "ts,lat,lon\n" + "".join(f"{TS + n},{lat},2\n" for n in range(5)) for lat in (1, 2)
    }
    with pytest.raises(UserError, match="both name the device 'day'"):
        stage(drives)
