"""A folder of results, as `run` writes it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.dataset import dataset

from job.errors import UserError
from state_schemas.config import Retune
from state_schemas.fixes import Fix
from state_schemas.outputs import Event, Overdue, Rejected, RuleEvent, StopEvent
from state_schemas.settings import Settings
from state_schemas.times import DAY_MS, from_iso
from steadfence.inputs import Inputs
from steadfence.releases import Releases
from steadfence.streams import REJUDGED, DamagedError, Record, Rejudging, records_in
from steadfence.tables.refused import CAME_LATE, times_of
from udfs.fences.catalog import Catalog

Refused = dict[str, set[tuple[int, int]]]
"""By device, the `ts` and `received_at` of each fix."""


class FolderError(UserError):
    """The message names the file and the remedy."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.inputs = path, Inputs(path)
        if not ((path / "events.jsonl").is_file() and self.inputs.exist()):
            raise FolderError(
                f"{path} does not hold events.jsonl and a whole inputs folder. "
                "Give the --out folder of a `steadfence run`."
            )
        try:
            self.ends_at = self.inputs.ends_at
            self.retunes = [record for record in self.inputs.config if isinstance(record, Retune)]
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise self.damaged(self.inputs.folder, error) from None
        self.settings_at = Catalog(self.retunes).settings_at

    @staticmethod
    def damaged(place: object, error: Exception) -> FolderError:
        return FolderError(f"Cannot read {place}: {error}. Write the results again.")

    def events(self, holding: str = "") -> Iterator[Event]:
        """Those of visits. Lines that do not hold this text are passed over unread."""
        return chain(self._records(Event, holding), self._rejudged(Event, holding))

    def overdues(self) -> Iterator[Overdue]:
        return self._records(Overdue, "geofence_overdue")

    def rule_events(self, holding: str = "") -> Iterator[RuleEvent]:
        return self._records(RuleEvent, holding)

    def stops(self) -> Iterator[StopEvent]:
        if not (self.path / "stops.jsonl").is_file():
            raise FolderError(
                f"{self.path} has no stops.jsonl, as an earlier release wrote it. Run its files again."
            )
        return chain(self._records(StopEvent, ""), self._rejudged(StopEvent, ""))

    def rejected(self) -> Iterator[Rejected]:
        return self._records(Rejected, "")

    def fixes_of(self, device_id: str) -> list[Fix]:
        try:
            return self.inputs.fixes_of(device_id)
        except (OSError, pa.ArrowException) as error:
            raise self.damaged(self.inputs.fixes_path, error) from None

    def fix_batches(self, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        try:
            # A dataset's own scan reads far ahead, and so takes memory in proportion to the file.
            for path in dataset(self.inputs.fixes_path).files:
                with pq.ParquetFile(path, pre_buffer=False) as file:
                    yield from file.iter_batches(columns=columns)
        except (OSError, pa.ArrowException) as error:
            raise self.damaged(self.inputs.fixes_path, error) from None

    @property
    def releases(self) -> Releases:
        try:
            return self.inputs.releases
        except (OSError, ValueError) as error:
            raise self.damaged(self.inputs.folder, error) from None

    @property
    def recent_settings(self) -> list[Settings]:
        """Those under which a backlog may have begun, or is due to."""
        since = self.ends_at - DAY_MS
        return [self.settings_at(since), *(one.settings for one in self.retunes if one.starts_at > since)]

    @cached_property
    def late(self) -> Refused:
        """The fixes that came too late for the job, whether or not `rejudge` has used them since."""
        return self._refused(lambda rejected, _: rejected.reason in CAME_LATE)

    @cached_property
    def refused(self) -> Refused:
        """The fixes that are among the inputs but were never judged."""
        judged: dict[str | None, list[tuple[int, int]]] = {}
        for one in self._rejudged(Rejudging, "device_rejudged"):
            judged.setdefault(one.device_id, []).append((from_iso(one.since), from_iso(one.ts)))

        def is_unjudged(rejected: Rejected, times: tuple[int, int]) -> bool:
            spans = judged.get(rejected.device_id, ()) if rejected.reason in CAME_LATE else ()
            return not any(since <= times[0] and times[1] <= until for since, until in spans)

        return self._refused(is_unjudged)

    def _refused(self, is_wanted: Callable[[Rejected, tuple[int, int]], bool]) -> Refused:
        refused: Refused = {}
        for rejected in self.rejected():
            if (times := times_of(rejected)) and is_wanted(rejected, times):
                refused.setdefault(rejected.device_id or "", set()).add(times)
        return refused

    def _rejudged(self, kind: type[Record], holding: str) -> Iterator[Record]:
        return (
            self._records(kind, holding, REJUDGED) if (self.path / f"{REJUDGED}.jsonl").exists() else iter(())
        )

    def _records(self, kind: type[Record], holding: str, stream: str | None = None) -> Iterator[Record]:
        path = self.path / f"{stream or kind.stream}.jsonl"
        try:
            yield from records_in(path, kind, holding)
        except OSError as error:
            raise self.damaged(path, error) from None
        except DamagedError as error:
            raise self.damaged(f"line {error.line:,} of {path}", error.cause) from None
