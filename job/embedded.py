"""A Flink inside this process's own JVM, quiet and reachable only on loopback."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from py4j.protocol import Py4JError
from pyflink.common import Configuration
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.util.exceptions import JavaException

from job.errors import UserError
from job.flink_conf import FLINK_CONF, PACKAGES

JOB_OPTIONS = {
    # State written in one mode does not restore in the other.
    "python.execution-mode": "thread",
    "state.backend.type": "rocksdb",
    "pipeline.max-parallelism": "720",
}
"""What the job needs wherever it runs."""


@contextmanager
def embedded_flink(
    folder: Path, parallelism: int, log: Path, options: dict[str, str] | None = None
) -> Iterator[StreamExecutionEnvironment]:
    """Flink works in `folder`. If the job fails, its log is kept at `log`."""
    java = Path(os.environ["JAVA_HOME"], "bin/java") if os.environ.get("JAVA_HOME") else "java"
    if not shutil.which(java):
        raise UserError(
            f"Flink needs Java, and {java} was not found. Install a JDK, version 17 (on Debian or Ubuntu: "
            "apt install openjdk-17-jdk), and put it on PATH or in JAVA_HOME."
        )
    # Without this, Beam opens two ports on every interface.
    os.environ["_python_worker_execution_mode"] = "process"  # noqa: SIM112
    # The interpreter inside the JVM finds its packages by the first `python3` on PATH.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    os.environ["FLINK_LOG_DIR"] = str(folder)
    os.environ["LOG4J_PROPERTIES"] = str(FLINK_CONF / "log4j.properties")
    configuration = Configuration()
    local = {
        "python.executable": sys.executable,
        "python.pythonpath": str(PACKAGES),
        "parallelism.default": str(parallelism),
        "io.tmp.dirs": str(folder),
        "restart-strategy.type": "none",
        "taskmanager.memory.managed.size": "256m",
        "taskmanager.memory.network.min": f"{64 * parallelism}m",
        "taskmanager.memory.network.max": f"{64 * parallelism}m",
        # Embedded Flink ignores config.yaml, and by default listens everywhere with no login.
        "rest.bind-address": "127.0.0.1",
        "rest.address": "127.0.0.1",
        "jobmanager.bind-host": "127.0.0.1",
        "taskmanager.bind-host": "127.0.0.1",
        "taskmanager.host": "127.0.0.1",
    }
    for key, value in (JOB_OPTIONS | local | (options or {})).items():
        configuration.set_string(key, value)
    try:
        yield StreamExecutionEnvironment.get_execution_environment(configuration)
    except (Py4JError, JavaException) as error:
        log.write_text("".join(path.read_text() for path in folder.glob("*.log")) + str(error))
        causes = [line for line in str(error).splitlines() if line.startswith("Caused by")]
        raise UserError(f"The Flink job failed, and its log is in {log}. {''.join(causes[-1:])}") from None
