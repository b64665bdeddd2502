"""The folder in which `up` keeps everything, and its claim on it."""

import fcntl
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import IO

from job.errors import UserError
from job.running import LINK, LOCK, runs_folder

MARK, HISTORY = "steadfence-up.lock", "history"
_DYING_S = 3


def usual_folder(demo: bool) -> Path:
    """The demo has its own, so that made-up vans never mix with real ones."""
    shared = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    return shared / "steadfence" / ("demo" if demo else "live")


class Folder:
    def __init__(self, path: Path, lock: int) -> None:
        self.path, self.lock = path, lock
        self.run = runs_folder() / blake2b(bytes(path), digest_size=6).hexdigest()
        """For what lasts only as long as this run."""
        self.plain = self.run / LINK
        """A link to `path`, since Flink and Kafka take only some names."""

    def read(self, name: str) -> str:
        file = self.path / name
        return file.read_text().strip() if file.exists() else ""

    def write(self, name: str, text: str) -> None:
        """Whole or not at all, and for this user's eyes alone."""
        draft = self.path / f".{name}.draft"
        with open(
            draft, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)
        ) as file:
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path / name)

    def kept(self, name: str, make: Callable[[], str]) -> str:
        if not self.read(name):
            self.write(name, make())
        return self.read(name)


@contextmanager
def claimed(given: Path) -> Iterator[Folder]:
    path = given.expanduser().resolve()
    with ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            if not (path / MARK).exists() and any(one.name != "lost+found" for one in path.iterdir()):
                raise UserError(f"{path} holds other files. Give --data a new or empty folder.")
            lock = stack.enter_context((path / MARK).open("a"))
            taken = f"Another `steadfence up` is using {path}. Stop it, or give another --data."
            _hold(lock, taken)
            path.chmod(0o700)
            folder = Folder(path, lock.fileno())
            folder.run.mkdir(mode=0o700, parents=True, exist_ok=True)
            running = stack.enter_context((folder.run / LOCK).open("a"))
            _hold(running, taken)
            stack.callback(shutil.rmtree, folder.run, ignore_errors=True)
            folder.plain.unlink(missing_ok=True)
            folder.plain.symlink_to(path)
            (path / "logs").mkdir(exist_ok=True)
        except OSError as error:
            raise UserError(
                f"Cannot write to {error.filename}: {error.strerror}. Choose another --data, or XDG_STATE_HOME."
            ) from None
        yield folder


def _hold(file: IO[str], refusal: str) -> None:
    deadline = time.monotonic() + _DYING_S
    while True:
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise UserError(refusal) from None
            time.sleep(0.05)
