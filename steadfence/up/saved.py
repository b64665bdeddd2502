"""The job's checkpoints and savepoints in `up`'s folder, and the checksums that show when one is damaged.

Flink keeps no checksums, and would restore a file with a changed byte in it as if nothing were wrong.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import msgspec

METADATA = "_metadata"
"""Flink writes this file last, so it marks state that is complete."""
_SPARES = 2


class Saved:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.own = folder / "state"
        """Checkpoints, by job, and the savepoints that `up` took itself."""
        self.users = folder / "savepoints"
        """Those that the user asked for, which are never deleted."""
        self._sums_file = folder / "checksums.json"
        self._sums: dict[str, int] = {}
        # Without them, Flink's own reading is the only check.
        with suppress(OSError, ValueError):
            self._sums = msgspec.json.decode(self._sums_file.read_bytes(), type=dict[str, int])

    def states(self) -> list[Path]:
        """The folder of every complete checkpoint and savepoint."""
        patterns = [(self.own, "*/chk-*"), (self.own, "*"), (self.users, "*")]
        return [file.parent for top, within in patterns for file in sorted(top.glob(f"{within}/{METADATA}"))]

    def seal(self) -> None:
        """Notes the checksum of each file that Flink has finished since the last call."""
        sums = {name: found for name, found in self._sums.items() if (self._folder / name).exists()}
        with suppress(FileNotFoundError):  # Flink has just dropped a checkpoint. The next call goes on.
            for file in self._finished_files():
                if self._name(file) not in sums:
                    sums[self._name(file)] = _checksum(file)
        if sums != self._sums:
            draft = self._sums_file.with_suffix(".draft")
            draft.write_bytes(msgspec.json.encode(sums))
            draft.replace(self._sums_file)
            self._sums = sums

    def _finished_files(self) -> Iterator[Path]:
        for state in self.states():
            if self._name(state / METADATA) not in self._sums:
                yield from (file for file in state.iterdir() if file.is_file() and file.name != METADATA)
                if state.name.startswith("chk-"):
                    # A later file is of the next checkpoint, which Flink may still be writing.
                    completed_at = (state / METADATA).stat().st_mtime_ns
                    shared = state.parent.glob("shared/*")
                    yield from (file for file in shared if file.stat().st_mtime_ns < completed_at)
                yield state / METADATA

    def changed_file(self, files: Iterable[Path]) -> Path | None:
        """The first that no longer holds what it held when it was sealed."""
        sealed = (file for file in files if self._name(file) in self._sums)
        return next((file for file in sealed if _checksum(file) != self._sums[self._name(file)]), None)

    def _name(self, file: Path) -> str:
        return str(file.relative_to(self._folder))

    def adopt(self, savepoint: str) -> None:
        """Copies in the savepoint of a `steadfence stop --to` that has put it outside the folder."""
        path = Path(savepoint.removeprefix("file:")).resolve()
        if path.parent not in (self.own.resolve(), self.users.resolve()):
            with suppress(OSError):  # An older savepoint will then serve.
                shutil.copytree(path, self.own / path.name)

    def discard(self, state: Path) -> None:
        if state.is_relative_to(self.own):
            shutil.rmtree(state, ignore_errors=True)

    def tidy(self, job_id: str) -> None:
        """Keeps that job's checkpoints, and the newest of `up`'s savepoints as spares.

        Call it once the job has a checkpoint: its first needs nothing of what it was restored from. A job's
        checkpoints share their files, so one damaged file can spoil them all, but no savepoint.
        """
        savepoints = sorted(
            self.own.glob(f"savepoint-*/{METADATA}"), key=lambda file: file.stat().st_mtime_ns
        )
        kept = {job_id, *(file.parent.name for file in savepoints[-_SPARES:])}
        for other in self.own.iterdir():
            if other.is_symlink():
                other.unlink()
            elif other.name not in kept:
                self.discard(other)


def _checksum(file: Path) -> int:
    total = 0
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            total = crc32(block, total)
    return total
