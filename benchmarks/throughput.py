"""Fixes a second at parallelism 1, beside the engine's ceiling and a plain job. See benchmarks/README.md.

python benchmarks/throughput.py [--json] [--tile38 BINARY] [--recorded FIXES FENCES] [--against CHECKOUT]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import harmonic_mean

import jobs
import tile38
from backfill import backfill_rate
from cloudpickle import register_pickle_by_value
from fleet import Fleet
from rig import Rig
from stack import a_broker
from workloads import Couriers, Dispatched, Families, Friends, Phones, Recorded

WORKLOADS = ("couriers", "phones", "families", "friends", "recorded", "dispatch")
JOBS = ("do_nothing", "textbook", "live", "live_slow", "backfill", "synthetic", "tile38", *WORKLOADS)
BASES = ("do_nothing", "textbook", "tile38")
ORDER = (
    "textbook",
    "tile38",
    "do_nothing",
    "live",
    "live_slow",
    "do_nothing",
    "backfill",
    "synthetic",
    "do_nothing",
    *WORKLOADS,
)
"""A shared machine's speed drifts, so the ceiling is measured on both sides of what is set against it."""


def measure(name, broker, peer, recorded):
    fleet = Fleet()
    if name == "do_nothing":
        return Rig(broker, replace(fleet, seconds=400)).baseline(jobs.do_nothing, "thread", longest_s=40)
    if name == "textbook":
        build = partial(jobs.textbook, features=fleet.features())
        return Rig(broker, replace(fleet, seconds=60)).baseline(build, "process", longest_s=30)
    if name == "live":
        return Rig(broker, replace(fleet, seconds=700)).live(longest_s=60)
    if name == "live_slow":
        return Rig(broker, replace(fleet, devices=20_000, every_s=10, seconds=400)).live(longest_s=75)
    if name == "synthetic":
        return Rig(broker, replace(fleet, devices=20_000, seconds=8, driving=1, dark_share=0)).estimates(60)
    if name == "tile38":
        return tile38.rate(peer, replace(fleet, seconds=400))
    if name == "couriers":
        return Rig(broker, Couriers(devices=5000, every_s=10, seconds=1000)).live(longest_s=30)
    if name in ("phones", "families"):
        return Rig(broker, (Phones if name == "phones" else Families)(seconds=300)).live(longest_s=30)
    if name == "friends":
        return backfill_rate(Friends(every_s=10, seconds=600))
    if name == "dispatch":
        return backfill_rate(Dispatched(seconds=1000))
    if name == "recorded":
        return backfill_rate(Recorded(*recorded))
    return backfill_rate(replace(fleet, seconds=1000))


def rates_of(checkout, names, recorded):
    """These same jobs, with the product's packages taken from another checkout."""
    command = [
        sys.executable,
        __file__,
        "--json",
        "--only",
        *names,
        *(["--recorded", *recorded] if recorded else []),
    ]
    said = subprocess.check_output(
        command, env=os.environ | {"PYTHONPATH": str(checkout.absolute())}, text=True
    )
    return json.loads(said.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", action="store_true", help="End with the figures as one JSON object.")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--tile38", metavar="BINARY", type=Path, help="Also measure this tile38-server.")
    parser.add_argument("--recorded", nargs=2, metavar=("FIXES", "FENCES"), type=Path, help="A real fleet.")
    parser.add_argument("--against", metavar="CHECKOUT", type=Path, help="Also measure that version.")
    options, runs = parser.parse_args(), {}
    if options.tile38 and not shutil.which(options.tile38.absolute()):
        parser.error(f"{options.tile38} is no program")
    wanted = {*options.only, "tile38"} if options.tile38 else {*options.only} - {"tile38"}
    wanted -= set() if options.recorded else {"recorded"}
    register_pickle_by_value(jobs)
    with a_broker() as broker:
        for name in (name for name in ORDER if name in wanted):
            runs.setdefault(name, []).append(measure(name, broker, options.tile38, options.recorded))
            print(f"{name}: {runs[name][-1]:,.0f}", file=sys.stderr)
    rates = {name: round(harmonic_mean(runs[name])) for name in JOBS if name in runs}
    own = [name for name in rates if name not in BASES]
    earlier = rates_of(options.against, own, options.recorded) if options.against else {}
    for name, rate in rates.items():
        ratios = [f"{rate / rates[base]:6.2f} × {base}" for base in BASES if base in rates]
        ratios += [f"{rate / earlier[name]:6.2f} × the other's {earlier[name]:,}"] if name in earlier else []
        print(f"{name:<11}{rate:>8,} fixes/s", *ratios)
    if options.json:
        print(json.dumps(rates))


if __name__ == "__main__":
    main()
