"""Makes a checkpoint restorable wherever its folder now lies."""

from pathlib import Path

from py4j.protocol import Py4JError
from pyflink.util.exceptions import JavaException

from job.errors import UserError
from job.jars import job_jars
from job.private_api import jvm, load_jars


class Unusable(UserError):
    """A checkpoint or savepoint cannot be restored, whatever else is mended."""


def stage(state: Path, staged: Path) -> dict[Path, int]:
    """Fills `staged` with metadata to restore from, and returns the files that it names, with their sizes.

    A checkpoint names its files by the full paths that they had when it was taken. It needs the JVM.
    """
    load_jars(job_jars())
    staged.mkdir(parents=True)
    try:
        files = dict(jvm().steadfence.Staging.stage(str(state), str(staged)))
    except (Py4JError, JavaException):
        raise Unusable("its _metadata cannot be read") from None
    return {Path(name): size for name, size in files.items()}
