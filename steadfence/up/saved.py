"""The job's checkpoints and savepoints in `up`'s folder."""

import shutil
from pathlib import Path

from job.errors import UserError


class Saved:
    def __init__(self, folder: Path) -> None:
        self.own = folder / "state"
        """Checkpoints, by job, and the savepoint of the last stop."""
        self.users = folder / "savepoints"
        """Those that the user asked for, which are never deleted."""
        self._mark = folder / "has-state"

    def newest(self) -> Path | None:
        """None if no job here has ever completed a checkpoint, and so none has committed anything."""
        # Flink writes this file last, so it marks state that is whole.
        whole = [
            *self.own.glob("*/_metadata"),
            *self.own.glob("*/chk-*/_metadata"),
            *self.users.glob("*/_metadata"),
        ]
        if not whole and self._mark.exists():
            raise UserError(
                f"The job's state is gone from {self.own.resolve()}. Put it back, or delete "
                f"{self._mark.resolve()} to judge the fixes that Kafka holds again, which repeats their events."
            )
        return max(whole, key=lambda file: file.stat().st_mtime_ns).parent if whole else None

    def note(self, savepoint: str) -> None:
        """Of `steadfence stop`, which may have put it anywhere."""
        link = self.own / "stopped"
        link.unlink(missing_ok=True)
        link.symlink_to(savepoint.removeprefix("file:"))

    def keep_only(self, job_id: str) -> None:
        """Call it once that job has a checkpoint: its first needs nothing of what it was restored from."""
        self._mark.touch()
        for other in self.own.iterdir():
            if other.is_symlink():
                other.unlink()
            elif other.name != job_id:
                shutil.rmtree(other)
