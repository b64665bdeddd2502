"""`steadfence flink-home`: a Flink that is ready to run the live job."""

from pathlib import Path
from typing import Annotated

import typer

from job.errors import UserError


def flink_home(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    option: Annotated[
        list[str] | None,
        typer.Option("--option", "-D", metavar="KEY=VALUE", help="A Flink option to add or override."),
    ] = None,
    s3: Annotated[
        bool,
        typer.Option(
            "--s3", help="Add Flink's plugin for S3, as is done anyway if an option names an s3:// place."
        ),
    ] = False,
) -> None:
    """Make a Flink home that uses this Python and listens on loopback."""
    from job.cluster.home import make_home

    overrides = {}
    for given in option or []:
        key, equals, value = given.partition("=")
        if not (key.strip() and equals):
            raise UserError(f"--option {given!r} is not KEY=VALUE, such as rest.port=8082.")
        overrides[key.strip()] = value.strip()
    home = make_home(folder, overrides, s3)
    typer.echo(f"Start a JobManager and a TaskManager: {home}/bin/start-cluster.sh")
    typer.echo(f"Add a TaskManager:                    {home}/bin/taskmanager.sh start")
