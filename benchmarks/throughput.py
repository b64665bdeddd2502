"""Fixes a second at parallelism 1, beside the engine's ceiling and a plain job. docs/performance.md has the method.

python benchmarks/throughput.py [--json]
"""

import argparse
import json
from dataclasses import replace
from functools import partial

import jobs
from backfill import backfill_rate
from cloudpickle import register_pickle_by_value
from fleet import Fleet
from rig import Rig
from stack import a_broker

JOBS = ("do_nothing", "textbook", "live", "backfill")
LONGEST_S = 70


def measure(name, broker):
    fleet = Fleet()
    if name == "do_nothing":
        return Rig(broker, replace(fleet, seconds=600)).baseline(jobs.do_nothing, "thread", LONGEST_S)
    if name == "textbook":
        build = partial(jobs.textbook, features=fleet.features())
        return Rig(broker, replace(fleet, seconds=120)).baseline(build, "process", LONGEST_S)
    if name == "live":
        return Rig(broker, replace(fleet, seconds=500)).live(LONGEST_S)
    return backfill_rate(replace(fleet, seconds=900))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", action="store_true", help="End with the figures as one JSON object.")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    options, rates = parser.parse_args(), {}
    register_pickle_by_value(jobs)
    with a_broker() as broker:
        for name in options.only:
            rates[name] = round(measure(name, broker))
            ratios = (f"{rates[name] / rates[base]:6.2f} × {base}" for base in JOBS[:2] if base in rates)
            print(f"{name:<11}{rates[name]:>8,} fixes/s", *ratios, flush=True)
    if options.json:
        print(json.dumps(rates))


if __name__ == "__main__":
    main()
