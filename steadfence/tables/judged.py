"""Which of a device's logged fixes the job judged, and as of what time."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from steadfence.tables.folder import Folder
from steadfence.tables.sorting import Sorted
from udfs.device.hearing import lead_after
from udfs.geometry.line import Floats

Ints = NDArray[np.int64]

_FIELDS = {"ts": pa.int64(), "received_at": pa.int64(), "accuracy_m": pa.float64()}
_SCHEMA = pa.schema({"device": pa.int32(), **_FIELDS})


class Judged(NamedTuple):
    """In order of `ts`, which is set back where the device's clock ran ahead."""

    rows: Ints
    """Places among the fixes that were given."""
    ts: Ints
    accuracy_m: Floats
    """NaN where it is unknown."""


def judged(ts: Ints, received_at: Ints, accuracy_m: Floats, refused: set[tuple[int, int]]) -> Judged:
    def unrefused(rows: Ints, times: Ints) -> Ints:
        if not refused:
            return rows
        pairs = zip(times[rows].tolist(), received_at[rows].tolist(), strict=True)
        return rows.compress([pair not in refused for pair in pairs])

    def best_at_each_time(rows: Ints, times: Ints) -> Ints:
        rows = rows[np.lexsort((received_at[rows], accuracy_m[rows], times[rows]))]
        firsts: Ints = rows[np.diff(times[rows], prepend=times[rows[:1]] - 1) > 0]
        return firsts

    rows = best_at_each_time(unrefused(np.arange(len(ts)), ts), ts)
    if (ts[rows] > received_at[rows]).any():
        rows, ts = rows[np.argsort(received_at[rows], kind="stable")], ts.copy()
        ts[rows] -= _leads(ts[rows], received_at[rows])
        # A late fix that found no place is rejected under the time that it was set back to.
        rows = best_at_each_time(unrefused(rows, ts), ts)
    return Judged(rows, ts[rows], accuracy_m[rows])


def _leads(ts: Ints, received_at: Ints) -> Ints:
    """How far ahead the clock was known to be at each receipt."""
    receipts, firsts, counts = np.unique(received_at, return_index=True, return_counts=True)
    ahead_ms, leads = 0, []
    for newest, receipt in zip(np.maximum.reduceat(ts, firsts).tolist(), receipts.tolist(), strict=True):
        leads.append(ahead_ms := lead_after(ahead_ms, newest - receipt))
    return np.repeat(np.array(leads, np.int64), counts)


def by_device(folder: Folder, device_ids: list[str]) -> Iterator[tuple[str, Judged]]:
    """In the order of the ids. Only one device's fixes are in memory at a time."""
    fixes = Sorted(_numbered(folder, pa.array(device_ids, pa.string())), _SCHEMA, "device")
    groups = groupby(_pieces(fixes), itemgetter(0))
    ahead = next(groups, None)
    for number, device_id in enumerate(device_ids):
        pieces = []
        if ahead and ahead[0] == number:
            pieces, ahead = [piece for _, piece in ahead[1]], next(groups, None)
        own = pa.Table.from_batches(pieces, _SCHEMA)
        ts, received_at, accuracy_m = (own[name].to_numpy() for name in _FIELDS)
        yield device_id, judged(ts, received_at, accuracy_m, folder.refused.get(device_id, set()))


def _numbered(folder: Folder, device_ids: pa.Array) -> Iterator[pa.RecordBatch]:
    for batch in folder.fix_batches(["device_id", *_FIELDS]):
        numbers = pc.index_in(batch["device_id"], device_ids)
        columns = [numbers, *(batch[name] for name in _FIELDS)]
        yield pa.record_batch(columns, schema=_SCHEMA).filter(numbers.is_valid())


def _pieces(fixes: Sorted) -> Iterator[tuple[int, pa.RecordBatch]]:
    for batch in fixes.batches():
        runs = np.unique(batch["device"].to_numpy(), return_index=True, return_counts=True)
        for number, first, count in zip(*runs, strict=True):
            yield number, batch.slice(first, count)
