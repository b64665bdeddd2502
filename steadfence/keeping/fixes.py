"""The fixes that are kept: those in the gateway's archive, and the later ones that only Kafka has."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from job.kafka.reading import earliest_offsets, latest_offsets, offsets_after
from job.live_settings import KafkaSettings
from state_schemas.times import BEGINNING_OF_TIME
from steadfence.audit import archive
from steadfence.audit.boxes import boxes_of
from steadfence.audit.segments import ROWS, pieces_of, segments_in
from steadfence.keeping.store import ARCHIVE


class KeptFixes:
    def __init__(self, kafka: KafkaSettings, folder: Path | None) -> None:
        self._kafka, self._archive = kafka, folder
        self._reached = archive.reached(folder) if folder else {}

    def rows(
        self, since: int, until: int, received_by: int, device_ids: Collection[str] | None
    ) -> Iterator[pa.Table]:
        """Those received from `since` on, and dated up to `until`. What is forgotten may be among them."""
        is_wanted = (pc.field("received_at") >= since) & (pc.field("received_at") <= received_by)
        is_wanted &= pc.field("ts") <= until
        if self._archive:
            archived = archived_rows(self._archive, "received_at", since, until, device_ids)
            yield from (rows.filter(is_wanted) for rows in archived)
        # With no archive, Kafka may hold a week, which is too much to search for a late fix.
        stops = offsets_after(self._kafka, "fixes", received_by if self._reached else min(until, received_by))
        yield from (rows.filter(is_wanted) for rows in self._later(since, stops, device_ids))

    def boxes(self) -> pa.Table:
        later = self._later(BEGINNING_OF_TIME, latest_offsets(self._kafka, "fixes"), None)
        archived = archive.boxes_in(self._archive) if self._archive else ()
        return pa.concat_tables([*archived, boxes_of(ROWS.empty_table()), *map(boxes_of, later)])

    def _later(
        self, since: int, stops: dict[int, int], device_ids: Collection[str] | None
    ) -> Iterator[pa.Table]:
        earliest = earliest_offsets(self._kafka, "fixes")
        for number, start in offsets_after(self._kafka, "fixes", since - 1).items():
            offsets = range(max(start, earliest[number], self._reached.get(number, 0)), stops[number])
            pieces = pieces_of(
                self._kafka, number, offsets, is_wanted=lambda one: device_ids is None or one in device_ids
            )
            yield from (piece.rows for piece in pieces)


def archived_rows(
    folder: Path, time: str, since: int, until: int, device_ids: Collection[str] | None
) -> Iterator[pa.Table]:
    """From the files with a fix whose `time` is `since` or later, and one that is dated up to `until`."""
    for segment in segments_in(folder / "fixes"):
        if segment.extent(time)[1] >= since and segment.extent("ts")[0] <= until:
            yield from segment.rows(device_ids)


@contextmanager
def kept_fixes(kafka: KafkaSettings, history: Path | None) -> Iterator[KeptFixes]:
    with ExitStack() as stack:
        folder = history / ARCHIVE if history and (history / ARCHIVE / "topic.txt").exists() else None
        if folder:
            archive.fixes_folder(folder, kafka)
            stack.enter_context(archive.held(folder))
        yield KeptFixes(kafka, folder)
