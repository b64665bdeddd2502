"""What `up` will run: its ports, its settings, and each part's command."""

import os
import secrets
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from job.cluster.home import make_home
from job.jars import job_jars
from job.jvm import jdk_tool
from job.live_settings import HistorySettings
from job.settings import HISTORY_VARIABLE, SettingsFile, read_settings
from steadfence.up.broker import LASTING, broker_command, class_path, single_node
from steadfence.up.flink import SMALL_AND_QUICK, flink_command, without_other_flinks
from steadfence.up.folder import HISTORY, Folder
from steadfence.up.identity import Identity
from steadfence.up.part import Part
from steadfence.up.ports import free_ports
from steadfence.up.remembered import SETTINGS
from steadfence.up.saved import Saved

_PYTHON = (sys.executable, "-P", "-m")
_STEADFENCE = (*_PYTHON, "steadfence")


@dataclass(frozen=True)
class Plan:
    settings: SettingsFile
    saved: Saved
    history: Path
    url: str
    kafka: Part
    job_manager: Part
    task_manager: Part
    submit: Part
    spare: Part
    """Takes a savepoint to fall back on."""
    stop: Part
    gateway: Part
    watch: Part
    demo: Part | None


def given_token() -> str:
    return os.environ.get("STEADFENCE_TOKEN", "").strip()


def _settings_text(users: str, identity: Identity, kafka_port: int, rest_port: int) -> str:
    document = tomlkit.parse(users)
    document.setdefault("history", {})["folder"] = HISTORY
    kafka = {"brokers": f"127.0.0.1:{kafka_port}", "partitions": 1, "properties": identity.kafka_properties()}
    flink = {
        "url": identity.flink_url(rest_port),
        "checkpoint_s": 2,
        "options": identity.flink_options("rest"),
    }
    return f"{document.as_string().strip()}\n\n{tomlkit.dumps({'kafka': kafka, 'flink': flink})}".strip()


def plan_of(folder: Folder, host: str, port: int, users: str, demo: bool, keeping: HistorySettings) -> Plan:
    kafka, controller, rest, rpc = [free for free in free_ports(5) if free != port][:4]
    identity = Identity(folder.plain / "tls")
    folder.write(SETTINGS, _settings_text(users, identity, kafka, rest))
    # Release 0.2.0 had only a view, under another name.
    if (folder.path / "view").is_dir() and not (folder.path / HISTORY).exists():
        (folder.path / "view").rename(folder.path / HISTORY)
    settings, saved = folder.path / SETTINGS, Saved(folder.plain)
    jdk_tool("java")
    with ThreadPoolExecutor() as pool:
        fetching = pool.submit(class_path)
        job_jars()
    broker = single_node(f"SSL://127.0.0.1:{kafka}", f"127.0.0.1:{controller}")
    broker |= LASTING | identity.broker_settings()
    shutil.rmtree(folder.run / "flink", ignore_errors=True)
    options = {
        "rest.port": str(rest),
        "jobmanager.rpc.port": str(rpc),
        "execution.checkpointing.dir": f"file://{saved.own}",
        "execution.checkpointing.savepoint-dir": f"file://{saved.users}",
        # The job that is uploaded there holds the key. By default it would go to the machine's shared /tmp.
        "web.tmpdir": str(folder.run / "flink/tmp"),
        **identity.flink_options("rest", "internal"),
    }
    home = make_home(folder.run / "flink", SMALL_AND_QUICK | options)
    env = without_other_flinks() | {
        "STEADFENCE_SETTINGS": str(settings),
        "JVM_ARGS": "-XX:TieredStopAtLevel=1",
        "OPENBLAS_NUM_THREADS": "1",
        # What a killed part leaves behind then goes with the run's folder.
        "TMPDIR": str(home / "tmp"),
    }
    for name in ("STEADFENCE_TOKEN", HISTORY_VARIABLE):
        env.pop(name, None)

    def part(name: str, *command: str, **own: str) -> Part:
        return Part(name, command, env | own, folder.path / "logs", folder.lock)

    token = given_token() or folder.kept("token", lambda: secrets.token_hex(24))
    serving = ["--host", host, "--port", str(port)]
    terms = {"keep": keeping.keep, "keep-fixes": keeping.keep_fixes}
    serving += [f"--{name}={days}" for name, days in terms.items() if days]
    reached = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return Plan(
        read_settings(settings),
        saved,
        folder.path / HISTORY,
        f"http://{f'[{reached}]' if ':' in reached else reached}:{port}/",
        part("Kafka", *broker_command(folder.plain / "kafka", broker, fetching.result())),
        part("JobManager", *flink_command(home, "jobmanager")),
        part("TaskManager", *flink_command(home, "taskmanager")),
        part("submit", *_PYTHON, "steadfence.up.submitting", str(folder.plain)),
        part("spare", *_STEADFENCE, "savepoint", "--to", str(saved.own)),
        part("stop", *_STEADFENCE, "stop", "--to", str(saved.own)),
        part("gateway", *_STEADFENCE, "gateway", *serving, STEADFENCE_TOKEN=token),
        part("watch", *_STEADFENCE, "watch"),
        part("demo", *_PYTHON, "steadfence.up.demo", str(folder.path)) if demo else None,
    )
