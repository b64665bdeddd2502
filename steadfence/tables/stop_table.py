"""One row for each stop, or each trip, of a period."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec
import pyarrow as pa

from state_schemas.outputs import StopEvent
from steadfence.tables.choice import Choice
from steadfence.tables.finality import final_before
from steadfence.tables.folder import Folder
from steadfence.tables.judged import by_device
from steadfence.tables.period import Period
from steadfence.tables.sorting import Sorted, in_batches
from steadfence.tables.stops import Sort, row_of
from steadfence.tables.visit import RECENT_FIXES

_RECORDS = pa.schema({"device": pa.int32(), "record": pa.binary()})
_ROWS = pa.schema({"starts_at": pa.int64(), "device_id": pa.string(), "cells": pa.binary()})


class StopTable:
    """The records, and then the rows, are sorted on disk. Memory holds one device's."""

    def __init__(self, sort: Sort, folder: Folder, period: Period, choice: Choice | None = None) -> None:
        self.columns, self.period, self.choice = sort.columns, period, choice or Choice()
        self.statuses, self.carried_in = Counter[str](), 0
        self._rows = Sorted(in_batches(self._unsorted(sort, folder), _ROWS), _ROWS, "starts_at, device_id")

    def rows(self) -> Iterator[tuple[Any, ...]]:
        return (tuple(msgspec.msgpack.decode(cells)) for (cells,) in self._rows.rows("cells"))

    def _unsorted(self, sort: Sort, folder: Folder) -> Iterator[tuple[Any, ...]]:
        numbers: dict[str, int] = {}
        chosen = (
            (numbers.setdefault(one.device_id, len(numbers)), msgspec.json.encode(one))
            for one in folder.stops()
            if self.choice.takes_device(one.device_id)
        )
        devices = groupby(
            Sorted(in_batches(chosen, _RECORDS), _RECORDS, "device").rows(*_RECORDS.names), itemgetter(0)
        )
        decode, settled_before = (
            msgspec.json.Decoder(StopEvent).decode,
            final_before(folder.ends_at, folder.recent_settings),
        )
        for (_, own), (device_id, fixes) in zip(devices, by_device(folder, list(numbers)), strict=True):
            for stretch in sort.made_of(
                (decode(record) for _, record in own), folder.ends_at, settled_before
            ):
                stretch.span.hear(fixes.ts[-RECENT_FIXES:].tolist())
                if not self.choice.takes_fence(stretch.fence_ids):
                    continue
                if share := self.period.share(stretch.span):
                    self.statuses[stretch.span.status] += 1
                    yield stretch.span.starts_at, device_id, msgspec.msgpack.encode(row_of(stretch, share))
                else:
                    self.carried_in += self.period.overlaps(stretch.span)
