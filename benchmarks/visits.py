"""The time and memory of `visits` and `explain` on a large folder: python -m benchmarks.visits RESULTS COPIES

It repeats the results of a small run under new device ids.
"""

import os
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import pyarrow.compute as pc
import pyarrow.parquet as pq

from state_schemas.outputs import Event
from state_schemas.record import replace
from steadfence.inputs import Inputs
from steadfence.tables.folder import Folder


def renamed(event: Event, suffix: str) -> Event:
    names = ("id", "visit_id", "device_id", "confirms", "retracts")
    return replace(event, **{name: value + suffix for name in names if (value := getattr(event, name))})


def multiply(small: Folder, copies: int, large: Path) -> None:
    shutil.copytree(small.path, large)
    events, fixes = list(small.events()), pq.read_table(small.inputs.fixes_path)
    with (
        (large / "events.jsonl").open("wb") as file,
        pq.ParquetWriter(Inputs(large).fixes_path, fixes.schema) as out,
    ):
        for copy in range(copies):
            file.write(msgspec.json.Encoder().encode_lines(renamed(event, f"-{copy}") for event in events))
            ids = pc.binary_join_element_wise(fixes["device_id"], str(copy), "-")
            out.write_table(fixes.set_column(0, fixes.field(0), ids))
    print(f"{len(events) * copies:,} events, {len(fixes) * copies:,} fixes")


def measure(*arguments: str) -> None:
    began = time.perf_counter()
    child = os.posix_spawn(
        sys.executable,
        [sys.executable, "-c", "from steadfence.cli import main; main()", *arguments],
        os.environ,
    )
    _, status, usage = os.wait4(child, 0)
    assert status == 0
    elapsed_s, cpu_s = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    what = f"{arguments[0]} to {Path(arguments[-1]).suffix}"
    print(f"{what}: {elapsed_s:.0f} s, {cpu_s:.0f} s of CPU, {usage.ru_maxrss / 1024:,.0f} MB")


if __name__ == "__main__":
    source = Folder(Path(sys.argv[1]))
    with TemporaryDirectory() as scratch:
        multiply(source, int(sys.argv[2]), folder := Path(scratch, "large"))
        for name in ("visits.csv", "visits.parquet"):
            measure("visits", str(folder), "--out", f"{scratch}/{name}")
        measure("explain", f"{next(source.events()).id}-0", str(folder), "--html", f"{scratch}/visit.html")
