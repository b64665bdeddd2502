"""`steadfence notify`: try a `[notify]`, and send again what could not be delivered."""

from typing import Annotated

import typer
from typer import Argument

from job.errors import UserError
from job.settings import load_settings
from steadfence.cli.options import SettingsOption
from steadfence.cli.terminal import show

app = typer.Typer(help="Try notifications, and send again what was parked.", no_args_is_help=True)


@app.command()
def test(
    name: Annotated[str | None, Argument(help="The NAME of a [notify.NAME]. By default, all.")] = None,
    settings: SettingsOption = None,
) -> None:
    """Send a test message. It needs no running job."""
    from steadfence.notify.service import Service

    tables, failures = load_settings(settings).notify, []
    for own in _chosen(name, {one: one for one in tables}, "[notify.NAME]"):
        if failure := Service(None, own, tables[own]).send(
            f"This is a test. Alerts for {own} will come here.", set()
        ):
            failures.append(
                f"The test for {own} failed: {failure.why}. Check the host and the login in its url."
            )
        else:
            show([f"Sent a test message to {own}."])
    if failures:
        raise UserError("\n".join(failures))


@app.command()
def resend(
    name: Annotated[
        str | None, Argument(help="A table, such as notify.dispatch or webhooks.alerts. By default, all.")
    ] = None,
    settings: SettingsOption = None,
) -> None:
    """Send again each record that was parked, however stale, and has not been sent again before."""
    from steadfence.webhooks import parked
    from steadfence.webhooks.senders import Sender, senders_in

    loaded = load_settings(settings)
    senders, failures = senders_in(loaded), []
    names = {one.own_name: one.name for one in senders} | {one.name: one.name for one in senders}
    for own in _chosen(name, names, "[notify.NAME] or [webhooks.NAME]"):
        counts, failure = parked.resend(loaded.kafka, Sender(own), senders[Sender(own)])
        others = "".join(
            f" Passed over as {why}: {count:,}." for why, count in counts.items() if why != "sent"
        )
        show([f"{own}: sent {counts['sent']:,} again.{others}"])
        failures += [f"{own} still fails: {failure}. The rest stay parked."] * bool(failure)
    if failures:
        raise UserError("\n".join(failures))


def _chosen(name: str | None, names: dict[str, str], tables: str) -> list[str]:
    known = sorted(set(names.values()))
    if not known:
        raise UserError(f"The settings have no {tables}. Give --settings.")
    if name is not None and name not in names:
        raise UserError(f"The settings have no table for {name!r}. Give one of: {', '.join(known)}.")
    return known if name is None else [names[name]]
