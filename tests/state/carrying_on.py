"""Carries on from the state that an earlier release left, and compares the output with that release's own."""

import json
import shutil
import subprocess
from collections import deque

import pyarrow as pa

from job.embedded import embedded_flink
from job.file_graph import run_files
from state_schemas.outputs import RULE_TYPES
from state_schemas.record import as_dict, replace
from state_schemas.times import from_iso
from steadfence.audit.replay import RESTORE
from steadfence.readers.intake import SCHEMA
from steadfence.readers.staging import stage
from steadfence.run import results
from tests.cluster.deployment import STEADFENCE
from tests.state import fleet, households
from tests.story import START, config_of

COMPARED = ("events", "corrections", "signal", "proximity", "alerts", "suppressed", "rejected")
"""The streams whose records are kept as what must follow. The estimates are too many to keep."""


def times_of(kept):
    """When a busy savepoint's story began, and when its job had stopped."""
    return [from_iso(stamp) for stamp in json.loads((kept / "times.json").read_text()).values()]


def restore(kept, story, folder, removals=lambda _: []):
    """Restores a busy savepoint, gives it the rest of the story's fixes, and returns the folder of results."""
    (began_at, stopped_by), out = times_of(kept), folder / "out"
    ends_at = began_at + fleet.END_S * 1000
    # Nothing is received while the job is stopping.
    rows = [
        {"device_id": device_id, "line": line}
        | as_dict(replace(fix, received_at=max(fix.received_at, stopped_by)))
        for line, (device_id, fix) in enumerate(fleet.fixes(story, began_at)[1])
    ]

    def fill(_, intake):
        intake.begin("later")
        intake.add(pa.Table.from_pylist(rows, SCHEMA))
        return []

    out.mkdir(parents=True)
    staged, (_, *edits) = stage(fill, folder, ends_at), config_of(removals(began_at))
    options = RESTORE | {"execution.state-recovery.path": (kept / "savepoint").as_uri()}
    with embedded_flink(folder, 2, out / "flink.log", options) as env:
        deque(run_files(env, staged.deliveries, edits, ends_at, folder, links=True), maxlen=0)
    results.collect(folder / "parts", out, [], ends_at)
    return out


def resume(kept, folder):
    """Adds the rest of the story to a copy of the results, and returns the copy. Two fences have left their file."""
    out = shutil.copytree(kept / "out", folder / "out")
    fixes = fleet.fixes(households.trips(), START)[1]
    run(folder, *households.write_day(folder, "later", fixes, households.lasting_fences(START)))
    return out


def run(folder, *arguments):
    command = [STEADFENCE, "run", *arguments, "--out", "out", "--resume"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr


def keep_what_follows(out, kept):
    (kept / "follows").mkdir()
    for stream in COMPARED:
        shutil.copy(out / f"{stream}.jsonl", kept / "follows")


def reader(folder):
    def read(stream, **where):
        records = map(json.loads, (folder / f"{stream}.jsonl").read_text().splitlines())
        return [record for record in records if where.items() <= record.items()]

    return read


def assert_same_but_for_new_fields(records, kept):
    """In any order. A field is new if none of the kept records has it. No earlier release had the fleet's rules."""
    records = [one for one in records if one.get("type") not in RULE_TYPES]
    assert _sorted(_without_new_fields(one, kept) for one in records) == _sorted(kept)


def _without_new_fields(value, kept):
    """`kept` holds each value that the earlier release wrote in this place."""
    if isinstance(value, list):
        items = [item for one in kept if isinstance(one, list) for item in one]
        return [_without_new_fields(item, items) for item in value]
    if not isinstance(value, dict):
        return value
    was = {name: [one[name] for one in kept if isinstance(one, dict) and name in one] for name in value}
    return {name: _without_new_fields(value[name], was[name]) for name in value if was[name]}


def _sorted(records):
    return sorted(records, key=lambda record: json.dumps(record, sort_keys=True))


def without_folder(data, folder):
    """Inlined state is labelled with the folder that it was made in. Nothing reads the label."""
    return data.replace(str(folder).encode(), b"/" * len(str(folder)))
