import subprocess
import sys
from zipfile import ZipFile

PACKAGES = ("job", "state_schemas", "udfs", "steadfence")


def files_under(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path.as_posix() for path in paths if "__pycache__" not in path.parts}


def test_the_wheel_holds_every_package_and_flinks_configuration_and_nothing_else(tmp_path, pytestconfig):
    root = pytestconfig.rootpath
    # This goes by way of the source distribution, so it shows that one to be whole too.
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, root], check=True)
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}

    configuration = {f"job/flink-conf/{name}" for name in files_under(root / "flink-conf")}
    code = {f"{package}/{name}" for package in PACKAGES for name in files_under(root / package)}
    assert configuration
    assert held == code | configuration
