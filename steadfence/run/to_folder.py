"""A file run from end to end: read, judge on embedded Flink, and write."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from rich.console import Console
from rich.progress import Progress

from job.embedded import embedded_flink
from job.errors import UserError
from job.file_graph import run_files
from state_schemas.config import Fence, Forget, Link, Logged
from state_schemas.outputs import STREAMS, Rejected
from state_schemas.record import replace
from state_schemas.release import VERSION, Release
from steadfence.inputs import Inputs
from steadfence.readers.overlap import Earlier
from steadfence.readers.reading import ReadOptions
from steadfence.readers.staging import stage_fixes
from steadfence.rejudge.asking import put_right
from steadfence.run import adding, results
from steadfence.run.bookmark import Bookmark, bookmark_of, not_yet_rejected, save_bookmark, settled_bytes
from steadfence.run.config import RunConfig
from steadfence.run.edits import edits, still_needed
from steadfence.run.summary import Summary
from udfs.storage.carried import CarriedState


@contextmanager
def run_to_folder(
    fixes: list[Path],
    config: RunConfig,
    out: Path,
    parallelism: int,
    overwrite: bool,
    reading: ReadOptions,
    resume: bool = False,
) -> Iterator[Summary]:
    """The summary can be read within the block. The results are by then in `out`."""
    results.prepare(out, overwrite or resume)
    with adding.alone_in(out), TemporaryDirectory(prefix="steadfence-") as scratch:
        last = bookmark_of(out) if resume and results.earlier(out) else None
        if not (last or config.given & {Fence, Link} or config.is_logged):
            raise UserError(f"{out} holds no run to go on from. Give --fences or --links.")
        run = _Run(out, Path(scratch), last)
        with closing(run.carried), run.bar:
            summary = run.judge(fixes, config, parallelism, reading)
            run.write(summary)
        if last and summary.staged.usable and Fence in config.given:
            fences = [record for record in config.records if isinstance(record, Fence)]
            summary.rejudged = put_right(out, fences, Path(scratch))
        yield summary


class _Run:
    def __init__(self, out: Path, folder: Path, last: Bookmark | None) -> None:
        self._out, self._folder, self._last = out, folder, last
        self._state = folder / "state.sqlite"
        if last:
            shutil.copyfile(Inputs(out).state_path, self._state)
        self.carried = CarriedState(self._state)
        self._known = last.config if last else []
        self._edits: list[Logged] = []
        self._console = Console(stderr=True, highlight=False)
        self.bar = Progress(console=self._console, transient=True, disable=not self._console.is_terminal)
        self._task = self.bar.add_task("Reading", total=None)

    def judge(self, fixes: list[Path], config: RunConfig, parallelism: int, reading: ReadOptions) -> Summary:
        last, folder = self._last, self._folder
        earlier = (
            Earlier(last.ends_at, Inputs(self._out).fixes_path, self.carried.keys_of("track"))
            if last
            else None
        )
        staged = stage_fixes(fixes, folder, time.time_ns() // 1_000_000, reading, earlier)
        heard = [staged.fixes, Inputs(self._out).fixes_path] if last else [staged.fixes]
        config = config.after(self._known).with_stand_ins(heard).with_appointments(staged.fixes)
        self._edits = edits(self._known, config.records, last.ends_at + 1) if last else config.records
        summary = Summary(staged, config, self._out, folder / "new" if last else self._out)
        if last:
            summary.resumes(last.ends_at, len(self._edits), last.held)
        # These are the records that are sent to the stages of proximity, which are left out otherwise.
        linked = any(isinstance(record, Link | Forget) for record in [*self._known, *self._edits])
        if staged.usable:
            self._console.print(f"Judging {staged.usable:,} fixes on Flink")
            self.bar.update(self._task, description="Judging", total=staged.usable)
            # Java does little here, so optimising it would only take a core from Python.
            os.environ.setdefault("JVM_ARGS", "-XX:TieredStopAtLevel=1")
            with embedded_flink(folder, parallelism, self._out / "flink.log") as env:
                for tally in run_files(
                    env,
                    staged.deliveries,
                    self._edits,
                    staged.last_received_at,
                    folder,
                    linked or bool(self.carried.keys_of("fuse") or self.carried.keys_of("proximity")),
                    last.ends_at + 1 if last else staged.first_received_at,
                    None if config.is_logged else self._state,
                    self._known,
                ):
                    summary.add(tally)
                    self.bar.update(self._task, completed=summary.used + summary.repeated)
        return summary

    def write(self, summary: Summary) -> None:
        self.bar.update(self._task, description="Writing")
        staged, new, refused = summary.staged, summary.written_to, self._folder / "refused.jsonl"
        refused.write_bytes(msgspec.json.Encoder().encode_lines(summary.refused))
        new.mkdir(exist_ok=True)
        # Earlier state would not fit the results that are about to replace its own.
        Inputs(new).state_path.unlink(missing_ok=True)
        summary.written = results.collect(self._folder / "parts", new, [staged.rejected, refused])
        if self._last:
            self._add(summary, self._last)
            return
        inputs = Inputs(new)
        inputs.save(self._edits, staged.last_received_at)
        shutil.copyfile(staged.fixes, inputs.fixes_path)
        if staged.usable and not summary.config.is_logged:
            with (new / "rejected.jsonl").open("rb") as lines:
                for _ in not_yet_rejected(self.carried, lines):
                    pass
            sizes = {stream: _sizes(new, stream, staged.last_received_at, 0) for stream in STREAMS}
            self._mark(Bookmark(staged.last_received_at, self._edits, sizes, 1, summary.held), inputs)

    def _add(self, summary: Summary, last: Bookmark) -> None:
        staged, day = summary.staged, self._folder / "day"
        inputs, keep = Inputs(day), {}
        inputs.folder.mkdir(parents=True)
        with (
            (summary.written_to / "rejected.jsonl").open("rb") as lines,
            (day / "rejected.jsonl").open("wb") as fresh,
        ):
            fresh.writelines(not_yet_rejected(self.carried, lines))
        if not staged.usable and not (day / "rejected.jsonl").stat().st_size:
            return
        sizes, ends_at = dict(last.sizes), staged.last_received_at
        for stream in STREAMS if staged.usable else [Rejected.stream]:
            if stream != Rejected.stream:
                (day / f"{stream}.jsonl").hardlink_to(summary.written_to / f"{stream}.jsonl")
            # An earlier release may not have had the stream.
            kept = keep[f"{stream}.jsonl"] = last.sizes.get(stream, (0, 0))[0]
            sizes[stream] = _sizes(day, stream, ends_at, kept)
        bookmark = replace(last, sizes=sizes)
        if staged.usable:
            bookmark = Bookmark(ends_at, [*last.config, *self._edits], sizes, last.runs + 1, summary.held)
            before = Inputs(self._out)
            is_another = before.releases.others(last.ends_at, last.ends_at)
            inputs.save(self._edits, ends_at, [Release(VERSION, last.ends_at + 1)] if is_another else [])
            keep |= {path.relative_to(self._out).as_posix(): path.stat().st_size for path in before.logs}
            inputs.fixes_path.mkdir()
            shutil.copyfile(staged.fixes, inputs.fixes_path / adding.part_of(bookmark.runs))
        self._mark(bookmark, inputs)
        adding.add(self._out, day, keep)

    def _mark(self, bookmark: Bookmark, inputs: Inputs) -> None:
        bookmark.config = still_needed(bookmark.config, bookmark.ends_at)
        save_bookmark(self.carried, bookmark)
        draft = shutil.move(self._state, inputs.state_path.with_suffix(".draft"))
        Path(draft).replace(inputs.state_path)


def _sizes(folder: Path, stream: str, ends_at: int, before: int) -> tuple[int, int]:
    """A rejection is never taken back, and is not written twice."""
    size = (path := folder / f"{stream}.jsonl").stat().st_size
    return before + (size if stream == Rejected.stream else settled_bytes(path, ends_at)), before + size
