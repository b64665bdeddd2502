"""The jars that a pom names, fetched once with Maven."""

import os
import re
import subprocess
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from job.errors import UserError

_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_TIMEOUT_S = 900


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "steadfence/jars"


def no_cache(error: OSError) -> UserError:
    return UserError(
        f"Cannot keep jars in {cache_folder()}: {error.strerror}. Set XDG_CACHE_HOME to a writable folder."
    )


def fetch(pom: Path) -> Path:
    """The folder that holds the pom's runtime jars, and nothing else."""
    cache = cache_folder()
    folder = cache / sha256(pom.read_bytes()).hexdigest()[:16]
    if folder.is_dir():
        return folder
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache, prefix=".fetching-") as scratch:
            jars = Path(scratch, "jars")
            jars.mkdir()
            _copy_jars(pom, jars)
            jars.rename(folder)
    except OSError as error:
        if not folder.is_dir():  # or another process got there first
            raise no_cache(error) from None
    return folder


def _copy_jars(pom: Path, jars: Path) -> None:
    # Maven runs on a copy, since the pom's own folder may be read-only.
    (jars.parent / "pom.xml").write_bytes(pom.read_bytes())
    command = ["mvn", "--batch-mode", "--quiet", _COPY, "-DincludeScope=runtime", "-DoutputDirectory=jars"]
    try:
        done = subprocess.run(command, cwd=jars.parent, capture_output=True, text=True, timeout=_TIMEOUT_S)
    except FileNotFoundError:
        raise UserError(
            f"The jars of {pom} are fetched with Maven, and mvn is not on the PATH. Install Maven."
        ) from None
    except subprocess.TimeoutExpired:
        raise UserError(
            f"Maven did not fetch the jars of {pom} in {_TIMEOUT_S} s. Check the network and try again."
        ) from None
    if done.returncode:
        said = re.sub(r"\x1b\[[\d;]*m", "", done.stdout + done.stderr).strip().splitlines()
        raise UserError(
            f"Maven could not fetch the jars of {pom}. Check the network and ~/.m2/settings.xml. It said:\n"
            + "\n".join(said[:3])
        )
