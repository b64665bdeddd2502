"""A file run from end to end: read, judge on embedded Flink, and write."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from rich.console import Console
from rich.progress import Progress

from job import results
from job.embedded import embedded_flink
from job.file_graph import run_files
from job.readers.fences import FenceFile
from job.readers.staging import stage_fixes
from job.summary import Summary
from state_schemas.config import Edit, Retune, Roads
from state_schemas.settings import Settings


def run_to_folder(
    fixes: list[Path],
    fences: FenceFile,
    settings: Settings,
    out: Path,
    parallelism: int,
    overwrite: bool,
    roads: Roads | None = None,
) -> Summary:
    results.prepare(out, overwrite)
    console = Console(stderr=True, highlight=False)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with TemporaryDirectory(prefix="steadfence-") as scratch, bar:
        folder = Path(scratch)
        task = bar.add_task("Reading", total=None)
        staged = stage_fixes(fixes, folder, time.time_ns() // 1_000_000)
        summary = Summary(staged, fences, out)
        if staged.usable:
            console.print(f"Judging {staged.usable:,} fixes on Flink")
            bar.update(task, description="Judging", total=staged.usable)
            config: list[Edit] = [Retune(settings), *(parsed.fence for parsed in fences.fences)]
            config += [roads] if roads else []
            with embedded_flink(folder, parallelism, out / "flink.log") as env:
                for tally in run_files(env, staged, config, folder):
                    summary.add(tally)
                    bar.update(task, completed=summary.used + summary.repeated)
        bar.update(task, description="Writing")
        refused = folder / "refused.jsonl"
        refused.write_bytes(msgspec.json.Encoder().encode_lines(fences.refused))
        summary.written = results.collect(folder / "parts", out, [staged.rejected, refused])
    return summary
