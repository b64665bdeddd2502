import os
import subprocess
import sys
from zipfile import ZipFile

import pytest

from state_schemas.compiled import IS_COMPILED

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not IS_COMPILED, reason="it would have to compile the logic, as `make setup` does"),
]

PACKAGES = ("job", "state_schemas", "udfs", "steadfence")


def files_under(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path.as_posix() for path in paths if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory, pytestconfig):
    folder, root = tmp_path_factory.mktemp("dist"), pytestconfig.rootpath
    # This goes by way of the source distribution, so it shows that one to be whole too.
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, root], check=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_package_and_flinks_configuration_and_nothing_else(wheel, pytestconfig):
    root = pytestconfig.rootpath
    with ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}

    configuration = {f"job/flink-conf/{name}" for name in files_under(root / "flink-conf")}
    code = {f"{package}/{name}" for package in PACKAGES for name in files_under(root / package)}
    assert configuration
    assert held == code | configuration


def test_the_installed_command_runs_outside_the_checkout(wheel, tmp_path):
    site = tmp_path / "site"
    options = ["--quiet", "--no-index", "--no-deps", "--no-compile", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, wheel], check=True)
    with (site / "job/flink-conf/config.yaml").open("a") as installed:
        installed.write("\nfrom.the.wheel: true\n")

    command = [sys.executable, site / "bin/steadfence", "flink-home", "home"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True)

    asked = "from udfs.crossing import judge; print(judge.__file__)"
    judge = subprocess.check_output([sys.executable, "-c", asked], cwd=site, text=True).strip()
    assert judge.startswith(str(site)) and judge.endswith(".so")
    assert "from.the.wheel" in (tmp_path / "home/conf/config.yaml").read_text()
