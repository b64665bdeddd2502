"""Times `steadfence run` on a fleet's file."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

START_MS = 1_700_000_000_000


class Run(NamedTuple):
    fixes: int
    seconds: float
    peak_mb: float
    """Of the largest process."""


def timed_run(fleet):
    with TemporaryDirectory(prefix="steadfence-") as folder:
        fixes = fleet.write(Path(folder), START_MS)
        command = [
            Path(sys.executable).with_name("steadfence"),
            "run",
            "fixes.csv",
            "--fences=fences.geojson",
            *(
                f"--{name}={name}.csv"
                for name in ("links", "devices", "appointments")
                if Path(folder, f"{name}.csv").exists()
            ),
        ]
        began = time.monotonic()
        process = subprocess.Popen([*command, "--out=out"], cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return Run(fixes, time.monotonic() - began, usage.ru_maxrss / 1024)


def backfill_rate(fleet):
    """Start-up, with the loading of the fences, is what a run of the fleet's first second takes."""
    start_up, whole = timed_run(replace(fleet, seconds=1)), timed_run(fleet)
    return (whole.fixes - start_up.fixes) / (whole.seconds - start_up.seconds)
