"""`steadfence fences`: work with fence files."""

from pathlib import Path
from typing import Annotated

import typer

from job.errors import UserError
from job.settings import load_settings

app = typer.Typer(help="Work with fences.", no_args_is_help=True)


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help="A GeoJSON file of fences.")],
    settings: Annotated[Path | None, typer.Option(help="A TOML file of job-wide settings.")] = None,
) -> None:
    """Show how each fence will behave, and what is wrong with it."""
    # numpy, shapely and pyproj would slow the start of every other command.
    from job.fence_review import review
    from job.readers.fences import read_fences

    tracking = load_settings(settings).tracking
    found = read_fences(file, tracking.defaults)
    for line in review(found, tracking):
        # A fence's name must not be able to drive the terminal.
        typer.echo("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line))
    if found.refused:
        raise UserError(f"{file}: not every feature can be a fence. Mend or delete those refused above.")
