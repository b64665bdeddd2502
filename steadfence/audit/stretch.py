"""The fixes that were logged between a savepoint and a time: all of them, or an error."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from job.errors import UserError
from job.kafka.reading import earliest_offsets, offsets_after
from job.live_settings import KafkaSettings
from state_schemas.outputs import Rejected
from state_schemas.times import to_iso
from steadfence.audit.segments import Segment, pieces_of, segments_in
from steadfence.readers.intake import SCHEMA, Intake


class Stretch:
    def __init__(
        self, kafka: KafkaSettings, starts: dict[int, int], until: int, archived: Path | None
    ) -> None:
        """`archived` is a folder of segments, which is used as far as it goes."""
        self._kafka, self._starts, self._until = kafka, starts, until
        self.first_logged_at = until
        self.rejected: list[Rejected] = []
        self._kept = {
            number: list(_joined(segments_in(archived, number), start)) if archived else []
            for number, start in starts.items()
        }
        earliest, stops = earliest_offsets(kafka, "fixes"), offsets_after(kafka, "fixes", until)
        self._wanted: dict[int, range] = {}
        for number, start in starts.items():
            # The archive knows what Kafka has forgotten, and its last rows before the savepoint will do.
            before = [one for one in segments_in(archived, number) if one.start < start] if archived else []
            if stops[number] < start or any(one.last_received_at(start) > until for one in before[-1:]):
                raise UserError(
                    f"The savepoint has read past {to_iso(until)}. Give a later --until, or an earlier savepoint."
                )
            reached = max([start, *(segment.stop for segment in self._kept[number])])
            if reached < earliest[number] and not self._has_later(number):
                raise UserError(
                    f"The log no longer reaches back to the savepoint: offsets {reached} to {earliest[number] - 1} "
                    f"of partition {number} of {kafka.topic('fixes')} have expired. Nothing was replayed. "
                    "Use a later savepoint, or give an --archive that holds them."
                )
            self._wanted[number] = range(reached, reached if reached < earliest[number] else stops[number])

    def _has_later(self, number: int) -> bool:
        """Whether the archive alone goes past the end."""
        return any(segment.last_received_at(segment.stop) > self._until for segment in self._kept[number])

    def fill(self, intake: Intake) -> list[str]:
        for number, offsets in self._wanted.items():
            intake.begin(f"{self._kafka.topic('fixes')}:{number}")
            start = self._starts[number]
            for segment in self._kept[number]:
                for rows in segment.rows():
                    self._add(rows.filter(pc.field("offset") >= start), intake)
                start = segment.stop
            for piece in pieces_of(self._kafka, number, offsets, self.rejected.append):
                self.first_logged_at = min(self.first_logged_at, piece.first_logged_at)
                self._add(piece.rows, intake)
        return []

    def _add(self, rows: pa.Table, intake: Intake) -> None:
        rows = rows.filter(pc.field("received_at") <= self._until)
        intake.add(rows.rename_columns(SCHEMA.names))
        self.first_logged_at = int(rows["received_at"].to_numpy().min(initial=self.first_logged_at))

    def write_rejected(self, path: Path, archived: Path | None) -> None:
        """`archived` is an archive's file of them, in which an interrupted run may have left repeats."""
        lines = archived.read_bytes().splitlines() if archived and archived.exists() else []
        with path.open("wb") as file:
            for rejected in map(msgspec.json.Decoder(Rejected).decode, dict.fromkeys(lines)):
                number, offset = map(int, rejected.origin.split(":")[-2:])
                if number in self._starts and self._starts[number] <= offset < self._wanted[number].start:
                    file.write(msgspec.json.encode(rejected) + b"\n")
            file.write(msgspec.json.Encoder().encode_lines(self.rejected))


def _joined(segments: list[Segment], start: int) -> Iterator[Segment]:
    """Those that go on from an offset without a break."""
    for segment in segments:
        if segment.start <= start < segment.stop:
            start = segment.stop
            yield segment
