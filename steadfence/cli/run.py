"""`steadfence run`: files through embedded Flink."""

from pathlib import Path
from typing import Annotated

from typer import Option

from job.errors import UserError
from job.settings import read_settings
from steadfence.cli.options import (
    DatesOption,
    FixesArgument,
    MapOption,
    ParallelismOption,
    RadiusOption,
    ReplaceResultsOption,
    ResultsOption,
    SettingsOption,
    SpeedUnitOption,
    TzOption,
)
from steadfence.cli.terminal import show
from steadfence.readers.reading import parse_reading


def run(
    fixes: FixesArgument,
    out: ResultsOption,
    fences: Annotated[list[Path] | None, Option(help="A file of fences. May be repeated.")] = None,
    radius_m: RadiusOption = None,
    links: Annotated[Path | None, Option(help="Pairs of people who may be told of each other.")] = None,
    devices: Annotated[Path | None, Option(help="The roster: each device's name, groups and person.")] = None,
    appointments: Annotated[Path | None, Option(help="Where devices should be, and by when.")] = None,
    roads: Annotated[
        Path | None, Option(help="GeoJSON lines, along which silent devices are estimated.")
    ] = None,
    config: Annotated[
        Path | None, Option(help="An archive's config.jsonl, in place of the other files and the settings.")
    ] = None,
    settings: SettingsOption = None,
    parallelism: ParallelismOption = 1,
    raw: Annotated[bool, Option("--raw", help="Also write plain containment's transitions.")] = False,
    overwrite: ReplaceResultsOption = False,
    resume: Annotated[
        bool, Option("--resume", help="Go on from the last run in --out, and add to its results.")
    ] = False,
    maps: MapOption = None,
    speed_unit: SpeedUnitOption = None,
    tz: TzOption = None,
    dates: DatesOption = None,
) -> None:
    """Turn files of fixes into geofence events."""
    # Flink and DuckDB take a second to import, which `--help` should not pay.
    from steadfence.readers.appointments import AppointmentSheet
    from steadfence.run.config import from_archive, from_files
    from steadfence.run.to_folder import run_to_folder

    reading = parse_reading(
        maps,
        speed_unit,
        tz,
        dates,
        not_fixes=[*(fences or ()), links, devices, appointments, roads, config, out],
    )
    if resume and (overwrite or config):
        raise UserError("--resume adds to a run on your own files. Leave out --overwrite and --config.")
    if config and not (fences or links or devices or appointments or roads or raw):
        records = from_archive(config)
    elif (fences or links or resume) and not config:
        loaded = read_settings(settings)
        records = from_files(
            loaded.tracking,
            fences or [],
            links,
            roads,
            devices,
            AppointmentSheet(appointments, reading) if appointments else None,
            has_settings=loaded.path is not None,
            raw=raw,
            radius_m=radius_m,
        )
    else:
        raise UserError(
            "Give --fences or --links. Or give an archive's --config, "
            "with no --fences, --links, --devices, --appointments, --roads or --raw."
        )
    show(records.notes, err=True)
    with run_to_folder(fixes, records, out, parallelism, overwrite, reading, resume) as summary:
        show(summary.lines())
        summary.require_success()
