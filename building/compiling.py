"""Compiles the logic into `state_schemas/_compiled`, unless what is there fits the source.

python -m building.compiling
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from building.sources import records_in, rewritten
from state_schemas.compiled import FOLDER, LABEL, PACKAGES, ROOT, label

_COMPILED = (
    "state_schemas/codec.py",
    "state_schemas/crossing.py",
    "state_schemas/device.py",
    "state_schemas/episode.py",
    "state_schemas/estimate.py",
    "state_schemas/faults.py",
    "state_schemas/fixes.py",
    "state_schemas/history.py",
    "state_schemas/journey.py",
    "state_schemas/ledger.py",
    "state_schemas/record.py",
    "state_schemas/times.py",
    "udfs/*.py",
    "udfs/admission/degrees.py",
    "udfs/admission/messages.py",
    "udfs/admission/nesting.py",
    "udfs/admission/rules.py",
    "udfs/admission/trackers.py",
    "udfs/admission/values.py",
    "udfs/config/forgets.py",
    "udfs/config/in_force.py",
    "udfs/config/linked.py",
    "udfs/crossing/*.py",
    "udfs/device/*.py",
    "udfs/dropout/*.py",
    "udfs/dropout/tiers/estimates.py",
    "udfs/dropout/tiers/motion.py",
    "udfs/dropout/tiers/samples.py",
    "udfs/dropout/tiers/seeding.py",
    "udfs/dropout/tiers/standing.py",
    "udfs/fences/catalog.py",
    "udfs/fences/device_catalog.py",
    "udfs/fences/grid.py",
    "udfs/fences/timeline.py",
    "udfs/fences/versions.py",
    "udfs/flink/batches.py",
    "udfs/flink/decoding.py",
    "udfs/flink/keyed.py",
    "udfs/flink/keys.py",
    "udfs/flink/metrics.py",
    "udfs/flink/orders.py",
    "udfs/geometry/area.py",
    "udfs/geometry/earth.py",
    "udfs/geometry/line.py",
    "udfs/geometry/reach.py",
    "udfs/geometry/shape.py",
    "udfs/history/chapters.py",
    "udfs/history/ledger.py",
    "udfs/history/marks.py",
    "udfs/history/subject.py",
    "udfs/people/friends.py",
    "udfs/people/fusion.py",
    "udfs/people/nearness.py",
    "udfs/people/ordering.py",
    "udfs/people/owners.py",
    "udfs/sites/approaches.py",
    "udfs/sites/crowding.py",
    "udfs/sites/forecasts.py",
    "udfs/storage/keyed.py",
    "udfs/storage/pages.py",
)
"""What fixes pass through. Every other module would only lengthen the build."""

_SETUP = """
from mypyc.build import mypycify
from setuptools import setup

modules = mypycify(
    ["--ignore-missing-imports", *{paths!r}],
    opt_level="2",
    debug_level="0",
    group_name="state_schemas._compiled.logic",
)
for module in modules:
    # A fused multiply-add rounds otherwise than the interpreter does, and could give other events.
    exact = "-ffp-contract=off"
    # With hidden names, the logic's functions call each other directly, and the small ones are inlined.
    module.extra_compile_args = [*module.extra_compile_args, exact, "-fvisibility=hidden", "-fno-plt", "-w"]
setup(name="logic", packages=[], ext_modules=modules, script_args=["build_ext", "-b", "lib", "-j", "4"])
"""


def compile_logic() -> None:
    """The result is also kept in the user's cache, since a wheel or another checkout of this source needs the same."""
    wanted = label()
    if LABEL.exists() and LABEL.read_text() == wanted:
        return
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "steadfence/logic")
    if not (cache / wanted).exists():
        with TemporaryDirectory(prefix="steadfence-") as folder:
            built = _build(Path(folder))
            (built / LABEL.name).write_text(wanted)
            shutil.rmtree(cache, ignore_errors=True)
            cache.mkdir(parents=True, exist_ok=True)
            Path(shutil.move(built, cache / "unfinished")).rename(cache / wanted)
    shutil.rmtree(FOLDER, ignore_errors=True)
    shutil.copytree(cache / wanted, FOLDER)


def _build(folder: Path) -> Path:
    _require_compiler()
    print("Compiling the logic. This takes a few minutes, once for each change to it.", file=sys.stderr)
    for package in PACKAGES:
        shutil.copytree(
            ROOT / package, folder / package, ignore=shutil.ignore_patterns("_compiled", "__pycache__")
        )
    paths = sorted(path for pattern in _COMPILED for path in folder.glob(pattern) if path.stem != "__init__")
    records = {name for path in paths for name in records_in(path.read_text())}
    for path in paths:
        path.write_text(rewritten(path.read_text(), records))
    script = _SETUP.format(paths=[str(path.relative_to(folder)) for path in paths])
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        said = [line for line in (done.stdout + done.stderr).splitlines() if ": warning: " not in line]
        sys.exit("\n".join([*said[-50:], "The logic could not be compiled. The reason is above."]))
    built = folder / "built"
    built.mkdir()
    for path in (folder / "lib").rglob(f"*{sysconfig.get_config_var('EXT_SUFFIX')}"):
        name = ".".join(path.relative_to(folder / "lib").parts)
        path.rename(built / name.removeprefix("state_schemas._compiled."))
    return built


def _require_compiler() -> None:
    compiler = (os.environ.get("CC") or sysconfig.get_config_var("CC")).split()[0]
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    if not (shutil.which(compiler) and has_headers):
        missing = f"the C compiler {compiler!r}" if has_headers else "Python's headers"
        sys.exit(
            f"Compiling Steadfence's logic needs {missing}, which this machine lacks. Install:\n"
            "  Debian, Ubuntu: sudo apt-get install build-essential python3-dev\n"
            "  macOS:          xcode-select --install"
        )


if __name__ == "__main__":
    compile_logic()
