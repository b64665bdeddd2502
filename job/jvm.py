"""The JVM that PyFlink starts beside this process."""

import os
import shutil
import sys
from pathlib import Path

from job.errors import UserError
from job.flink_conf import FLINK_CONF


def jdk_tool(name: str) -> str:
    """The one that PyFlink would pick: JAVA_HOME comes before PATH."""
    wanted = Path(os.environ["JAVA_HOME"], "bin", name) if os.environ.get("JAVA_HOME") else name
    if found := shutil.which(wanted):
        return str(found)
    raise UserError(
        f"Flink needs Java, and {wanted} was not found. Install a JDK, version 17 (on Debian or Ubuntu: "
        "apt install openjdk-17-jdk-headless), and put it on PATH or in JAVA_HOME."
    )


def prepare_jvm(log_folder: Path) -> None:
    """Call this before the first use of PyFlink."""
    jdk_tool("java")
    # Without this, Beam opens two ports on every interface.
    os.environ["_python_worker_execution_mode"] = "process"  # noqa: SIM112
    # The interpreter inside the JVM finds its packages by the first `python3` on PATH.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    os.environ["FLINK_LOG_DIR"] = str(log_folder)
    os.environ["LOG4J_PROPERTIES"] = str(FLINK_CONF / "log4j.properties")
