"""Fixes a second at parallelism 1, beside the engine's ceiling and a plain job. See benchmarks/README.md.

python benchmarks/throughput.py [--json]
"""

import argparse
import json
import sys
from dataclasses import replace
from functools import partial
from statistics import harmonic_mean

import jobs
from backfill import backfill_rate
from cloudpickle import register_pickle_by_value
from fleet import Fleet
from rig import Rig
from stack import a_broker

JOBS = ("do_nothing", "textbook", "live", "live_slow", "backfill")
ORDER = ("textbook", "do_nothing", "live", "live_slow", "do_nothing", "backfill", "do_nothing")
"""A shared machine's speed drifts, so the ceiling is measured on both sides of what is set against it."""


def measure(name, broker):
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
    return backfill_rate(replace(fleet, seconds=1000))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", action="store_true", help="End with the figures as one JSON object.")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    options, runs = parser.parse_args(), {}
    register_pickle_by_value(jobs)
    with a_broker() as broker:
        for name in (name for name in ORDER if name in options.only):
            runs.setdefault(name, []).append(measure(name, broker))
            print(f"{name}: {runs[name][-1]:,.0f}", file=sys.stderr)
    rates = {name: round(harmonic_mean(runs[name])) for name in JOBS if name in runs}
    for name, rate in rates.items():
        ratios = (f"{rate / rates[base]:6.2f} × {base}" for base in JOBS[:2] if base in rates)
        print(f"{name:<11}{rate:>8,} fixes/s", *ratios)
    if options.json:
        print(json.dumps(rates))


if __name__ == "__main__":
    main()
