"""A simulated fleet's transitions and hours at sites: in truth, by plain containment, and by Steadfence.

Usage: python examples/compare_with_truth.py TRUTH_CSV... RESULTS_DIR   (results of `steadfence run --raw`)
"""

import csv
import json
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

KINDS = {
    "van": "Driving, with stops",
    "parked": "Parked at a fence's edge",
    "sleeper": "Sleeps on arrival",
    "mover": "Reports on movement",
    "indoor": "Sits indoors",
    "stale": "Sends stale positions",
}

Transitions = dict[tuple[str, str], list[float]]
"""For each device and fence, the times in seconds at which it enters and exits, in turn."""


def seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def true_transitions(files: list[Path]) -> tuple[Transitions, dict[str, float]]:
    """With the end of each device's last second. Being inside at first sight counts as entering."""
    found: Transitions = defaultdict(list)
    inside: dict[str, str] = {}
    last: dict[str, str] = {}
    for path in files:
        with path.open(newline="") as file:
            for row in csv.DictReader(file):
                device, now = row["device_id"], row["fence_id"]
                before, inside[device], last[device] = inside.get(device, ""), now, row["ts"]
                for fence in filter(None, (before, now)) if now != before else ():
                    found[device, fence].append(seconds(row["ts"]))
    return found, {device: seconds(stamp) + 1 for device, stamp in last.items()}


def reported_transitions(stream: Path) -> Transitions:
    """Each ENTER and EXIT that was not retracted."""
    records = [json.loads(line) for line in stream.read_bytes().splitlines()]
    retracted = {record["retracts"] for record in records if "retracts" in record}
    found: Transitions = defaultdict(list)
    for record in records:
        if record["type"].endswith(("enter", "exit")) and record.get("id") not in retracted:
            found[record["device_id"], record["fence_id"]].append(seconds(record["ts"]))
    return found


def hours_inside(times: list[float], end: float) -> float:
    """A visit that is still open runs to the end."""
    edges = [min(time, end) for time in [*sorted(times), math.inf]]
    return sum(left - entered for entered, left in zip(edges[::2], edges[1::2], strict=False)) / 3600


def table_of(title: str, columns: list[tuple[str, Counter[str]]], kinds: set[str], form: str) -> Table:
    table = Table(title=title, box=box.SIMPLE, show_footer=True)
    table.add_column("Devices", footer="All", no_wrap=True)
    for name, column in columns:
        table.add_column(name, footer=format(column.total(), form), justify="right")
    for kind, label in KINDS.items():
        if kind in kinds:
            table.add_row(label, *(format(column[kind], form) for _, column in columns))
    return table


def compare(truths: list[Path], results: Path) -> list[Table]:
    true, ends = true_transitions(truths)
    plain, ours = (reported_transitions(results / f"{name}.jsonl") for name in ("raw", "events"))
    sources = {"True": true, "Plain containment": plain, "Steadfence": ours}
    kinds = {device.partition("-")[0] for device in ends}

    def by_kind(measure: Callable[[list[float], float], float], *some: Transitions) -> Counter[str]:
        sums: Counter[str] = Counter()
        for device, fence in {pair for transitions in some for pair in transitions if pair[0] in ends}:
            times = [time for transitions in some for time in transitions.get((device, fence), [])]
            sums[device.partition("-")[0]] += measure(times, ends[device])
        return sums

    counts = [(name, by_kind(lambda times, _: len(times), found)) for name, found in sources.items()]
    hours = []
    for name, found in sources.items():
        hours.append((name.replace(" ", "\n"), by_kind(hours_inside, found)))
        if found is not true:
            # Two lists of transitions, merged, enter and exit the times at which they disagree.
            hours.append(("wrong", by_kind(hours_inside, found, true)))
    tables = [
        table_of("ENTER and EXIT transitions", counts, kinds, ","),
        table_of("Hours at sites", hours, kinds, ",.2f"),
    ]
    tables[-1].caption = "wrong: hours missed, plus hours that did not happen"
    return tables


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    *truths, results = map(Path, sys.argv[1:])
    print()
    Console().print(*compare(truths, results))
