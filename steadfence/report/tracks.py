"""Real and synthetic tracks, thinned to what a browser draws with ease."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter

import numpy as np
import pyarrow as pa

from state_schemas.outputs import Synthetic
from state_schemas.times import from_iso
from steadfence.report.devices import ShownDevice
from steadfence.report.limits import Limits, step_for
from steadfence.report.run import Run

Point = tuple[int, float, float]

_THINNED = """
    SELECT device_id, ts, lat, lon FROM fixes SEMI JOIN drawn USING (device_id)
    QUALIFY (row_number() OVER (PARTITION BY device_id ORDER BY ts, lat, lon) - 1) % ? = 0
    ORDER BY ALL
"""


def add_tracks(run: Run, devices: dict[str, ShownDevice], limits: Limits, notes: list[str]) -> None:
    step = step_for(sum(run.fixes[name] for name in devices), limits.fixes)
    run.database.register("drawn", pa.table({"device_id": pa.array(list(devices), pa.string())}))
    for name, rows in groupby(run.database.execute(_THINNED, [step]).fetchall(), itemgetter(0)):
        devices[name].track = _packed(run, (row[1:] for row in rows))
    if step > 1:
        notes.append(f"One fix in {step:,} is drawn, so tracks cut corners and short silences do not show.")


def add_estimates(run: Run, devices: dict[str, ShownDevice], limits: Limits, notes: list[str]) -> None:
    def estimates() -> Iterator[Synthetic]:
        return (fix for fix in run.read(Synthetic) if fix.device_id in devices)

    step = step_for(sum(1 for _ in estimates()), limits.estimates)
    episodes: dict[tuple[str, Point], list[Point]] = defaultdict(list)
    for fix in islice(estimates(), 0, None, step):
        source = from_iso(fix.source_ts), fix.source_lat, fix.source_lon
        episodes[fix.device_id, source].append((from_iso(fix.ts), fix.lat, fix.lon))
    for (name, source), points in episodes.items():
        devices[name].estimates.append(_packed(run, [source, *points]))
    if step > 1:
        notes.append(f"One estimate in {step:,} is drawn.")


def _packed(run: Run, points: Iterable[Point]) -> list[int]:
    """Steps from one point to the next, in milliseconds and millionths of a degree: a third of the text."""
    whole = np.rint([(ts - run.starts_at, lat * 1e6, run.on_map(lon) * 1e6) for ts, lat, lon in points])
    steps: list[int] = np.diff(whole, axis=0, prepend=0).astype(np.int64).ravel().tolist()
    return steps
