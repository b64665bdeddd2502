"""Send fixes to the live job in real time, from a fleet among the fences of `steadfence simulate`."""

import time
from typing import Annotated

import typer

from job.settings import load_settings
from steadfence.cli import run_app
from steadfence.cli.options import SettingsOption
from steadfence.sending import send_fixes
from steadfence.simulate import Fleet, Scenario

MONTH_S = 31 * 86_400

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command(help=__doc__)
def feed(
    settings: SettingsOption = None,
    devices: Annotated[int, typer.Option(min=1, max=100_000)] = 50,
    seconds: Annotated[int, typer.Option(min=1, max=MONTH_S)] = MONTH_S,
) -> None:
    fleet = Fleet(Scenario(devices=devices, seconds=seconds, start=int(time.time()) * 1000))
    send_fixes(load_settings(settings).kafka, fleet.fixes(), paced=True)


if __name__ == "__main__":
    run_app(app)
