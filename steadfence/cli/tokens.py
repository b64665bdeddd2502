"""`steadfence tokens`: who else may use the gateway."""

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from job.errors import UserError
from job.settings import load_settings
from steadfence.cli.options import SettingsOption
from steadfence.cli.terminal import show
from steadfence.gateway.tokens import Grant, digest_of, in_use, new_token, other_holder

app = typer.Typer(help="Work with the gateway's tokens.", no_args_is_help=True)


@app.command()
def make(
    scope: Annotated[
        Literal["device", "fleet", "read", "person"],
        Argument(help="To send as one device, to send for a fleet, to read everything, or to be one person."),
    ],
    subject: Annotated[
        str | None, Argument(help="The device's or the person's id.", show_default=False)
    ] = None,
    person: Annotated[str | None, Option(metavar="ID", help="Whose the device is.")] = None,
    name: Annotated[str | None, Option(help="A note for the list.")] = None,
    settings: SettingsOption = None,
) -> None:
    """Make a token, and print it this once."""
    from job.kafka.clients import write
    from job.kafka.config_log import ConfigLog
    from job.kafka.topics import ensure_topics
    from steadfence.editing.standing import Standing
    from steadfence.gateway.token_log import granting, read_grants

    kafka = load_settings(settings).kafka
    token, grant = new_token(scope, subject, person, name)
    ensure_topics(kafka, ["tokens"])
    if grant.person_id:
        row = Standing.of(ConfigLog(kafka), "device").roster.get(grant.subject)
        if holder := other_holder(grant, row.person_id if row else None, None, read_grants(kafka)):
            raise UserError(in_use(grant.subject, holder))
    write(kafka, [granting(kafka, grant)])
    show([f"Made {_described(grant)}. Keep the token now, since only its digest is stored:"], err=True)
    show([token])


@app.command("list")
def list_tokens(settings: SettingsOption = None) -> None:
    """Show each token's id, and what it may do."""
    from steadfence.gateway.token_log import read_grants

    grants = read_grants(load_settings(settings).kafka)
    show(f"{_described(grant)}, made {grant.made_at}" for grant in grants)
    show([f"{len(grants):,} in force"])


@app.command()
def revoke(
    id: Annotated[str, Argument(help="The token's id, or the token.", show_default=False)],
    settings: SettingsOption = None,
) -> None:
    """End a token, at every gateway."""
    from steadfence.gateway import token_log

    kafka = load_settings(settings).kafka
    revoked = token_log.revoke(kafka, lambda grant: id == grant.id or digest_of(id) == grant.digest)
    if not revoked:
        raise UserError("There is no such token. `steadfence tokens list` shows the ids.")
    show(f"Revoked {_described(grant)}." for grant in revoked)


def _described(grant: Grant) -> str:
    words = (
        grant.scope,
        grant.subject,
        grant.person_id and f"of {grant.person_id}",
        grant.name and f"({grant.name})",
    )
    return f"{grant.id}: {' '.join(filter(None, words))}"
