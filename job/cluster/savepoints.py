"""Where a savepoint goes."""

from pathlib import Path
from urllib.parse import urlsplit

from job.live_settings import FlinkSettings


def savepoint_folder(given: str | None, flink: FlinkSettings) -> str | None:
    """None leaves it to the cluster."""
    folder = given or flink.savepoints
    return folder and as_url(folder)


def as_url(place: str) -> str:
    """Each Flink process would read a relative path in its own way."""
    return place if urlsplit(place).scheme else f"file://{Path(place).expanduser().absolute()}"
