"""flink-conf/worker-requirements.txt is enough for a machine that only runs Flink, and no more."""

import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from job.flink_conf import FLINK_CONF, PACKAGES

LINES = (FLINK_CONF / "worker-requirements.txt").read_text().splitlines()
LISTED = {canonicalize_name(line) for line in LINES if line and not line.startswith("#")}

WORK = """
import importlib, pkgutil, sys

sys.modules.update(dict.fromkeys(sys.argv[2:]))  # so that they cannot be imported
import state_schemas, udfs

for package in (state_schemas, udfs):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        importlib.import_module(module.name)
from steadfence.cli import app

app(["flink-home", sys.argv[1]], standalone_mode=False)
print(*(name for name, module in sys.modules.items() if module))
"""


def with_dependencies(names):
    found, waiting = set(), list(names)
    while waiting:
        if (name := canonicalize_name(waiting.pop())) not in found:
            found.add(name)
            needs = map(Requirement, requires(name) or ())
            waiting += (need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""}))
    return found


def test_a_worker_needs_all_that_is_listed_and_nothing_else(tmp_path):
    project = tomllib.loads((PACKAGES / "pyproject.toml").read_text())["project"]
    whole = {canonicalize_name(Requirement(line).name) for line in project["dependencies"]}
    owners = {
        module: set(map(canonicalize_name, names)) for module, names in packages_distributions().items()
    }
    installed = with_dependencies(LISTED) | {"steadfence"}
    absent = [module for module, names in owners.items() if not names & installed]
    assert {"duckdb", "confluent_kafka", "pyogrio", "aiohttp"} <= set(absent)

    said = subprocess.check_output([sys.executable, "-c", WORK, tmp_path, *absent], cwd=PACKAGES, text=True)

    imported = {name for module in said.splitlines()[-1].split() for name in owners.get(module, ())}
    assert imported & whole >= LISTED
    assert (tmp_path / "bin/taskmanager.sh").is_file()
