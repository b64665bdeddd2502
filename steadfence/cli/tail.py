"""`steadfence tail`: the live job's output."""

from itertools import islice
from typing import Annotated

import typer
from typer import Option

from job.errors import UserError
from job.settings import load_settings
from state_schemas.outputs import STREAMS
from steadfence.cli.options import SettingsOption
from steadfence.cli.terminal import show

_USUAL = ("events", "proximity", "signal", "rejected")

Only = Annotated[list[str] | None, Option(metavar="ID", help="Only this one's. May be repeated.")]


def tail(
    stream: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"May be repeated. By default: {', '.join(_USUAL)}.")
    ] = None,
    device: Only = None,
    fence: Only = None,
    person: Only = None,
    from_start: Annotated[
        bool, Option("--from-start", help="Begin with the oldest that Kafka holds.")
    ] = False,
    count: Annotated[int | None, Option(min=1, max=10**12, help="End after this many.")] = None,
    as_json: Annotated[bool, Option("--json", help="Each record as its topic has it.")] = False,
    settings: SettingsOption = None,
) -> None:
    """Print the live job's events as they are written, until Ctrl-C."""
    from steadfence.tailing import following, line_of, once_each

    streams = [name.strip() for names in stream or _USUAL for name in names.split(",")]
    for name in streams:
        if name not in STREAMS:
            raise UserError(f"--stream cannot be {name!r}. Use: {', '.join(STREAMS)}.")
    wanted = {"device": device or [], "fence": fence or [], "person": person or []}
    with following(load_settings(settings).kafka, streams, from_start) as records:
        show([f"Following {', '.join(streams)}."], err=True)
        for written in islice(once_each(records, wanted), count):
            typer.echo(written.value) if as_json else show([line_of(written)])
