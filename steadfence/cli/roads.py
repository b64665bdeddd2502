"""`steadfence roads`: the network along which the live job estimates silent devices."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from job.settings import load_settings
from state_schemas.config import Roads
from state_schemas.times import to_iso
from steadfence.cli.options import DryRunOption, SettingsOption
from steadfence.cli.terminal import show

if TYPE_CHECKING:
    from udfs.dropout.tiers.lines import Line

app = typer.Typer(help="Work with the live job's roads.", no_args_is_help=True)


@app.command()
def push(
    file: Annotated[Path, Argument(help="A GeoJSON file of lines.")],
    dry_run: DryRunOption = False,
    settings: SettingsOption = None,
) -> None:
    """Replace the live job's whole road network, with no restart."""
    from steadfence.readers.roads import read_roads

    found = read_roads(file)
    show([str(found)])
    _put_in_force(found.lines, dry_run, settings)


@app.command()
def remove(dry_run: DryRunOption = False, settings: SettingsOption = None) -> None:
    """Take the road network away from the live job."""
    _put_in_force([], dry_run, settings)


def _put_in_force(lines: list["Line"], dry_run: bool, settings: Path | None) -> None:
    from job.kafka.config_log import ConfigLog
    from udfs.config.messages import roads_message
    from udfs.dropout.tiers.lines import wkb_of

    log = ConfigLog(load_settings(settings).kafka)
    current = b""
    for edit in log.read("roads"):
        if isinstance(edit, Roads):
            current = edit.wkb
    if current == wkb_of(lines):
        log.wait()
        show(["Nothing to write."])
    elif dry_run:
        log.checked([roads_message(lines)])
        show(["Dry run: nothing was written."])
    else:
        show([f"In force since {to_iso(log.enact([roads_message(lines)]))}."])
