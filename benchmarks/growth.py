"""How the cost of a fix grows with fences, vertices, devices and the file. See benchmarks/README.md.

python benchmarks/growth.py [fences] [vertices] [devices] [file]
"""

import sys
from dataclasses import replace

from backfill import timed_run
from fleet import Fleet
from rig import Rig
from stack import a_broker

USUAL = Fleet(seconds=300)
PAIRS = {
    "fences": {"100 fences": replace(USUAL, fences=100), "100,000 fences": replace(USUAL, fences=100_000)},
    "vertices": {
        "8 vertices": replace(USUAL, fences=16),
        "16,000 vertices": replace(USUAL, fences=16, corners=16_000),
    },
    "devices": {
        "2,000 devices": replace(USUAL, zones=3),
        "200,000 devices": replace(USUAL, zones=3, devices=200_000, seconds=27),
    },
}


def live(pair, broker):
    rates = []
    for name, fleet in pair.items():
        rates.append(Rig(broker, fleet).live(longest_s=1200))
        print(
            f"{name:<16}{rates[-1]:>8,.0f} fixes/s, and a fix costs {rates[0] / rates[-1]:.2f} ×", flush=True
        )


def file():
    runs = [timed_run(replace(USUAL, seconds=seconds)) for seconds in (1, 200, 2000)]
    for run in runs:
        print(f"{run.fixes:>10,} fixes {run.seconds:6.1f} s {run.peak_mb:6,.0f} MB")
    start_up, small, large = (run.seconds for run in runs)
    print(
        f"{large / small:.1f} × the time, and {(large - start_up) / (small - start_up):.1f} × without start-up"
    )


if __name__ == "__main__":
    with a_broker() as broker:
        # A child's peak memory starts at its parent's size, so the files go first, while this process is small.
        for wanted in sys.argv[1:] or ["file", *PAIRS]:
            file() if wanted == "file" else live(PAIRS[wanted], broker)
