"""`steadfence submit` and `jars`."""

from typing import Annotated

import typer
from typer import Option

from job.settings import load_settings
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
) -> None:
    """Start the live job on a Flink cluster."""
    from job import live
    from job.kafka_sources import accepted_gaps

    chosen = load_settings(settings)
    accepted = accepted_gaps(accept_gap or [])
    job_id = live.submit(
        chosen, from_savepoint, start_empty, parallelism or chosen.flink.parallelism, accepted
    )
    typer.echo(f"{chosen.kafka.prefix} is running as job {job_id}, and has taken its first checkpoint.")


def jars() -> None:
    """Fetch and build the live job's jars ahead of time, and print their paths."""
    from job.jars import job_jars, track_jar

    typer.echo("\n".join(map(str, [*job_jars(), track_jar()])))
