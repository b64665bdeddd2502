"""Folders of results, made without Flink, and the command line to read them with."""

import sys

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from state_schemas.record import as_dict
from state_schemas.times import BEGINNING_OF_TIME, from_iso
from steadfence.cli import main
from steadfence.inputs import FIX_FIELDS, Inputs
from steadfence.readers.intake import SCHEMA
from steadfence.tables.folder import Folder
from tests.people.stages import People
from tests.story import HOUR, config_of, ms


def results(path, trips, fences, until=4 * HOUR, settings=None, config=(), since=BEGINNING_OF_TIME):
    """With `since`, it lacks what was received or issued before then, as a log past its retention does."""
    job = People(trips, fences, config, until, settings=settings)
    path.mkdir(exist_ok=True)
    for stream in ("events", "rejected", "stops"):
        records = [one for one in job.stream(stream) if from_iso(one.issued_at) >= since]
        (path / f"{stream}.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(records))
    inputs = Inputs(path)
    inputs.save([*config_of(fences, settings), *config], ms(until))
    rows = [
        {"device_id": trip.device_id} | as_dict(fix)
        for trip in trips
        for fix in reversed(trip.fixes)
        if fix.received_at >= since
    ]
    pq.write_table(pa.Table.from_pylist(rows, SCHEMA).select(["device_id", *FIX_FIELDS]), inputs.fixes_path)
    return Folder(path)


def steadfence(capsys, *arguments):
    """The exit code, and what went to each stream."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "argv", ["steadfence", *map(str, arguments)])
        main()
    return stop.value.code, *capsys.readouterr()
