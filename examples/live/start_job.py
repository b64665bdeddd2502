"""Bring up the live job for the simulated fleet. Running this again does no harm.

A job that is running is left alone. One that ran before goes on from its newest checkpoint or savepoint.
"""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from job.cluster.rest import Cluster
from job.errors import UserError
from job.settings import load_settings
from steadfence.cli import run_app
from steadfence.cli.options import SettingsOption

WAIT_S = 180

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command(help=__doc__)
def start(
    folders: Annotated[list[Path], typer.Argument(help="Folders of this job's state, and no other's.")],
    settings: SettingsOption = None,
) -> None:
    loaded = load_settings(settings)
    cluster, name = Cluster(loaded.flink.url), loaded.kafka.prefix
    deadline = time.monotonic() + WAIT_S
    while time.monotonic() < deadline:
        with suppress(UserError):
            if cluster.job(name) or cluster.free_slots() >= loaded.flink.parallelism:
                break
        time.sleep(1)
    if cluster.job(name):
        typer.echo(f"{name} is running already.")
        return

    given = ["--settings", str(settings)] if settings else []
    # Flink writes this file last, so it marks state that is whole.
    if saved := [path for folder in folders for path in folder.rglob("_metadata")]:
        newest = max(saved, key=lambda path: path.stat().st_mtime).parent.absolute()
        typer.echo(f"Going on from {newest}")
        steadfence("submit", "--from-savepoint", newest, *given)
        return
    # Only now, since a later push would undo the edits made in between.
    with TemporaryDirectory() as town:
        steadfence("simulate", "--out", town, "--minutes", "0.1")
        steadfence("fences", "push", Path(town, "fences.geojson"), *given)
    steadfence("submit", *given)


def steadfence(*arguments: str | Path) -> None:
    if code := subprocess.call([Path(sys.executable).with_name("steadfence"), *arguments]):
        raise typer.Exit(code)


if __name__ == "__main__":
    run_app(app)
