"""Where a savepoint goes."""

from pathlib import Path
from urllib.parse import urlsplit

from job.cluster.rest import Cluster
from job.live_settings import FlinkSettings
from job.running import LINK_PATTERN


def savepoint_folder(given: str | None, flink: FlinkSettings) -> str | None:
    """None leaves it to the cluster."""
    folder = given or flink.savepoints
    return folder and as_url(folder)


def take_savepoint(cluster: Cluster, job_id: str, folder: str | None, stop: bool) -> str:
    """Returns a path that lasts."""
    asked = folder or cluster.config().get("execution.checkpointing.savepoint-dir", "")
    real = real_path(asked)  # It is looked up first, since an `up` removes its link soon after its job stops.
    taken = cluster.stop(job_id, folder) if stop else cluster.savepoint(job_id, folder)
    return taken if real == asked else f"{real}/{taken.rpartition('/')[2]}"


def real_path(place: str) -> str:
    """Follows the link through which the Flink of an `up` reaches its data folder. Other places stay as they are."""
    path = Path(place.removeprefix("file:"))
    is_linked = any(above.match(LINK_PATTERN) and above.is_symlink() for above in path.parents)
    return f"file:{path.resolve()}" if is_linked else place


def as_url(place: str) -> str:
    """Each Flink process would read a relative path in its own way."""
    return place if urlsplit(place).scheme else f"file://{Path(place).expanduser().absolute()}"
