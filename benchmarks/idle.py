"""What `steadfence up` costs while no device reports, and how long a run on a tiny file takes.

python benchmarks/idle.py
"""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

STEADFENCE = Path(sys.executable).with_name("steadfence")
TUTORIAL = Path(__file__).resolve().parents[1] / "examples/tutorial"
SETTLE_S, MEASURE_S = 80, 30
"""`watch` reads no gauges until the job is a minute old."""
PARTS = ("kafka.Kafka", "TaskManagerRunner", "ClusterEntrypoint", "gateway", "watch")


def cpu_s(session):
    """By part, of the processes in that session."""
    spent = Counter()
    for pid in subprocess.check_output(["ps", "-o", "pid=", "-s", str(session)], text=True).split():
        command, stat = (Path(f"/proc/{pid}/{name}").read_text() for name in ("cmdline", "stat"))
        ticks = sum(map(int, stat.rpartition(")")[2].split()[11:13]))
        spent[next((part for part in PARTS if part in command), "up")] += ticks / os.sysconf("SC_CLK_TCK")
    return spent


def idle_up(folder):
    command = [STEADFENCE, "up", "--data", folder / "up", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as up:
        try:
            next(line for line in up.stdout if "Console: " in line)
            time.sleep(SETTLE_S)
            before = cpu_s(up.pid)
            time.sleep(MEASURE_S)
            return {part: seconds / MEASURE_S for part, seconds in (cpu_s(up.pid) - before).items()}
        finally:
            up.send_signal(signal.SIGINT)
            up.stdout.read()


def tiny_run_s(folder):
    command = [
        STEADFENCE,
        "run",
        "export.csv",
        "--fences=sites.csv",
        f"--out={folder / 'out'}",
        "--overwrite",
    ]
    began = time.monotonic()
    subprocess.run(command, cwd=TUTORIAL, capture_output=True, check=True)
    return time.monotonic() - began


if __name__ == "__main__":
    with TemporaryDirectory(prefix="steadfence-") as scratch:
        print(f"run on a tiny file: {min(tiny_run_s(Path(scratch)) for _ in range(2)):.1f} s", flush=True)
        shares = idle_up(Path(scratch))
    print(
        f"an idle up: {sum(shares.values()):.0%} of a core:",
        *(f"{n} {share:.0%}" for n, share in shares.items()),
    )
