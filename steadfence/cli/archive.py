"""`steadfence archive`: keep the input for longer than Kafka does."""

from pathlib import Path
from typing import Annotated

import typer

from job.errors import UserError
from job.settings import load_settings
from steadfence.cli.options import SettingsOption


def archive(
    folder: Annotated[
        Path, typer.Argument(help="A new folder, or the same as last time.", show_default=False)
    ],
    settings: SettingsOption = None,
) -> None:
    """Copy the fixes and config that were logged since the last time into files."""
    from steadfence.audit.archive import extend

    added = extend(folder, load_settings(settings).kafka)
    typer.echo(f"Added {added.fixes:,} fixes and {added.rejected:,} unusable records to {folder}")
    if added.erased:
        typer.echo(f"Took out {added.erased:,} fixes of devices and people that are forgotten")
    if added.lost:
        raise UserError(
            f"The archive has a hole: {'; '.join(added.lost)} expired first. Run this more often than that."
        )
