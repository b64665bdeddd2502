"""A Flink inside this process's own JVM, quiet and reachable only on loopback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from py4j.protocol import Py4JError
from pyflink.common import Configuration
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.util.exceptions import JavaException

from job.cluster.rest import root_cause
from job.errors import UserError
from job.flink_conf import PACKAGES
from job.graph import JOB_OPTIONS
from job.jvm import prepare_jvm


@contextmanager
def embedded_flink(
    folder: Path, parallelism: int, log: Path, options: dict[str, str] | None = None
) -> Iterator[StreamExecutionEnvironment]:
    """Flink works in `folder`. If the job fails, its log is kept at `log`."""
    prepare_jvm(folder)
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
        raise UserError(f"The Flink job failed, and its log is in {log}. {root_cause(str(error))}") from None
