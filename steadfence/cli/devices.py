"""`steadfence devices`: the live job's roster."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from job.errors import UserError
from job.settings import load_settings
from steadfence.cli.options import DryRunOption, SettingsOption, SkipRefusedOption
from steadfence.cli.row_edits import carry_out, require_usable, typed_id
from steadfence.cli.terminal import show

app = typer.Typer(help="Work with the live job's roster of devices.", no_args_is_help=True)


@app.command()
def push(
    file: Annotated[Path, Argument(help="A roster in CSV, JSON or JSON Lines.")],
    dry_run: DryRunOption = False,
    prune: Annotated[bool, Option("--prune", help="Also remove the rows that the file lacks.")] = False,
    skip_refused: SkipRefusedOption = False,
    settings: SettingsOption = None,
) -> None:
    """Add, change and remove rows of the roster, with no restart."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.row_edits import plan_roster
    from steadfence.editing.standing import Standing
    from steadfence.readers.roster import read_roster

    if prune and skip_refused:
        raise UserError("--prune could remove a row that is only mistyped. Leave out --skip-refused.")
    log, found = ConfigLog(load_settings(settings).kafka), read_roster(file)
    require_usable(file, found.refused, skip_refused)
    carry_out(log, plan_roster(Standing.of(log, "device"), found.listings, prune), dry_run)


@app.command("list")
def list_devices(settings: SettingsOption = None) -> None:
    """Show the roster."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.row_edits import described
    from steadfence.editing.standing import Standing

    roster = Standing.of(ConfigLog(load_settings(settings).kafka), "device").roster
    show(described(roster[name]) for name in sorted(roster))
    show([f"{len(roster):,} in force"])


@app.command()
def remove(
    ids: Annotated[list[str], Argument(help="The devices' ids.", show_default=False)],
    dry_run: DryRunOption = False,
    settings: SettingsOption = None,
) -> None:
    """Take devices out of the roster. They are still tracked, by what their fixes carry."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.row_edits import plan_unlisting
    from steadfence.editing.standing import Standing

    log, names = ConfigLog(load_settings(settings).kafka), [typed_id("device", name) for name in ids]
    carry_out(log, plan_unlisting(Standing.of(log, "device"), names), dry_run)
