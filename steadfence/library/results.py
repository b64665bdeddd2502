"""What one judging gave, as pandas frames."""

import json
from datetime import tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame

    from steadfence.tables.totals import Rows

_TIMES = ("ts", "ts_earliest", "ts_latest", "decided_at", "issued_at", "since", "eta", "by", "last_heard_at")
_OF_EVERY_EVENT = ("id", "seq", "type", "device_id", "fence_id", "ts", "issued_at")
_REJECTED = ("source", "row", "reason", "detail", "device_id", "record")


class Results:
    """It keeps a folder like that of `steadfence run`, which is deleted along with it."""

    def __init__(
        self, scratch: TemporaryDirectory[str], zone: tzinfo, frames: set[str], notes: list[str]
    ) -> None:
        self._scratch, self._path, self._zone, self._frames = scratch, Path(scratch.name, "out"), zone, frames
        self.notes = notes
        """How each input was read, such as which column was taken for the time."""
        self.complaint: str | None = None
        """How many rows were rejected, and why the first one was."""

    def visits(self) -> "DataFrame":
        from steadfence.tables.folder import Folder
        from steadfence.tables.period import Period
        from steadfence.tables.table import Table

        return self._frame(Table(Folder(self._path), Period()))

    def stops(self) -> "DataFrame":
        return self._stretches("stops")

    def trips(self) -> "DataFrame":
        return self._stretches("trips")

    def events(self) -> "DataFrame":
        """A nested field has a column such as `evidence.votes` or `metadata.customer`."""
        import pandas

        records = self._records("events")
        frame = (
            pandas.json_normalize(records, max_level=1)
            if records
            else pandas.DataFrame(columns=_OF_EVERY_EVENT)
        )
        for name in frame.columns.intersection(_TIMES):
            frame[name] = pandas.to_datetime(frame[name], utc=True).dt.tz_convert(self._zone).dt.as_unit("ms")
        return frame

    def rejected(self) -> "DataFrame":
        """`row` is the position in a frame, as `iloc` takes it, or the line in a file."""
        import pandas

        rows = [
            one | dict(zip(_REJECTED, self.place_of(one["origin"]), strict=False))
            for one in self._records("rejected")
        ]
        return pandas.DataFrame(rows, columns=_REJECTED).astype({"row": "Int64"})

    def place_of(self, origin: str) -> tuple[str, int | None]:
        """The input and the row that a rejection's `origin` names."""
        path, _, place = origin.rpartition(":")
        name, number = Path(path).stem, place.removeprefix("feature ")
        if not number.isdecimal():
            return origin, None
        if name not in self._frames:
            return path, int(number)
        return name, int(number) - (2 if path.endswith(".csv") else 1)

    def _stretches(self, name: str) -> "DataFrame":
        from steadfence.tables.folder import Folder
        from steadfence.tables.period import Period
        from steadfence.tables.stop_table import StopTable
        from steadfence.tables.stops import STOPS, TRIPS

        return self._frame(StopTable(STOPS if name == STOPS.name else TRIPS, Folder(self._path), Period()))

    def _frame(self, table: "Rows") -> "DataFrame":
        from steadfence.tables.files import as_arrow

        return as_arrow(table, self._zone).read_pandas()

    def _records(self, stream: str) -> list[dict[str, str]]:
        return list(map(json.loads, (self._path / f"{stream}.jsonl").read_bytes().splitlines()))
