"""The jars that ship with the job: Flink's Kafka connector, its zstd library, and our own Java in flink-conf/."""

import subprocess
from hashlib import blake2b
from importlib.resources import files
from pathlib import Path
from shutil import make_archive
from tempfile import TemporaryDirectory

from job.errors import UserError
from job.flink_conf import FLINK_CONF
from job.jvm import jdk_tool
from job.maven import cache_folder, fetch, no_cache

S3_SCHEMES = ("s3://", "s3p://")

_FLINK = Path(str(files("pyflink")))


def job_jars() -> list[Path]:
    """Those of the live job, but for `track_jar`. They are fetched and compiled on first use, and then cached."""
    fetched = fetch(FLINK_CONF / "pom.xml")
    return [
        *sorted(fetched.glob("*.jar")),
        _compiled("src", f"steadfence-{fetched.name}", [fetched, _FLINK / "lib"]),
    ]


def s3_jar() -> Path:
    return next(fetch(FLINK_CONF / "s3/pom.xml").glob("*.jar"))


def track_jar() -> Path:
    """It needs nothing but Flink, so a run on files fetches nothing."""
    return _compiled("track", "track", [_FLINK / "lib", _FLINK / "opt"])


def _compiled(folder: str, name: str, libraries: list[Path]) -> Path:
    sources = sorted((FLINK_CONF / folder).rglob("*.java"))
    digest = blake2b(b"".join(source.read_bytes() for source in sources), digest_size=6).hexdigest()
    jar = cache_folder() / f"{name}-{digest}.jar"
    if not jar.exists():
        try:
            jar.parent.mkdir(parents=True, exist_ok=True)
            _compile(sources, libraries, jar)
        except OSError as error:
            raise no_cache(error) from None
    return jar


def _compile(sources: list[Path], libraries: list[Path], jar: Path) -> None:
    with TemporaryDirectory(dir=jar.parent) as folder:
        classes, class_path = Path(folder, "classes"), ":".join(f"{library}/*" for library in libraries)
        options = ["--release", "11", "-proc:none", "-d", str(classes), "-cp", class_path]
        javac = subprocess.run([jdk_tool("javac"), *options, *sources], capture_output=True, text=True)
        if javac.returncode:
            raise UserError(f"javac could not compile the job's Java:\n{javac.stderr}")
        Path(make_archive(str(classes), "zip", classes)).replace(jar)
