"""`steadfence stop`: end the live job so that it can go on later."""

import typer

from job.cluster.rest import Cluster
from job.cluster.savepoints import savepoint_folder, take_savepoint
from job.settings import load_settings
from steadfence.cli.options import SettingsOption
from steadfence.cli.savepoint import FolderOption


def stop(settings: SettingsOption = None, folder: FolderOption = None) -> None:
    """Stop the live job with a savepoint, and print its path. Open visits and votes stay open."""
    loaded = load_settings(settings)
    cluster = Cluster(loaded.flink.url)
    job = cluster.running(loaded.kafka.prefix)
    typer.echo(take_savepoint(cluster, job.id, savepoint_folder(folder, loaded.flink), stop=True))
    typer.echo("Stopped. To go on, give that path to: steadfence submit --from-savepoint", err=True)
