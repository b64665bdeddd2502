"""A process of `up`, which cannot outlive it."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from steadfence.repairs import PREFIX

_MOST_LOG_BYTES = 20 * 2**20
_LONGEST_PAUSE_S = 30
_STEADY_S = 60
# Its input is a pipe from `up`, which closes however `up` ends. It then kills its process group.
_TETHER = ["sh", "-c", "read _; kill -KILL 0"]


class Part:
    """It has a process group of its own, so Ctrl-C reaches `up` alone, which stops the parts in order."""

    def __init__(
        self, name: str, command: Sequence[str], env: Mapping[str, str], logs: Path, lock: int
    ) -> None:
        """It inherits `lock`, so that the next `up` cannot begin while it is still dying."""
        self.name, self._command, self.log = name, command, logs / f"{name.lower()}.log"
        self.failures = 0
        """In a row, each soon after its start."""
        self._env, self._lock = env, lock
        self._processes: tuple[subprocess.Popen[bytes], subprocess.Popen[bytes]] | None = None
        self._started_at = self._not_before = 0.0
        self._log_read_to = self.log.stat().st_size if self.log.exists() else 0

    @property
    def is_started(self) -> bool:
        return self._processes is not None

    @property
    def is_due(self) -> bool:
        return not self.is_started and time.monotonic() >= self._not_before

    def start(self) -> None:
        tether = subprocess.Popen(_TETHER, stdin=subprocess.PIPE, process_group=0)
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._env,
                process_group=tether.pid,
                pass_fds=[self._lock],
            )
        self._processes, self._started_at = (tether, process), time.monotonic()

    def ended(self) -> int | None:
        """Its exit status, once, if it has ended by itself."""
        if not self._processes or (status := self._processes[1].poll()) is None:
            return None
        self.kill()
        now = time.monotonic()
        self.failures = (self.failures if now - self._started_at < _STEADY_S else 0) + 1 if status else 0
        self._not_before = now + (min(2 ** (self.failures - 1) - 1, _LONGEST_PAUSE_S) if status else 1)
        return status

    def stop(self, patience_s: float) -> None:
        if self._processes:
            self._processes[1].terminate()
            with suppress(subprocess.TimeoutExpired):
                self._processes[1].wait(patience_s)
        self.kill()

    def kill(self) -> None:
        if self._processes:
            tether, process = self._processes
            with suppress(ProcessLookupError, PermissionError):  # macOS says the second of a dead group
                os.killpg(tether.pid, signal.SIGKILL)
            tether.communicate()
            process.wait()
            self._processes = None

    def last_words(self) -> str:
        """The last line of its log that is not part of a stack trace."""
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 16_000))
            lines = log.read().decode(errors="replace").splitlines()
        return next((line for line in reversed(lines) if line[:1].strip()), "")

    def new_repairs(self) -> list[str]:
        """What it has reported of damage since the last call."""
        if not self.log.exists():
            return []
        with self.log.open("rb") as log:
            log.seek(self._log_read_to)
            whole, end, _ = log.read().rpartition(b"\n")
        self._log_read_to += len(whole + end)
        lines = whole.decode(errors="replace").split("\n")
        return [line.removeprefix(PREFIX) for line in lines if line.startswith(PREFIX)]

    def rotate_log(self) -> None:
        if self.log.exists() and self.log.stat().st_size > _MOST_LOG_BYTES:
            shutil.copy(self.log, self.log.with_suffix(".log.1"))
            os.truncate(self.log, 0)
            self._log_read_to = 0
