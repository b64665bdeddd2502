"""`steadfence links`: who may be told of whom, in the live job."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from job.errors import UserError
from job.settings import load_settings
from steadfence.cli.options import DryRunOption, SettingsOption, SkipRefusedOption
from steadfence.cli.row_edits import carry_out, require_usable, typed_id
from steadfence.cli.terminal import show
from udfs.admission.values import Refusal
from udfs.config.links import parse_link

app = typer.Typer(help="Work with the live job's links between people.", no_args_is_help=True)

PersonArgument = Annotated[str, Argument(help="A person's id.", show_default=False)]


@app.command()
def push(
    file: Annotated[Path, Argument(help="Links in CSV, JSON or JSON Lines.")],
    dry_run: DryRunOption = False,
    skip_refused: SkipRefusedOption = False,
    settings: SettingsOption = None,
) -> None:
    """Add, change and remove the live job's links, with no restart. Those that the file lacks stay."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.row_edits import plan_links
    from steadfence.editing.standing import Standing
    from steadfence.readers.links import read_links

    log, found = ConfigLog(load_settings(settings).kafka), read_links(file)
    require_usable(file, found.refused, skip_refused)
    carry_out(log, plan_links(Standing.of(log, "link"), found.links), dry_run)


@app.command()
def remove(
    a: PersonArgument, b: PersonArgument, dry_run: DryRunOption = False, settings: SettingsOption = None
) -> None:
    """Unlink two people, both ways. If they are near each other, they depart at once."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.row_edits import plan_links
    from steadfence.editing.standing import Standing

    try:
        removal = parse_link({"a": a, "b": b, "removed": True})
    except Refusal as refusal:
        raise UserError(f"That cannot be a link: {refusal.detail}. Give two people's ids.") from None
    log = ConfigLog(load_settings(settings).kafka)
    plan = plan_links(Standing.of(log, "link"), [removal])
    if not plan.edits:
        raise UserError(
            f"{a!r} and {b!r} are not linked, so nothing was removed. `steadfence links list` shows who is."
        )
    carry_out(log, plan, dry_run)


@app.command("list")
def list_links(
    person: Annotated[str | None, Argument(help="Only this person's links.", show_default=False)] = None,
    settings: SettingsOption = None,
) -> None:
    """Show the live job's links."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.row_edits import described
    from steadfence.editing.standing import Standing

    wanted = None if person is None else typed_id("person", person)
    links = Standing.of(ConfigLog(load_settings(settings).kafka), "link").links
    pairs = sorted(pair for pair in links if wanted in (None, *pair))
    show(described(links[pair]) for pair in pairs)
    show([f"{len(pairs):,} in force"])
