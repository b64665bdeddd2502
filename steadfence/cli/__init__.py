"""The command line: one file a command."""

import typer
from rich.console import Console

from job.errors import UserError
from steadfence.cli import appointments, devices, fences, links, notify, roads, settings, tokens
from steadfence.cli.archive import archive
from steadfence.cli.backup import backup, restore
from steadfence.cli.explain import explain
from steadfence.cli.flink_home import flink_home
from steadfence.cli.forget import forget
from steadfence.cli.gateway import gateway
from steadfence.cli.places import places
from steadfence.cli.rejudge import rejudge
from steadfence.cli.repeats import refuse_repeats
from steadfence.cli.replay import replay
from steadfence.cli.report import report
from steadfence.cli.run import run
from steadfence.cli.savepoint import savepoint
from steadfence.cli.send import send
from steadfence.cli.simulate import simulate
from steadfence.cli.status import status
from steadfence.cli.stop import stop
from steadfence.cli.submit import jars, submit
from steadfence.cli.tail import tail
from steadfence.cli.tune import tune
from steadfence.cli.up import up
from steadfence.cli.visits import stops, trips, visits
from steadfence.cli.watch import watch

app = typer.Typer(
    help="Geofence events that a person would agree happened.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(run)
app.command()(report)
app.command()(simulate)
app.command()(tune)
app.command()(up)
app.command()(send)
app.command()(tail)
app.command()(submit)
app.command()(jars)
app.command()(status)
app.command()(savepoint)
app.command()(stop)
app.command()(replay)
app.command()(archive)
app.command()(flink_home)
app.command()(forget)
app.command()(watch)
app.command()(gateway)
app.command()(visits)
app.command()(stops)
app.command()(trips)
app.command()(places)
app.command()(explain)
app.command()(rejudge)
app.command()(backup)
app.command()(restore)
app.add_typer(fences.app, name="fences")
app.add_typer(links.app, name="links")
app.add_typer(devices.app, name="devices")
app.add_typer(appointments.app, name="appointments")
app.add_typer(notify.app, name="notify")
app.add_typer(roads.app, name="roads")
app.add_typer(settings.app, name="settings")
app.add_typer(tokens.app, name="tokens")


def main() -> None:
    run_app(app)


def run_app(chosen: typer.Typer) -> None:
    refuse_repeats(chosen)
    try:
        chosen()
    except UserError as error:
        Console(stderr=True).print(f"Error: {error}", markup=False, highlight=False, soft_wrap=True)
        raise SystemExit(1) from None
