"""A runnable Flink home, made from the PyFlink wheel and flink-conf/."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pyflink
from ruamel.yaml import YAML

from job.errors import UserError
from job.flink_conf import FLINK_CONF
from job.jars import S3_SCHEMES, s3_jar

WHEEL = Path(pyflink.__file__).parent


def make_home(folder: Path, overrides: dict[str, str], with_s3: bool = False) -> Path:
    """Fill a new or empty `folder`, and return its full path. Its jars are links into the wheel."""
    home = folder.resolve()
    if re.search(r"[^\w/.+@=,~-]", str(home)):
        raise UserError(
            f"Flink's scripts cannot run from {home}. Choose a path without spaces, quotes or the like."
        )
    plugin = (
        s3_jar() if with_s3 or any(value.startswith(S3_SCHEMES) for value in overrides.values()) else None
    )
    try:
        if home.exists() and any(home.iterdir()):
            raise UserError(f"{home} is not empty, and may hold checkpoints. Choose a new folder.")
        for name in ("conf", "lib", "opt", "plugins", "log", "tmp", "checkpoints", "savepoints"):
            (home / name).mkdir(parents=True)
        _copy_scripts(home)
        _link_jars(home)
        if plugin:
            (home / "plugins/s3").mkdir()
            shutil.copy(plugin, home / "plugins/s3")  # A copy, since a cache may be emptied.
        _write_conf(home, overrides)
    except OSError as error:
        raise UserError(f"Cannot make a Flink home in {home}: {error.strerror}.") from None
    return home


def _copy_scripts(home: Path) -> None:
    # Copies, since a script takes the folder that it really lies in for its home.
    shutil.copytree(WHEEL / "bin", home / "bin")
    with (home / "bin/config.sh").open("a") as sourced_by_every_script:
        sourced_by_every_script.write(
            "\n# The interpreter inside the JVM finds its packages by the first python3 on PATH.\n"
            f'export PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"\n'
            "# Without this, Beam opens two ports on every interface.\n"
            "export _python_worker_execution_mode=process\n"
        )


def _link_jars(home: Path) -> None:
    for jar in [*WHEEL.glob("lib/*.jar"), *WHEEL.glob("opt/*.jar"), *WHEEL.glob("plugins/metrics-*/*.jar")]:
        link = home / jar.relative_to(WHEEL)
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(jar)
    # Python's native library loads once in a JVM. From a job's own class loader, a second job would fail.
    for jar in WHEEL.glob("opt/flink-python-*.jar"):
        (home / "lib" / jar.name).symlink_to(jar)


def _write_conf(home: Path, overrides: dict[str, str]) -> None:
    conf = home / "conf"
    for name in ("masters", "workers"):
        shutil.copy(WHEEL / "conf" / name, conf)
    shutil.copy(FLINK_CONF / "log4j.properties", conf)
    shutil.copy(FLINK_CONF / "log4j.properties", conf / "log4j-cli.properties")
    shutil.copy(FLINK_CONF / "log4j-console.properties", conf)
    local = {
        "python.executable": sys.executable,
        "python.client.executable": sys.executable,
        "execution.checkpointing.dir": f"file://{home}/checkpoints",
        "execution.checkpointing.savepoint-dir": f"file://{home}/savepoints",
        "io.tmp.dirs": str(home / "tmp"),
        "env.pid.dir": str(home / "tmp"),
    }
    yaml = YAML()
    options = yaml.load(FLINK_CONF / "config.yaml")
    options.update(local | overrides)
    yaml.dump(options, conf / "config.yaml")
