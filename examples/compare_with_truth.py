"""Count a simulated fleet's transitions three ways: in truth, by plain containment, and by Steadfence.

Usage: python examples/compare_with_truth.py TRUTH_CSV RESULTS_DIR   (results of `steadfence run --raw`)
"""

import csv
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

KINDS = {"van": "Driving, with stops", "parked": "Parked at a fence's edge"}


def true_transitions(truth: Path) -> Iterator[str]:
    """The device of each transition. Being inside at first sight counts as entering."""
    inside: dict[str, str] = {}
    with truth.open(newline="") as file:
        for row in csv.DictReader(file):
            device, now = row["device_id"], row["fence_id"]
            before, inside[device] = inside.get(device, ""), now
            if now != before:
                yield from (device for fence in (before, now) if fence)


def reported_transitions(stream: Path) -> Iterator[str]:
    """The device of each ENTER and EXIT that was not retracted."""
    records = [json.loads(line) for line in stream.read_bytes().splitlines()]
    retracted = {record["retracts"] for record in records if "retracts" in record}
    for record in records:
        if record["type"].endswith(("enter", "exit")) and record.get("id") not in retracted:
            yield record["device_id"]


def compare(truth: Path, results: Path) -> Table:
    sources = {
        "True": true_transitions(truth),
        "Plain containment": reported_transitions(results / "raw.jsonl"),
        "Steadfence": reported_transitions(results / "events.jsonl"),
    }
    counts = [Counter(device.partition("-")[0] for device in devices) for devices in sources.values()]
    table = Table(title="ENTER and EXIT transitions", box=box.SIMPLE, show_footer=True)
    table.add_column("Devices", footer="All")
    for name, count in zip(sources, counts, strict=True):
        table.add_column(name, footer=f"{count.total():,}", justify="right")
    for kind, label in KINDS.items():
        table.add_row(label, *(f"{count[kind]:,}" for count in counts))
    return table


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print()
    Console().print(compare(Path(sys.argv[1]), Path(sys.argv[2])))
