"""A file run from end to end: read, judge on embedded Flink, and write."""

import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from rich.console import Console
from rich.progress import Progress

from job.embedded import embedded_flink
from job.file_graph import run_files
from state_schemas.config import Forget, Link
from steadfence.inputs import Inputs
from steadfence.readers.reading import ReadOptions
from steadfence.readers.staging import stage_fixes
from steadfence.run import results
from steadfence.run.config import RunConfig
from steadfence.run.summary import Summary


def run_to_folder(
    fixes: list[Path], config: RunConfig, out: Path, parallelism: int, overwrite: bool, reading: ReadOptions
) -> Summary:
    results.prepare(out, overwrite)
    console = Console(stderr=True, highlight=False)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with TemporaryDirectory(prefix="steadfence-") as scratch, bar:
        folder = Path(scratch)
        task = bar.add_task("Reading", total=None)
        staged = stage_fixes(fixes, folder, time.time_ns() // 1_000_000, reading)
        config = config.with_appointments(staged.fixes)
        summary = Summary(staged, config, out)
        ends_at = staged.last_received_at
        # These are the records that are sent to the stages of proximity, which are left out otherwise.
        linked = any(isinstance(record, Link | Forget) for record in config.records)
        if staged.usable:
            console.print(f"Judging {staged.usable:,} fixes on Flink")
            bar.update(task, description="Judging", total=staged.usable)
            with embedded_flink(folder, parallelism, out / "flink.log") as env:
                for tally in run_files(
                    env, staged.deliveries, config.records, ends_at, folder, linked, staged.first_received_at
                ):
                    summary.add(tally)
                    bar.update(task, completed=summary.used + summary.repeated)
        bar.update(task, description="Writing")
        refused = folder / "refused.jsonl"
        refused.write_bytes(msgspec.json.Encoder().encode_lines(summary.refused))
        summary.written = results.collect(folder / "parts", out, [staged.rejected, refused])
        inputs = Inputs(out)
        inputs.save(config.records, ends_at)
        shutil.move(staged.fixes, inputs.fixes_path)
    return summary
