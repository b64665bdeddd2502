"""Where a savepoint goes."""

from pathlib import Path
from urllib.parse import urlsplit

from job.live_settings import FlinkSettings


def savepoint_folder(given: str | None, flink: FlinkSettings) -> str | None:
    """None leaves it to the cluster. Each Flink process would read a relative path in its own way."""
    folder = given or flink.savepoints
    if folder is None or urlsplit(folder).scheme:
        return folder
    return f"file://{Path(folder).expanduser().absolute()}"
