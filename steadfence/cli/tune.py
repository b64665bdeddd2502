"""`steadfence tune`: why a fleet flaps, and the settings that measure better."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import msgspec
import typer
from rich.console import Console
from typer import Option

from job.errors import UserError
from job.settings import read_settings
from steadfence.cli.options import (
    DatesOption,
    FixesArgument,
    MapOption,
    RadiusOption,
    SettingsOption,
    SpeedUnitOption,
    TzOption,
)
from steadfence.cli.terminal import show
from steadfence.readers.reading import parse_reading


def tune(
    fixes: FixesArgument,
    fences: Annotated[list[Path], Option(help="A file of fences. May be repeated.", show_default=False)],
    radius_m: RadiusOption = None,
    settings: SettingsOption = None,
    devices: Annotated[Path | None, Option(help="The roster, for groups and people that fixes lack.")] = None,
    out: Annotated[Path | None, Option(help="A folder for the advised fences and settings.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace those two files.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the findings as JSON.")] = False,
    maps: MapOption = None,
    speed_unit: SpeedUnitOption = None,
    tz: TzOption = None,
    dates: DatesOption = None,
) -> None:
    """Find out why devices flap, and which settings would do better."""
    # DuckDB, numpy and shapely take a second to import, which `--help` should not pay.
    from steadfence.editing.fleet import roster_with_stand_ins
    from steadfence.readers.fences import read_fence_files
    from steadfence.readers.roster import RosterFile, read_roster
    from steadfence.readers.staging import stage_fixes
    from steadfence.readers.tracks import FixesByDevice
    from steadfence.tune import files as tuned_files
    from steadfence.tune.advice import advise, published
    from steadfence.tune.setups import Setup
    from steadfence.tune.wording import lines

    reading = parse_reading(maps, speed_unit, tz, dates, not_fixes=[*fences, devices, out])
    tracking = read_settings(settings).tracking
    found = read_fence_files(fences, tracking.defaults, radius_m=radius_m)
    roster = read_roster(devices) if devices else RosterFile([], [])
    if out:
        tuned_files.prepare(out, overwrite)
    show(
        (f"Left out, as refused: {refusal.detail}" for refusal in (*found.refused, *roster.refused)), err=True
    )
    with TemporaryDirectory(prefix="steadfence-") as scratch, Console(stderr=True).status("Tuning"):
        staged = stage_fixes(fixes, Path(scratch), time.time_ns() // 1_000_000, reading)
        tracks = FixesByDevice(staged.fixes, tracking)
        show([*staged.notes, f"{tracks.rows:,} of {staged.rows:,} rows are usable.", ""], err=True)
        if not tracks.rows:
            raise UserError(f"No fix was usable. {_why(staged.rejected)}")
        setup = Setup(tracking, [parsed.fence for parsed in found.fences])
        rows = roster_with_stand_ins([*setup.fences, *roster.listings], [staged.fixes])
        advice = advise(tracks, setup, staged.last_received_at, rows)
    if as_json:
        typer.echo(msgspec.json.format(msgspec.json.encode(published(advice))))
    else:
        show(lines(advice))
    if out:
        tuned_files.write(out, advice, found, settings)
    show(tuned_files.next_steps(out, advice), err=as_json)


def _why(rejected: Path) -> str:
    with rejected.open("rb") as lines:
        if not (first := lines.readline()):
            return "Give files that hold fixes, dated near their receipt."
    refusal = msgspec.json.decode(first)
    return f"The first to mend is {refusal['origin']}: {refusal['detail']}"
