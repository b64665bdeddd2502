"""`steadfence run`: files through embedded Flink."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer
from typer import Argument, Option

from job.cli.options import DatesOption, MapOption, SettingsOption, SpeedUnitOption, TzOption
from job.cli.terminal import show
from job.errors import UserError
from job.readers.reading import parse_reading
from job.settings import load_settings
from state_schemas.config import Roads


def run(
    fixes: Annotated[
        list[Path], Argument(help="Files or folders of fixes, in any row order.", show_default=False)
    ],
    fences: Annotated[Path, Option(help="The file of fences.", show_default=False)],
    out: Annotated[Path, Option(help="The folder for the results.", show_default=False)],
    links: Annotated[Path | None, Option(help="Pairs of people who may be told of each other.")] = None,
    roads: Annotated[
        Path | None, Option(help="GeoJSON lines, along which silent devices are estimated.")
    ] = None,
    settings: SettingsOption = None,
    parallelism: Annotated[int, Option(min=1, max=64, help="It does not change the results.")] = 1,
    raw: Annotated[bool, Option("--raw", help="Also write plain containment's transitions.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier results.")] = False,
    maps: MapOption = None,
    speed_unit: SpeedUnitOption = None,
    tz: TzOption = None,
    dates: DatesOption = None,
) -> None:
    """Turn files of fixes into geofence events."""
    # Flink and DuckDB take a second to import, which `--help` should not pay.
    from job.file_run import run_to_folder
    from job.readers.fences import read_fences
    from job.readers.links import read_links
    from job.readers.roads import read_roads
    from udfs.dropout.tiers.lines import wkb_of

    reading = parse_reading(maps, speed_unit, tz, dates, not_fixes=[fences, links, roads, out])
    tracking = load_settings(settings).tracking
    tracking = msgspec.structs.replace(tracking, raw=raw or tracking.raw)
    network = None
    if roads:
        found = read_roads(roads)
        typer.echo(str(found), err=True)
        network = Roads(wkb_of(found.lines))
    summary = run_to_folder(
        fixes,
        read_fences(fences, tracking.defaults),
        tracking,
        out,
        parallelism,
        overwrite,
        network,
        read_links(links) if links else None,
        reading,
    )
    show(summary.lines())
    if not summary.used:
        raise UserError(f"No fix was usable. {out / 'rejected.jsonl'} gives the reason for each row.")
