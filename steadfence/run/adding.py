"""Adds a resumed run's results to the folder, wholly or not at all.

All is first put beside the results, and one rename then decides. What follows can be repeated, so if a power cut
stops it halfway, the next run finishes it.
"""

import fcntl
import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from job.errors import UserError
from steadfence.inputs import Inputs
from steadfence.run.results import REPORT

_DRAFT, _DECIDED, _PLAN = ".adding-draft", ".adding", "plan.json"


@contextmanager
def alone_in(out: Path) -> Iterator[None]:
    folder = os.open(out, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"Another run is writing to {out}. Wait for it to end.") from None
        _finish(out)
        yield
    finally:
        os.close(folder)


def add(out: Path, new: Path, keep: dict[str, int]) -> None:
    """The files in `new` that `keep` names follow that many bytes of their namesakes. Others take their place."""
    (new / _PLAN).write_bytes(msgspec.json.encode(keep))
    try:
        shutil.copytree(new, out / _DRAFT)
        for path in (out / _DRAFT).rglob("*"):
            _sync(path)
        with _undisturbed():
            (out / _DRAFT).rename(out / _DECIDED)
            _finish(out)
    except OSError as error:
        raise UserError(
            f"Cannot add to the results in {out}: {error}. Make room, and run this again."
        ) from None
    finally:
        shutil.rmtree(out / _DRAFT, ignore_errors=True)


def _finish(out: Path) -> None:
    decided = out / _DECIDED
    if (decided / _PLAN).is_file():
        keep = msgspec.json.decode((decided / _PLAN).read_bytes(), type=dict[str, int])
        _make_room_for_fixes(Inputs(out).fixes_path)
        for path in sorted(path for path in decided.rglob("*") if path.is_file() and path.name != _PLAN):
            name = path.relative_to(decided).as_posix()
            if name not in keep:
                path.replace(out / name)
                continue
            (out / name).touch()  # An earlier release may not have had the stream.
            with (out / name).open("r+b") as target, path.open("rb") as more:
                target.seek(target.truncate(keep[name]))
                shutil.copyfileobj(more, target)
            _sync(out / name)
        (out / REPORT).unlink(missing_ok=True)  # It would show the results without these.
        (decided / _PLAN).unlink()
    for left in (decided, out / _DRAFT):
        shutil.rmtree(left, ignore_errors=True)


def _make_room_for_fixes(fixes: Path) -> None:
    """The first run's one file becomes a folder, with a file for each run."""
    folder = fixes.with_suffix(".runs")
    if fixes.is_file():
        folder.mkdir(exist_ok=True)
        fixes.rename(folder / part_of(1))
    if folder.is_dir():
        folder.rename(fixes)


def part_of(run: int) -> str:
    return f"{run:06}.parquet"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _undisturbed() -> Iterator[None]:
    before = {
        number: signal.signal(number, signal.SIG_IGN)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
