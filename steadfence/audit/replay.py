"""Restores a savepoint on embedded Flink, and judges what was logged after it.

The job reads and writes files alone. So it ends by itself, and has no way to touch production's offsets or
transactions.
"""

import shutil
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from tempfile import mkdtemp

from job.cluster.positions import positions_in
from job.cluster.storage import pointer_to
from job.embedded import embedded_flink
from job.errors import UserError
from job.file_graph import run_files
from job.kafka.config_log import ConfigLog
from job.kafka.logged_config import edits_in, formats_in, releases_in
from job.live_settings import KafkaSettings
from state_schemas.config import LEAD_MS, Fence, Logged
from state_schemas.outputs import Event, Overdue
from state_schemas.release import VERSION, Release
from state_schemas.times import from_iso, to_iso
from steadfence.audit.archive import fixes_folder
from steadfence.audit.forgotten import forgets_behind_gaps
from steadfence.audit.stretch import Stretch
from steadfence.inputs import Inputs
from steadfence.readers.staging import stage
from steadfence.run import results
from steadfence.streams import records_in
from steadfence.what_if import redrawn

RESTORE = {
    # The state that is left out is that of the Kafka sources and of the sink.
    "execution.state-recovery.ignore-unclaimed-state": "true",
    "execution.state-recovery.claim-mode": "NO_CLAIM",
}


class Replay:
    def __init__(
        self, kafka: KafkaSettings, savepoint: str, until: int | None, archive: Path | None, folder: Path
    ) -> None:
        """Reads the log into `folder`. With no time, it goes up to the present."""
        log = ConfigLog(kafka)
        entries = list(log.entries())
        if until is not None and until > log.now():
            raise UserError(f"--until is {to_iso(until)}, which is still to come.")
        self.until = log.now() if until is None else until
        if self.until > log.now() - LEAD_MS:
            time.sleep(LEAD_MS / 1000)  # for what is stamped, but not yet readable
            entries = list(log.entries())
        self.releases = releases_in(entries)
        """Later ones too: a job that is restored decides fixes that were logged before it started."""
        formats = formats_in(entries)
        positions = positions_in(savepoint, kafka, folder)
        self.forgotten = forgets_behind_gaps(entries, positions.config, is_archived=archive is not None)
        entries = [entry for entry in entries if entry.logged_at <= self.until]
        self._savepoint, self._folder = savepoint, folder
        self._known = edits_in((entry for entry in entries if entry.offset < positions.config), formats)
        self._new = edits_in((entry for entry in entries if entry.offset >= positions.config), formats)

        stretch = Stretch(kafka, positions.fixes, self.until, archive and fixes_folder(archive, kafka))
        self.staged = stage(lambda _, intake: stretch.fill(intake), folder, self.until)
        stretch.write_rejected(self.staged.rejected, archive and archive / "rejected.jsonl")
        self.since = stretch.first_logged_at
        """The savepoint had issued nothing from this time on."""

    def run(self, out: Path, parallelism: int, fences: Sequence[Fence] = ()) -> dict[str, int]:
        """Writes results as `run` does, and counts each stream. `fences` take the place of their namesakes."""
        config: list[Logged] = redrawn(self._known, self._new, fences, self.since)
        folder = Path(mkdtemp(dir=self._folder))
        options = RESTORE | {"execution.state-recovery.path": pointer_to(self._savepoint)}
        with embedded_flink(self._folder, parallelism, out / "flink.log", options) as env:
            deque(run_files(env, self.staged.deliveries, config, self.until, folder, links=True), maxlen=0)
        written = results.collect(folder / "parts", out, [self.staged.rejected], self.until)
        inputs = Inputs(out)
        firsts = (
            next(records_in(out / "events.jsonl", Event), None),
            next(records_in(out / "events.jsonl", Overdue), None),
        )
        own = Release(VERSION, min([self.since, *(from_iso(first.issued_at) for first in firsts if first)]))
        earlier = [release for release in self.releases if release.decides_from <= self.since]
        inputs.save([*self._known, *config], self.until, [*earlier, own])
        shutil.copyfile(self.staged.fixes, inputs.fixes_path)
        return written
