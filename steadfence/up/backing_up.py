"""A backup of `up`'s folder: a zip file, whose checksums and list of contents show any damage.

While `up` runs, the parts are taken in an order that makes them fit. The savepoint, the history and the archive come
first, and Kafka last, so Kafka holds all that follows each of them. After a restore, each catches up as after a crash.
"""

import os
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import msgspec

from job.cluster.rest import Cluster
from job.cluster.savepoints import take_savepoint
from job.errors import UserError
from job.running import running_settings
from job.settings import read_settings
from state_schemas.release import VERSION
from state_schemas.times import to_iso
from steadfence.audit.archive import held
from steadfence.keeping import store
from steadfence.up.folder import HISTORY, MARK, Folder, claimed
from steadfence.up.remembered import SETTINGS
from steadfence.up.restoring import MANIFEST, Manifest, require_whole

_NEEDLESS = (
    MARK,
    "logs/*",
    f"{HISTORY}/view.sqlite*",
    f"{HISTORY}/damaged-history-*",
    "kafka/data.pid",
    ".*",
)
_CHANGING = ("state/*", "checksums.json", "kafka/*", f"{HISTORY}/*")
_BLOCK = 2**20
# Its input is a pipe from this process, so the broker goes on however this process ends.
_PAUSE = 'trap "" INT TERM HUP; kill -STOP "$1" && echo paused; read _; kill -CONT "$1"'


class _Packer:
    def __init__(self, file: ZipFile) -> None:
        self._file, self.sizes = file, dict[str, int]()

    def add(self, path: Path, name: str, size: int | None = None) -> None:
        """With a `size`, only that much of a file that is still growing."""
        self._file.compression = ZIP_STORED if name.endswith(".parquet") else ZIP_DEFLATED
        with path.open("rb") as source, self._file.open(name, "w", force_zip64=True) as target:
            left = self.sizes[name] = os.fstat(source.fileno()).st_size if size is None else size
            while left:
                if not (block := source.read(min(left, _BLOCK))):
                    raise UserError(f"{name} shrank while it was being copied. Run this again.")
                left -= target.write(block)

    def add_all(self, folder: Path, within: str = "", but: tuple[str, ...] = ()) -> None:
        for path in _files(folder):
            name = path.relative_to(folder).as_posix()
            if not any(fnmatch(name, pattern) for pattern in but):
                self.add(path, within + name)


def back_up(data: Path, target: Path) -> Manifest:
    data = data.expanduser().resolve()
    if not (data / MARK).exists() or not (data / SETTINGS).exists():
        raise UserError(f"{data} is not a folder of `steadfence up`. Give its --data.")
    if target.resolve().is_relative_to(data):
        raise UserError(f"A backup inside {data} would be lost with it. Choose another place.")
    require_whole(data)
    target.touch(0o600)
    with target.open("wb") as raw:
        with ZipFile(raw, "w", compresslevel=1) as file:
            packer = _Packer(file)
            if data / SETTINGS in running_settings():
                taken_at = _add_running(data, packer)
            else:
                with claimed(data):
                    taken_at = time.time_ns() // 1_000_000
                    packer.add_all(data, but=_NEEDLESS)
            manifest = Manifest(VERSION, to_iso(taken_at), packer.sizes)
            file.writestr(MANIFEST, msgspec.json.encode(manifest))
        raw.flush()
        os.fsync(raw.fileno())
    return manifest


def _add_running(data: Path, packer: _Packer) -> int:
    """Returns the time up to which it has every fix that was acknowledged."""
    settings, history = read_settings(data / SETTINGS), data / HISTORY
    cluster = Cluster(settings.flink.url)
    job = cluster.running(settings.kafka.prefix)
    # It is on the same disk, for the hard links, and has a name that Flink can take.
    with TemporaryDirectory(dir=Folder(data, 0).plain, prefix=".backup-") as name:
        scratch = Path(name)
        savepoint = Path(
            take_savepoint(cluster, job.id, f"file://{scratch}", stop=False).removeprefix("file:")
        )
        packer.add_all(savepoint, f"state/{savepoint.name}/")
        with store.reading(history) as source, closing(sqlite3.connect(scratch / store.FILE)) as copy:
            source.backup(copy)
        packer.add(scratch / store.FILE, f"{HISTORY}/{store.FILE}")
        if (history / store.ARCHIVE).exists():
            with held(history / store.ARCHIVE):
                packer.add_all(history / store.ARCHIVE, f"{HISTORY}/{store.ARCHIVE}/")
        packer.add_all(data, but=(*_NEEDLESS, *_CHANGING))
        with _paused(int((data / "kafka/data.pid").read_text())):
            taken_at, sizes = time.time_ns() // 1_000_000, _snapshot(data / "kafka/data", scratch / "kafka")
        for path, size in sizes.items():
            packer.add(scratch / "kafka" / path, f"kafka/data/{path.as_posix()}", size)
    return taken_at


@contextmanager
def _paused(pid: int) -> Iterator[None]:
    """Kafka's files then hold what a power cut would leave, which it knows how to recover from."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        ["sh", "-c", _PAUSE, "pause", str(pid)], stdin=pipe, stdout=pipe, start_new_session=True
    ) as pause:
        if not (pause.stdout and pause.stdout.readline()):
            raise UserError("Kafka is not running. Wait until `up` has started it again.")
        time.sleep(0.05)  # for writes that were under way
        yield


def _snapshot(source: Path, target: Path) -> dict[Path, int]:
    """A log is only ever added to, so a link and its present size stand for a copy. The other files are small."""
    sizes = {}
    for path in _files(source):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.hardlink_to(path) if path.suffix == ".log" else shutil.copyfile(path, copy)
        sizes[path.relative_to(source)] = copy.stat().st_size
    return sizes


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
