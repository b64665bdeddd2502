"""A fleet as files that `steadfence run` reads."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv

from state_schemas.times import to_iso
from steadfence.drafts import drafts_for
from steadfence.simulate.fleet import Fleet, PositionColumns, Second
from steadfence.simulate.scenario import Ints, Scenario
from steadfence.simulate.town import NO_FENCE, Feature

FILES = ("fixes.csv", "truth.csv", "fences.geojson", "roads.geojson")

_HEADER = b"device_id,ts,lat,lon,speed_mps,heading_deg,"
_ROWS_ONLY = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")


def write_fleet(fleet: Fleet, folder: Path, full_truth: bool = False) -> int:
    """Write FILES, replacing any earlier ones only once all are whole. Returns the number of fixes.

    The truth has a device's row only where `_telling_rows` finds it of use, or with `full_truth` at every second.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with drafts_for(folder) as drafts:
        fixes, truth, fences, roads = (drafts / name for name in FILES)
        _write_features(fences, fleet.town.fences())
        _write_features(roads, fleet.town.roads())
        with fixes.open("wb") as fixes_file, truth.open("wb") as truth_file:
            count = _write_tracks(fleet, fixes_file, truth_file, full_truth)
    return count


def _write_features(path: Path, features: Iterable[Feature]) -> None:
    lines = b",\n".join(map(msgspec.json.encode, features))
    path.write_bytes(b'{"type":"FeatureCollection","features":[\n' + lines + b"\n]}\n")


def _write_tracks(fleet: Fleet, fixes_file: BinaryIO, truth_file: BinaryIO, full_truth: bool) -> int:
    device_ids, fence_ids = pa.array(fleet.devices.ids), pa.array(fleet.town.fence_ids)

    def write(file: BinaryIO, rows: PositionColumns, last: Any) -> None:
        numbers = (rows.lat, rows.lon, rows.speed_mps, rows.heading_deg, last)
        times, which = np.unique(rows.ts, return_inverse=True)
        stamps = pa.array(map(to_iso, times.tolist()), pa.string())
        columns = [device_ids.take(rows.device), stamps.take(which)]
        columns += [pa.array(column, from_pandas=True) for column in numbers]  # NaN becomes an empty cell
        pyarrow.csv.write_csv(pa.record_batch(columns, names=[""] * len(columns)), file, _ROWS_ONLY)

    fixes_file.write(_HEADER + b"accuracy_m\n")
    truth_file.write(_HEADER + b"fence_id\n")
    count = 0
    before = np.full(fleet.scenario.devices, NO_FENCE)
    for batch in fleet.batches():
        rows = np.arange(len(batch.inside)) if full_truth else _telling_rows(batch, before, fleet.scenario)
        truth = PositionColumns(**{name: column[rows] for name, column in vars(batch.truth).items()})
        inside, before = batch.inside[rows], batch.inside[-len(before) :]
        write(fixes_file, batch.fixes, batch.fixes.accuracy_m)
        write(truth_file, truth, fence_ids.take(pa.array(inside, mask=inside == NO_FENCE)))
        count += len(batch.fixes.device)
    return count


def _telling_rows(batch: Second, before: Ints, scenario: Scenario) -> Ints:
    """Those of a fix, of a change of fence, and of the first and last second. `before` is each device's fence."""
    ts, fixes = batch.truth.ts, batch.fixes
    telling = batch.inside != np.concatenate([before, batch.inside[: -len(before)]])
    telling |= (ts == scenario.start) | (ts == scenario.start + 1000 * (scenario.seconds - 1))
    telling[(fixes.ts - batch.ts) // 1000 * scenario.devices + fixes.device] = True
    return np.flatnonzero(telling)
