"""Results folders as `run` leaves them, made without a JVM."""

import json
import re

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from state_schemas.outputs import STREAMS
from state_schemas.record import as_dict
from state_schemas.settings import Settings
from steadfence.cli.report import report
from steadfence.inputs import Inputs
from tests.story import Replay, Trip, circle, config_of, ms

UNTIL_S = 600
NASTY = "</script><b>"
FENCES = [circle(100, name=NASTY), circle(200, x=3000, name="yard")]

_COLUMNS = pa.schema({"device_id": "string", "ts": "int64", "lat": "float64", "lon": "float64"})


def fleet():
    """One visits, one flaps on the line, and one falls silent as it nears the yard but never gets there."""
    visitor = Trip(NASTY).fix(-305).drive(-5).park(-5, seconds=60).drive(305).park(305)
    flapper = Trip("parked")
    for _ in range(30):
        flapper.fix(98).fix(102)
    vanisher = Trip("tunnel").fix(1700).drive(2700, speed=25).wait(20).park(2700)
    return [visitor, flapper, vanisher]


def write_results(folder, trips, fences, raw=True, config=(), until_s=UNTIL_S):
    settings, inputs = Settings(raw=raw), Inputs(folder)
    replays = [Replay(trip, fences, until_s, settings, config) for trip in trips]
    for stream in STREAMS:
        records = [record for replay in replays for record in replay.stream(stream)]
        (folder / f"{stream}.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(records))
    inputs.save([*config_of(fences, settings), *config], ms(until_s))
    rows = [as_dict(fix) | {"device_id": trip.device_id} for trip in trips for fix in trip.fixes]
    pq.write_table(pa.Table.from_pylist(rows, _COLUMNS), inputs.fixes_path)
    return folder


def write_report(folder, trips, fences, **options):
    report(write_results(folder, trips, fences), **options)
    return folder / "report.html"


def data_in(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text())[1])
