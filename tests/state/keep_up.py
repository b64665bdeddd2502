"""Keeps the folder of an `up` that was stopped with Ctrl-C, and what the same release shows when it carries on.

Once for each state format: python -m tests.state.keep_up
"""

import json
import os
import shutil
import signal
import tarfile
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from state_schemas.codec import FORMAT
from tests.state import up_story
from tests.state.carrying_on import without_folder
from tests.up.running import Up


@contextmanager
def started(folder, archive=None):
    """An `up` with its own home for what lasts only as long as a run, on a copy of the archived folder."""
    up = Up(folder)
    if archive:
        with tarfile.open(archive) as packed:
            packed.extractall(up.data, filter="data")
    try:
        yield up.start("--port", str(up.port))
    finally:
        up.kill()


def main():
    target = Path(__file__).with_name(f"up-{FORMAT}")
    target.mkdir()
    with TemporaryDirectory() as scratch, started(Path(scratch)) as up:
        tokens = up_story.begin(up)
        up.process.send_signal(signal.SIGINT)
        assert up.process.wait(90) == 0
        pack(up, target / "folder.tar.xz")
    with TemporaryDirectory() as scratch, started(Path(scratch), target / "folder.tar.xz") as up:
        follows = up_story.carry_on(up, tokens)
    for name, content in (("tokens", tokens), ("follows", follows)):
        (target / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")


def pack(up, archive):
    shutil.rmtree(up.data / "logs")
    for path in [up.data / "kafka/server.properties", *up.data.glob("state/*/_metadata")]:
        written = path.stat()
        path.write_bytes(without_folder(path.read_bytes(), up.folder))
        os.utime(path, ns=(written.st_atime_ns, written.st_mtime_ns))
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(
            up.data, ".", filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False)
        )


if __name__ == "__main__":
    main()
