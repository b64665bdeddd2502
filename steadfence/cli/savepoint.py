"""`steadfence savepoint`: save the live job's state, and let it run on."""

from typing import Annotated

import typer

from job.cluster.rest import Cluster
from job.cluster.savepoints import savepoint_folder, take_savepoint
from job.settings import load_settings
from steadfence.cli.options import SettingsOption

FolderOption = Annotated[
    str | None,
    typer.Option(
        "--to",
        metavar="FOLDER",
        help="Where every Flink process can write. By default flink.savepoints, or the cluster's own.",
    ),
]


def savepoint(settings: SettingsOption = None, folder: FolderOption = None) -> None:
    """Take a savepoint of the live job, and print its path."""
    loaded = load_settings(settings)
    cluster = Cluster(loaded.flink.url)
    job = cluster.running(loaded.kafka.prefix)
    typer.echo(take_savepoint(cluster, job.id, savepoint_folder(folder, loaded.flink), stop=False))
