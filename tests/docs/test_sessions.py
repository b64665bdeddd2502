"""The README's, the tutorial's and the guides' commands, run as they are written, print what the pages show."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.docs.pages import ROOT, session, shows

pytestmark = pytest.mark.flink


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a command in a copy of the example, and only once: both pages have the same `run`."""
    checkout = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT / "examples", checkout / "examples", ignore=shutil.ignore_patterns("out"))
    env = {name: value for name, value in os.environ.items() if name != "STEADFENCE_SETTINGS"}
    env |= {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}", "PYTHONPATH": str(ROOT), "COLUMNS": "80"}

    @cache
    def run(command, folder):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=checkout / folder,
            env=env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        return done.stdout

    return run


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/tutorial.md",
        "docs/guides/haulage.md",
        "docs/guides/family.md",
        "docs/guides/library.md",
    ],
)
def test_the_commands_print_what_the_page_shows(shell, page):
    steps, folder = session(ROOT / page), Path()
    assert any(command.startswith(("steadfence run ", "python ")) for command, _ in steps)
    for command, shown in steps:
        printed = shell(command, folder)
        assert shows(shown, printed), f"$ {command}\n{printed}"
        if command.startswith("cd "):
            folder /= command.removeprefix("cd ")
