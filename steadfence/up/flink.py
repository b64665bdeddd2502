"""A Flink that is small, and quick to start and to notice a failure."""

import os
from pathlib import Path

SMALL_AND_QUICK = {
    "jobmanager.memory.process.size": "768m",
    "taskmanager.memory.process.size": "1792m",
    "taskmanager.memory.managed.size": "128m",
    # Two undeliverable heartbeats mark a TaskManager as dead. The timeout allows for a busy machine.
    "heartbeat.interval": "1 s",
    "heartbeat.timeout": "20 s",
    "restart-strategy.exponential-delay.max-backoff": "2 s",
    "cluster.registration.error-delay": "500 ms",
    "web.refresh-interval": "200 ms",
    "env.java.opts.jobmanager": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "env.java.opts.taskmanager": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


def flink_command(home: Path, role: str) -> list[str]:
    """The scripts exec Java, so the command's process becomes the JVM."""
    return [str(home / "bin" / f"{role}.sh"), "start-foreground"]


def without_other_flinks() -> dict[str, str]:
    """This process's environment, less what would send Flink's scripts to another home."""
    return {key: value for key, value in os.environ.items() if not key.startswith("FLINK_")}
