"""`steadfence links`: who may be told of whom, in the live job."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from job.errors import UserError
from job.settings import load_settings
from state_schemas.config import Link
from state_schemas.times import to_iso
from steadfence.cli.options import DryRunOption, SettingsOption
from steadfence.cli.terminal import show
from udfs.admission.values import Refusal, read_id
from udfs.config.links import parse_link

app = typer.Typer(help="Work with the live job's links between people.", no_args_is_help=True)

_SHOWN = 50
"""A push may hold millions of links, so past this many lines of a kind it only counts."""

PersonArgument = Annotated[str, Argument(help="A person's id.", show_default=False)]


@app.command()
def push(
    file: Annotated[Path, Argument(help="A CSV or JSON Lines file of links.")],
    dry_run: DryRunOption = False,
    skip_refused: Annotated[
        bool, Option("--skip-refused", help="Push the usable rows, even if others are refused.")
    ] = False,
    settings: SettingsOption = None,
) -> None:
    """Add, change and remove the live job's links, with no restart. Those that the file lacks stay."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.standing import Standing
    from steadfence.readers.links import read_links
    from udfs.config.messages import link_message

    log, found = ConfigLog(load_settings(settings).kafka), read_links(file)
    show(f"refused    {refusal.origin}: {refusal.detail}" for refusal in found.refused[:_SHOWN])
    if len(found.refused) > _SHOWN:
        show([f"refused    and {len(found.refused) - _SHOWN:,} more"])
    if found.refused and not skip_refused:
        raise UserError(f"{file}: nothing was pushed. Mend the rows refused above, or add --skip-refused.")
    standing = Standing.of(log, "link").links
    edits = [
        link for link in found.links if standing.get((link.a, link.b)) != (None if link.removed else link)
    ]
    for link in edits[:_SHOWN]:
        verb = "remove" if link.removed else "change" if (link.a, link.b) in standing else "add"
        show([f"{verb:<10} {_described(link)}"])
    if len(edits) > _SHOWN:
        show([f"and {len(edits) - _SHOWN:,} more"])
    show([f"{len(edits):,} to edit, {len(found.links) - len(edits):,} unchanged"])
    if dry_run:
        show(["Dry run: nothing was written."])
    elif edits:
        show([f"In force since {to_iso(log.enact([link_message(link) for link in edits]))}."])
    else:
        log.wait()
        show(["Nothing to write."])


@app.command()
def remove(
    a: PersonArgument, b: PersonArgument, dry_run: DryRunOption = False, settings: SettingsOption = None
) -> None:
    """Unlink two people. If they are near each other, they depart at once."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.standing import Standing
    from udfs.config.messages import link_message

    try:
        removal = parse_link({"a": a, "b": b, "removed": True})
    except Refusal as refusal:
        raise UserError(f"That cannot be a link: {refusal.detail}. Give two people's ids.") from None
    log = ConfigLog(load_settings(settings).kafka)
    if (removal.a, removal.b) not in Standing.of(log, "link").links:
        raise UserError(
            f"{a!r} and {b!r} are not linked, so nothing was removed. `steadfence links list` shows who is."
        )
    show([f"remove     {_described(removal)}"])
    if dry_run:
        show(["Dry run: nothing was written."])
    else:
        show([f"In force since {to_iso(log.enact([link_message(removal)]))}."])


@app.command("list")
def list_links(
    person: Annotated[str | None, Argument(help="Only this person's links.", show_default=False)] = None,
    settings: SettingsOption = None,
) -> None:
    """Show the live job's links."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.standing import Standing

    links = Standing.of(ConfigLog(load_settings(settings).kafka), "link").links
    if person is not None:
        person = typed_id("person", person)
        links = {pair: link for pair, link in links.items() if person in pair}
    show(_described(links[pair]) for pair in sorted(links))
    show([f"{len(links):,} in force"])


def typed_id(kind: str, typed: str) -> str:
    """The id as fixes and links spell it."""
    try:
        found = read_id(f"The {kind}'s id", typed)
    except Refusal as refusal:
        raise UserError(f"{refusal.detail}. Check it.") from None
    if found is None:
        raise UserError(f"The {kind}'s id is empty. Give it as it is in the fixes.")
    return found


def _described(link: Link) -> str:
    if link.removed:
        return f"{link.a} and {link.b}"
    return (
        f"{link.a} and {link.b}: near_m {link.near_m:.12g}, far_m {link.far_m:.12g}, "
        f"cooldown_s {link.cooldown_s:.12g}, moved_s {link.moved_s:.12g}"
    )
