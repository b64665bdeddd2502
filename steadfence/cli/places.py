"""`steadfence places`: fences to suggest."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from steadfence.cli.audit_options import (
    DevicesOption,
    FolderArgument,
    FromOption,
    OverwriteOption,
    ToOption,
    ZoneOption,
    draft_of,
    period_of,
    results_in,
)
from steadfence.cli.options import SettingsOption
from steadfence.zones import zone_of


def places(
    folder: FolderArgument = None,
    out: Annotated[Path | None, Option(help="A .geojson file. Without it, GeoJSON is printed.")] = None,
    start: FromOption = None,
    end: ToOption = None,
    tz: ZoneOption = "UTC",
    device: DevicesOption = None,
    min_stops: Annotated[int, Option(min=1, help="How many stops make a place.")] = 3,
    overwrite: OverwriteOption = False,
    settings: SettingsOption = None,
) -> None:
    """Suggest fences where devices keep stopping outside every fence."""
    from steadfence.tables.choice import Choice
    from steadfence.tables.folder import Folder
    from steadfence.tables.places import Stop, suggested
    from steadfence.tables.stop_table import StopTable
    from steadfence.tables.stops import STOPS

    period = period_of(start, end, zone_of(tz))
    with (
        draft_of(out, overwrite) if out else nullcontext() as draft,
        results_in(folder, settings, period, device) as path,
    ):
        table = StopTable(STOPS, Folder(path), period, Choice(device or ()))
        rows = (dict(zip(table.columns, row, strict=True)) for row in table.rows())
        stops = [Stop(*map(row.__getitem__, Stop._fields)) for row in rows if not row["fence_ids"]]
        features = sorted(suggested(stops, min_stops), key=lambda one: -one["properties"]["stop_count"])
        lines = ",\n".join(map(json.dumps, features))
        text = f'{{"type": "FeatureCollection", "features": [\n{lines}\n]}}'
        draft.write_text(text + "\n") if draft else typer.echo(text)
    typer.echo(f"Places: {len(features):,}, from {len(stops):,} stops outside every fence.", err=True)
