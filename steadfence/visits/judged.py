"""Which of a device's logged fixes the job judged, and as of what time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from steadfence.visits.folder import Folder
from udfs.device.hearing import lead_after
from udfs.geometry.line import Floats

Ints = NDArray[np.int64]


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
    numbers = {device_id: number for number, device_id in enumerate(device_ids)}
    pieces: dict[str, list[NDArray[np.generic]]] = {"ts": [], "received_at": [], "accuracy_m": []}
    owners = [np.empty(0, np.int32)]
    try:
        with pq.ParquetFile(folder.inputs.fixes_path, read_dictionary=["device_id"]) as file:
            for batch in file.iter_batches(columns=["device_id", *pieces]):
                ids = batch["device_id"]
                known = [numbers.get(device_id, -1) for device_id in ids.dictionary.to_pylist()]
                owner = np.array(known, np.int32)[ids.indices.to_numpy()]
                owners.append(owner[owner >= 0])
                for name, column in pieces.items():
                    column.append(batch[name].to_numpy(zero_copy_only=False)[owner >= 0])
    except (OSError, pa.ArrowException) as error:
        raise folder.damaged(folder.inputs.fixes_path, error) from None
    ts, received_at = (
        np.concatenate([np.empty(0, np.int64), *pieces.pop(name)]) for name in ("ts", "received_at")
    )
    accuracy_m, owner = np.concatenate([np.empty(0), *pieces.pop("accuracy_m")]), np.concatenate(owners)
    ends = np.cumsum(np.bincount(owner, minlength=len(device_ids)))
    for device_id, rows in zip(device_ids, np.split(np.argsort(owner), ends), strict=False):
        refused = folder.refused.get(device_id, set())
        yield device_id, judged(ts[rows], received_at[rows], accuracy_m[rows], refused)
