"""The jars that ship with the live job: Flink's Kafka connector, and the shim in flink-conf/src."""

import subprocess
from hashlib import blake2b
from importlib.resources import files
from pathlib import Path
from shutil import make_archive
from tempfile import TemporaryDirectory

from job.errors import UserError
from job.flink_conf import FLINK_CONF
from job.jvm import jdk_tool
from job.maven import fetch


def job_jars() -> list[Path]:
    """Fetched and compiled on first use, and then kept in the user's cache."""
    fetched = fetch(FLINK_CONF / "pom.xml")
    sources = sorted((FLINK_CONF / "src").rglob("*.java"))
    digest = blake2b(b"".join(source.read_bytes() for source in sources), digest_size=6).hexdigest()
    shim = fetched.parent / f"steadfence-{fetched.name}-{digest}.jar"
    if not shim.exists():
        _compile(sources, [fetched, Path(str(files("pyflink")), "lib")], shim)
    return [*sorted(fetched.glob("*.jar")), shim]


def _compile(sources: list[Path], libraries: list[Path], jar: Path) -> None:
    with TemporaryDirectory(dir=jar.parent) as folder:
        classes, class_path = Path(folder, "classes"), ":".join(f"{library}/*" for library in libraries)
        options = ["--release", "11", "-proc:none", "-d", str(classes), "-cp", class_path]
        javac = subprocess.run([jdk_tool("javac"), *options, *sources], capture_output=True, text=True)
        if javac.returncode:
            raise UserError(f"javac could not compile the Kafka shim:\n{javac.stderr}")
        Path(make_archive(str(classes), "zip", classes)).replace(jar)
