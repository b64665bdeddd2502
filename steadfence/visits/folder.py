"""A folder of results, as `run` writes it."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import msgspec
import pyarrow as pa

from state_schemas.config import Retune
from state_schemas.fixes import Fix
from state_schemas.outputs import Event, Overdue, Rejected, RuleEvent, StopEvent
from state_schemas.settings import Settings
from state_schemas.times import DAY_MS, from_iso
from steadfence.inputs import Inputs
from steadfence.releases import Releases
from steadfence.streams import DamagedError, Record, records_in
from udfs.fences.catalog import Catalog

BY_THE_TRACKER = ("future", "too_old", "late", "too_many")


class FolderError(Exception):
    """The message names the file and the remedy."""


class _Times(msgspec.Struct):
    ts: str
    received_at: str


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
        return self._records(Event, holding)

    def overdues(self) -> Iterator[Overdue]:
        return self._records(Overdue, "geofence_overdue")

    def rule_events(self, holding: str = "") -> Iterator[RuleEvent]:
        return self._records(RuleEvent, holding)

    def stops(self) -> Iterator[StopEvent]:
        if not (self.path / "stops.jsonl").is_file():
            raise FolderError(
                f"{self.path} has no stops.jsonl, as an earlier release wrote it. Run its files again."
            )
        return self._records(StopEvent, "")

    def rejected(self) -> Iterator[Rejected]:
        return self._records(Rejected, "")

    def fixes_of(self, device_id: str) -> list[Fix]:
        try:
            return self.inputs.fixes_of(device_id)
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
    def refused(self) -> dict[str, set[tuple[int, int]]]:
        """By device, the `ts` and `received_at` of each fix that is among the inputs but was never judged."""
        refused: dict[str, set[tuple[int, int]]] = {}
        for rejected in self.rejected():
            if rejected.reason in BY_THE_TRACKER and rejected.device_id:
                try:
                    times = msgspec.json.decode(rejected.record, type=_Times)
                    pair = from_iso(times.ts), from_iso(times.received_at)
                except (msgspec.DecodeError, ValueError):
                    continue  # It was refused on reading, so it is not among the inputs.
                refused.setdefault(rejected.device_id, set()).add(pair)
        return refused

    def _records(self, kind: type[Record], holding: str) -> Iterator[Record]:
        path = self.path / f"{kind.stream}.jsonl"
        try:
            yield from records_in(path, kind, holding)
        except OSError as error:
            raise self.damaged(path, error) from None
        except DamagedError as error:
            raise self.damaged(f"line {error.line:,} of {path}", error.cause) from None
