"""A run as `steadfence run` makes it, but in this process."""

import re
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import tomlkit

from job.errors import UserError
from job.settings import read_settings
from state_schemas.outputs import Rejected
from steadfence.engine.judging import judge
from steadfence.inputs import Inputs
from steadfence.library.frames import paths_of
from steadfence.library.results import Results
from steadfence.readers.appointments import AppointmentSheet
from steadfence.readers.reading import parse_reading
from steadfence.readers.staging import stage_fixes
from steadfence.run.config import from_files
from steadfence.run.results import collect
from steadfence.streams import records_in
from steadfence.zones import zone_of
from udfs.naming import INTERNAL_ERROR

_KEPT = ("events", "stops", "rejected")
_ARGUMENTS = {"map": "columns", "radius": "radius_m", "speed-unit": "speed_unit"}


def results_of(fixes: Any, fences: Any, options: dict[str, Any]) -> Results:
    scratch = TemporaryDirectory(prefix="steadfence-")
    try:
        return _judged(scratch, {"fixes": fixes, "fences": fences} | options)
    except UserError as error:
        scratch.cleanup()
        raise UserError(_for_a_caller(str(error), scratch.name)) from None


def _judged(scratch: TemporaryDirectory[str], given: dict[str, Any]) -> Results:
    folder = Path(scratch.name)
    (frames := folder / "given").mkdir()
    (out := folder / "out").mkdir()
    fixes, fences, devices, appointments, roads = (
        paths_of(given.get(name), name, frames)
        for name in ("fixes", "fences", "devices", "appointments", "roads")
    )
    maps = [f"{ours}={theirs}" for ours, theirs in given.get("columns", {}).items()]
    others = [*fences, *devices, *appointments, *roads]
    reading = parse_reading(maps, given.get("speed_unit"), given.get("tz"), given.get("dates"), others)
    if isinstance(settings := given.get("settings"), Mapping):
        (frames / "settings.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
        settings = frames / "settings.toml"
    config = from_files(
        read_settings(settings and Path(settings)).tracking,
        fences,
        None,
        next(iter(roads), None),
        next(iter(devices), None),
        AppointmentSheet(appointments[0], reading) if appointments else None,
        radius_m=given.get("radius_m"),
    )
    staged = stage_fixes(fixes, folder, time.time_ns() // 1_000_000, reading)
    config = config.after([]).with_stand_ins([staged.fixes]).with_appointments(staged.fixes)
    with ExitStack() as stack:
        for stream in _KEPT:
            (folder / "parts" / stream).mkdir(parents=True)
        files = {
            stream: stack.enter_context((folder / "parts" / stream / "part-0").open("wb")) for stream in _KEPT
        }
        for record in config.fences.refused:
            files[record.stream].write(msgspec.json.encode(record) + b"\n")
        for output in judge(staged, config.records, staged.last_received_at) if staged.usable else ():
            if file := files.get(getattr(output, "stream", "")):
                file.write(msgspec.json.encode(output) + b"\n")
    rejected = collect(folder / "parts", out, [staged.rejected])["rejected"]
    Inputs(out).save(config.records, staged.last_received_at)
    staged.fixes.rename(Inputs(out).fixes_path)
    notes = [_for_a_caller(note, scratch.name) for note in (*staged.notes, *config.notes)]
    results = Results(
        scratch, zone_of(given.get("tz", "UTC")), {path.stem for path in frames.iterdir()}, notes
    )
    for one in records_in(out / "rejected.jsonl", Rejected):
        if one.reason == INTERNAL_ERROR:
            raise UserError(
                f"A fault in Steadfence itself set a record aside. Please report it: {one.detail}"
            )
        source, row = results.place_of(one.origin)
        where = source if row is None else f"row {row} of {source}"
        results.complaint = (
            results.complaint or f"Rows rejected: {rejected:,}. The first is {where}: {one.detail}."
        )
    if staged.rows and not staged.usable:
        raise UserError(
            f"No fix was usable. {results.complaint} Mend that, or name the right column with --map."
        )
    return results


def _for_a_caller(message: str, scratch: str) -> str:
    """Names arguments, where the command line's messages name files and options."""
    given = r"(?<![\w/.-])(?:" + re.escape(scratch) + r"/given/)(\w+)\.\w+|^(fixes)\.parquet"
    message = re.sub(given, lambda found: found[1] or found[2], message)
    message = re.sub(r"--map (\w+)=([\w.]*\w)", r'columns={"\1": "\2"}', message)
    return re.sub(r"--([a-z][a-z-]*)", lambda found: f"{_ARGUMENTS.get(found[1], found[1])}=", message)
