"""`steadfence archive`: keep the input for longer than Kafka does."""

from pathlib import Path
from typing import Annotated

import typer

from job.errors import UserError
from job.live_settings import HistorySettings, days_in
from job.settings import load_settings
from state_schemas.times import DAY_MS
from steadfence.cli.options import SettingsOption, kept_as


def archive(
    folder: Annotated[
        Path, typer.Argument(help="A new folder, or the same as last time.", show_default=False)
    ],
    keep: Annotated[
        str | None, typer.Option(metavar="DAYS", help="Delete the fixes that are older, such as 90d.")
    ] = None,
    settings: SettingsOption = None,
) -> None:
    """Copy the fixes and config that were logged since the last time into files."""
    from steadfence.audit.archive import extend

    keep_ms = days_in(kept_as(HistorySettings(), keep, None).keep) * DAY_MS if keep else None
    added = extend(folder, load_settings(settings).kafka, keep_ms)
    typer.echo(f"Added {added.fixes:,} fixes and {added.rejected:,} unusable records to {folder}")
    if added.erased:
        typer.echo(f"Took out {added.erased:,} fixes of devices and people that are forgotten")
    if added.expired:
        typer.echo(f"Deleted {added.expired:,} fixes that were older than {keep}")
    if added.lost:
        raise UserError(
            f"The archive has a hole: {'; '.join(added.lost)} expired first. Run this more often than that."
        )
