"""Drives with a known true path: real ones from a folder, and simulated ones on a street grid."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import Proj
from shapely import affinity

from state_schemas.fixes import Fix
from state_schemas.times import from_iso
from steadfence.simulate import Fleet
from steadfence.simulate.scenario import Floats, Points

FENCES_A_DRIVE = 40


@dataclass
class Drive:
    name: str
    fixes: list[Fix]
    projection: Proj
    truth_ts: Floats
    truth_m: Points

    @classmethod
    def of(cls, name: str, fixes: list[Fix], truth: list[Fix]) -> "Drive":
        projection = Proj(proj="aeqd", lat_0=truth[0].lat, lon_0=truth[0].lon, ellps="WGS84")
        fixes = [fix for fix in fixes if truth[0].ts <= fix.ts <= truth[-1].ts]
        truth = [fix for fix in truth if fixes[0].ts <= fix.ts <= fixes[-1].ts]
        east, north = projection(np.array([f.lon for f in truth]), np.array([f.lat for f in truth]))
        return cls(name, fixes, projection, np.array([fix.ts for fix in truth], float), east + 1j * north)

    def truth_at(self, ts: int) -> complex:
        return complex(np.interp(ts, self.truth_ts, self.truth_m))

    def miss_m(self, lat: float, lon: float, ts: int) -> float:
        return abs(complex(*self.projection(lon, lat)) - self.truth_at(ts))

    def fences(self, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
        """Circles and rectangles on the true path. Every other one has its edge within 15 m of it."""
        for number in range(FENCES_A_DRIVE):
            reach_m = rng.choice([60.0, 100.0, 150.0, 250.0])
            aside_m = reach_m + rng.uniform(-15, 15) if number % 2 else rng.uniform(0, reach_m)
            circle = shapely.Point(0, 0).buffer(reach_m, quad_segs=8)
            rectangle = shapely.box(-reach_m, -1.5 * reach_m, reach_m, 1.5 * reach_m)
            shape = affinity.translate(circle if rng.random() < 0.5 else rectangle, aside_m)
            shape = affinity.rotate(shape, rng.uniform(0, 360), origin=(0, 0))
            at = rng.choice(self.truth_m)
            ring = [self.projection(x + at.real, y + at.imag, inverse=True) for x, y in shape.exterior.coords]
            geometry = {"type": "Polygon", "coordinates": [ring]}
            yield {"type": "Feature", "id": str(number), "properties": {}, "geometry": geometry}


def real_drives(folder: Path) -> list[Drive]:
    """Each NAME.csv that has a NAME.truth*.csv beside it."""
    names = {path.name.split(".truth")[0]: path for path in sorted(folder.glob("*.truth*.csv"))}
    return [Drive.of(name, _read(folder / f"{name}.csv"), _read(truth)) for name, truth in names.items()]


def simulated_drives(fleet: Fleet) -> list[Drive]:
    fixes, truth = defaultdict(list), defaultdict(list)
    for name, fix in fleet.fixes():
        fixes[name].append(fix)
    for second in fleet.seconds():
        for name, lat, lon in zip(fleet.devices.ids, second.truth.lat, second.truth.lon, strict=True):
            truth[name].append(Fix(second.ts, lat, lon))
    return [Drive.of(name, fixes[name], truth[name]) for name in fixes]


def fix_of(row: dict[str, str]) -> Fix:
    ts = from_iso(row["ts"])
    extras = (
        float(row[name]) if row.get(name) else None for name in ("accuracy_m", "speed_mps", "heading_deg")
    )
    return Fix(ts, float(row["lat"]), float(row["lon"]), *extras, received_at=ts)


def _read(path: Path) -> list[Fix]:
    with path.open(encoding="utf-8") as file:
        return list(map(fix_of, csv.DictReader(file)))
