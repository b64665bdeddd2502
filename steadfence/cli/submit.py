"""`steadfence submit` and `jars`."""

from typing import Annotated

import typer
from typer import Option

from job.errors import UserError
from job.settings import load_settings
from state_schemas.release import FIRST_VERSION
from state_schemas.times import to_iso
from steadfence.cli.options import SettingsOption

AcceptGapOption = Annotated[
    list[str] | None,
    Option(
        metavar="TOPIC:PARTITION:FROM-TO", help="Go on past input that is gone. A refusal names the gaps."
    ),
]


def submit(
    settings: SettingsOption = None,
    from_savepoint: Annotated[
        str | None, Option(help="A savepoint or checkpoint, as the cluster sees it.")
    ] = None,
    start_empty: Annotated[
        bool, Option("--start-empty", help="Start with no state over earlier output.")
    ] = False,
    parallelism: Annotated[int | None, Option(min=1, max=720, help="In place of flink.parallelism.")] = None,
    accept_gap: AcceptGapOption = None,
    going_back: Annotated[
        bool,
        Option(
            "--going-back",
            help=f"Start nothing. Log that release {FIRST_VERSION} goes on from the savepoint.",
        ),
    ] = False,
) -> None:
    """Start the live job on a Flink cluster."""
    from job import live
    from job.kafka.config_log import ConfigLog
    from job.kafka_sources import accepted_gaps
    from job.release_log import log_start

    chosen = load_settings(settings)
    if going_back:
        if not from_savepoint:
            raise UserError(
                f"--going-back needs the --from-savepoint that release {FIRST_VERSION} will be given."
            )
        live.require_stopped(chosen)
        start = log_start(ConfigLog(chosen.kafka), chosen.kafka, FIRST_VERSION, from_savepoint)
        typer.echo(
            f"Logged that {start.version} decides from {to_iso(start.decides_from)}. Now submit with it."
        )
        return
    accepted = accepted_gaps(accept_gap or [])
    job_id = live.submit(
        chosen, from_savepoint, start_empty, parallelism or chosen.flink.parallelism, accepted
    )
    typer.echo(f"{chosen.kafka.prefix} is running as job {job_id}, and has taken its first checkpoint.")


def jars() -> None:
    """Fetch and build the live job's jars ahead of time, and print their paths."""
    from job.jars import job_jars, track_jar

    typer.echo("\n".join(map(str, [*job_jars(), track_jar()])))
