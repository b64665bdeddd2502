"""What `up` will run: its ports, its settings, and each part's command."""

import os
import secrets
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from job.cluster.home import make_home
from job.errors import UserError
from job.jars import job_jars
from job.jvm import jdk_tool
from job.settings import SettingsFile, has_own_job, read_settings
from steadfence.gateway.server import listen
from steadfence.up.broker import LASTING, broker_command, class_path, single_node
from steadfence.up.flink import SMALL_AND_QUICK, flink_command, without_other_flinks
from steadfence.up.folder import Folder
from steadfence.up.part import Part
from steadfence.up.ports import free_ports
from steadfence.up.saved import Saved

_PYTHON = (sys.executable, "-P", "-m")
_STEADFENCE = (*_PYTHON, "steadfence")
_USUAL_PORT = 8642
_OWN_TABLES = """
[kafka]
brokers = "127.0.0.1:{kafka}"
partitions = 1

[flink]
url = "http://127.0.0.1:{rest}"
checkpoint_s = 2"""


@dataclass(frozen=True)
class Plan:
    settings: SettingsFile
    saved: Saved
    url: str
    kafka: Part
    job_manager: Part
    task_manager: Part
    submit: Part
    stop: Part
    gateway: Part
    watch: Part
    demo: Part | None


def users_settings(path: Path | None) -> str:
    """Their text, once it is known to be usable."""
    if path is None:
        return ""
    settings = read_settings(path)
    _ = settings.webhooks, settings.mqtt  # Their variables are checked as they are filled in.
    if has_own_job(path):
        raise UserError(f"{path}: `up` runs a Kafka and a Flink of its own. Remove [kafka] and [flink].")
    return path.read_text(encoding="utf-8-sig")


def given_token() -> str:
    return os.environ.get("STEADFENCE_TOKEN", "").strip()


def gateway_port(folder: Folder, host: str, asked: int | None, say: Callable[[str], None]) -> int:
    """The one that it had before, where it can, since phones have been told of it."""
    before = int(folder.read("port") or 0)
    try:
        listener = listen(host, before or _USUAL_PORT if asked is None else asked)
    except UserError:
        if asked is not None:
            raise
        listener = listen(host, 0)
        if before:
            say(f"Port {before} is taken, so the address has changed. To go back: --port {before}")
    with listener:
        port: int = listener.getsockname()[1]
    folder.write("port", str(port))
    return port


def plan_of(folder: Folder, host: str, port: int, users: str, demo: bool) -> Plan:
    kafka, controller, rest, rpc = [free for free in free_ports(5) if free != port][:4]
    folder.write("settings.toml", users + _OWN_TABLES.format(kafka=kafka, rest=rest))
    settings, saved = folder.path / "settings.toml", Saved(folder.plain)
    saved.newest()  # It refuses if the state is gone.
    jdk_tool("java")
    with ThreadPoolExecutor() as pool:
        fetching = pool.submit(class_path)
        job_jars()
    broker = single_node(f"PLAINTEXT://127.0.0.1:{kafka}", f"127.0.0.1:{controller}") | LASTING
    shutil.rmtree(folder.run / "flink", ignore_errors=True)
    options = {
        "rest.port": str(rest),
        "jobmanager.rpc.port": str(rpc),
        "execution.checkpointing.dir": f"file://{saved.own}",
        "execution.checkpointing.savepoint-dir": f"file://{saved.users}",
    }
    home = make_home(folder.run / "flink", SMALL_AND_QUICK | options)
    env = without_other_flinks() | {
        "STEADFENCE_SETTINGS": str(settings),
        "JVM_ARGS": "-XX:TieredStopAtLevel=1",
        "OPENBLAS_NUM_THREADS": "1",
        # What a killed part leaves behind then goes with the run's folder.
        "TMPDIR": str(home / "tmp"),
    }
    env.pop("STEADFENCE_TOKEN", None)

    def part(name: str, *command: str, **own: str) -> Part:
        return Part(name, command, env | own, folder.path / "logs", folder.lock)

    token = given_token() or folder.kept("token", lambda: secrets.token_hex(24))
    serving = ("--data", str(folder.path / "view"), "--host", host, "--port", str(port))
    reached = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return Plan(
        read_settings(settings),
        saved,
        f"http://{f'[{reached}]' if ':' in reached else reached}:{port}/",
        part("Kafka", *broker_command(folder.plain / "kafka", broker, fetching.result())),
        part("JobManager", *flink_command(home, "jobmanager")),
        part("TaskManager", *flink_command(home, "taskmanager")),
        part("submit", *_PYTHON, "steadfence.up.submitting", str(folder.plain)),
        part("stop", *_STEADFENCE, "stop", "--to", str(saved.own)),
        part("gateway", *_STEADFENCE, "gateway", *serving, STEADFENCE_TOKEN=token),
        part("watch", *_STEADFENCE, "watch"),
        part("demo", *_PYTHON, "steadfence.up.demo", str(folder.path)) if demo else None,
    )
