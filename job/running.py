"""Where each `steadfence up` of this user says that it runs, so that the other commands can find it."""

import fcntl
import os
from pathlib import Path

LOCK, LINK = "running", "data"
"""What each run's folder holds: a file that is locked while it lasts, and a link to its data folder."""
LINK_PATTERN = f"steadfence/up/*/{LINK}"


def runs_folder() -> Path:
    """It has a folder for each run."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state").absolute() / "steadfence/up"


def running_settings() -> list[Path]:
    """The settings file of each."""
    return sorted(
        (lock.parent / LINK / "settings.toml").resolve()
        for lock in runs_folder().glob(f"*/{LOCK}")
        if _is_held(lock)
    )


def _is_held(lock: Path) -> bool:
    try:
        with lock.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
