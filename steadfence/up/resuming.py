"""Starts the job from the state that had read furthest, among those that are not damaged.

Any whole state will do. An older one only means that some fixes are judged again, and the job leaves out what was
published the first time.
"""

import shutil
from pathlib import Path
from tempfile import gettempdir
from typing import NamedTuple

from job import live
from job.cluster.positions import SavedOffsets, positions_in
from job.cluster.rest import Cluster, is_damaged_state, root_cause
from job.cluster.staging import Unusable, stage
from job.errors import UserError
from job.kafka.clients import KafkaFailure
from job.kafka.reading import committed_offsets, earliest_offsets
from job.kafka_sources import InputGone, checked_origin
from job.release_log import NotStarted
from job.settings import SettingsFile
from steadfence.repairs import report_repair
from steadfence.up.published import published_after
from steadfence.up.saved import METADATA, Saved

_NO_REPEATS = "The fixes since then are judged again, and no event is published twice."


class _State(NamedTuple):
    path: Path
    staged: Path
    files: list[Path]
    offsets: SavedOffsets


class Resumption:
    def __init__(self, settings: SettingsFile, folder: Path) -> None:
        """It needs the JVM. `up`'s topics have one partition each."""
        self._settings, self._kafka, self._folder = settings, settings.kafka, folder
        self._saved, self._scratch = Saved(folder), Path(gettempdir(), "staged")
        self._unusable: list[Path] = []
        self._read_before = committed_offsets(self._kafka).get(0, 0)
        """How far the last checkpoint of all had read, whether or not it is still there."""

    def start_job(self) -> None:
        if not any(map(self._start_from, self._furthest_first())):
            self._start_with_no_state()
        # Not before now, since a failure to start may have another cause, which the user can mend.
        for path in self._unusable:
            self._saved.discard(path)

    def _furthest_first(self) -> list[_State]:
        shutil.rmtree(self._scratch, ignore_errors=True)
        states = []
        for number, path in enumerate(self._saved.states()):
            try:
                states.append(self._opened(path, self._scratch / str(number) / path.name))
            except Unusable as error:
                self._pass_over(path, str(error))
        return sorted(states, key=lambda state: (state.offsets.fixes[0], state.offsets.config), reverse=True)

    def _opened(self, path: Path, staged: Path) -> _State:
        if self._saved.changed_file([path / METADATA]):
            raise Unusable("its _metadata has changed since it was written")
        sizes = stage(path, staged)
        for file, size in sizes.items():
            if not file.is_file():
                raise Unusable(f"{file.resolve()} is missing")
            if file.stat().st_size != size:
                raise Unusable(
                    f"{file.resolve()} has {file.stat().st_size:,} bytes, and should have {size:,}"
                )
        try:
            return _State(path, staged, list(sizes), positions_in(str(staged), self._kafka, self._scratch))
        except KafkaFailure:
            raise
        except UserError:
            raise Unusable("it does not say how far the job had read") from None

    def _start_from(self, state: _State) -> bool:
        print(f"Trying {state.path.resolve()}", flush=True)
        try:
            self._launch(state)
        except Unusable as error:
            self._pass_over(state.path, str(error))
            return False
        if self._unusable or state.offsets.fixes[0] < self._read_before:
            lost = "" if self._unusable else "The newest checkpoint is missing. "
            report_repair(f"{lost}The job has carried on from {state.path.resolve()}. {_NO_REPEATS}")
        return True

    def _launch(self, state: _State) -> None:
        if changed := self._saved.changed_file(state.files):
            raise Unusable(f"{changed.resolve()} has changed since it was written")
        try:
            origin = checked_origin(self._kafka, str(state.staged), {})
        except InputGone:
            raise Unusable("Kafka does not hold the input that follows it") from None
        origin = origin._replace(
            published=published_after(self._kafka, self._folder, state.offsets, self._read_before)
        )
        cluster = Cluster(self._settings.flink.url)
        earlier = {job.id for job in cluster.jobs(self._kafka.prefix)}
        try:
            live.launch(self._settings, str(state.staged), parallelism=1, origin=origin)
        except NotStarted:
            tried = (job for job in cluster.jobs(self._kafka.prefix) if job.id not in earlier)
            for trace in (trace for job in tried for trace in cluster.failures(job.id)):
                if is_damaged_state(trace):
                    raise Unusable(f"Flink cannot restore it ({root_cause(trace)})") from None
            raise

    def _pass_over(self, path: Path, why: str) -> None:
        self._unusable.append(path)
        kind = "checkpoint" if path.name.startswith("chk-") else "savepoint"
        report_repair(f"The {kind} {path.resolve()} cannot be used: {why}.")

    def _start_with_no_state(self) -> None:
        published = published_after(self._kafka, self._folder, None, self._read_before)
        if published.issued_before is not None:
            older = (
                " Earlier fixes are gone, so a visit that is still open may go on under another id."
                if earliest_offsets(self._kafka, "fixes")[0]
                else ""
            )
            report_repair(
                "No checkpoint or savepoint can be used. The job's state is built again from the fixes that Kafka "
                f"holds, and no event is published twice.{older}"
            )
        origin = checked_origin(self._kafka, None, {})._replace(published=published)
        live.launch(self._settings, None, parallelism=1, origin=origin)
