"""`flink run -pym job`: the live job, with Flink's own client choosing the cluster, parallelism and savepoint."""

from typing import Annotated

import typer

from job.kafka_sources import accepted_gaps
from job.live import start_under_flink_run
from job.settings import load_settings
from steadfence.cli import run_app
from steadfence.cli.options import SettingsOption
from steadfence.cli.submit import AcceptGapOption

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def live(
    settings: SettingsOption = None,
    start_empty: Annotated[bool, typer.Option("--start-empty", help="Start over earlier output.")] = False,
    accept_gap: AcceptGapOption = None,
) -> None:
    start_under_flink_run(load_settings(settings), start_empty, accepted_gaps(accept_gap or []))


def main() -> None:
    run_app(app)
