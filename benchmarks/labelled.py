"""Tracks whose true stays are known, read from a folder. benchmarks/README.md describes the layouts."""

import csv
import gzip
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from drives import Drive, fix_of, real_drives

from state_schemas.config import Fence
from state_schemas.fixes import Fix
from state_schemas.times import from_iso
from udfs.fences.parse import parse_fence
from udfs.geometry.shape import Shape

Span = tuple[int, int]
Spans = dict[str, list[Span]]
"""By fence."""

PHONE_TOLERANCE_MS, DRIVE_TOLERANCE_MS = 600_000, 30_000
PHONE_RADII_M = 100, 200
DRIVE_INTERVALS_S = 1, 10, 30
PARKED = "parked"
CLEAR_M, CLEAR_MS = 30, 5000


@dataclass
class Labelled:
    """One device. Those of one kind are scored together."""

    kind: str
    fixes: list[Fix]
    fences: list[Fence]
    tolerance_ms: int
    stays: Spans = field(default_factory=dict)
    passes: Spans | None = None
    """When else it was, or may have been, at each fence. None if that is not known, so that no visit is false."""


def sets_in(folder: Path) -> dict[str, list[Labelled]]:
    found = {path.parent.name: list(_at_work(path.parent)) for path in sorted(folder.rglob("tolerance.json"))}
    found |= {path.parent.name: list(_phones(path.parent)) for path in sorted(folder.rglob("places.geojson"))}
    for parent in sorted({path.parent for path in folder.rglob("*.truth*.csv")}):
        found[parent.name] = [one for drive in real_drives(parent) for one in _thinned(drive)]
    if parked := sorted(folder.rglob(f"{PARKED}/*.csv")):
        found[PARKED] = list(map(_parked, parked))
    return found


def _at_work(folder: Path) -> Iterator[Labelled]:
    tolerances_s = json.loads((folder / "tolerance.json").read_text())
    fences = list(map(_fence, _features(folder / "fences.geojson")))
    stays, passes = _spans(folder / "stays.csv"), _spans(folder / "passes.csv")
    for name, fixes in _tracks(folder).items():
        kind = name.partition("@")[2]
        yield Labelled(kind, fixes, fences, tolerances_s[kind] * 1000, stays[name], passes[name])


def _phones(folder: Path) -> Iterator[Labelled]:
    """A stay counts for each of its place's fences that holds the spot where the phones lay."""
    drawn: dict[str, list[Fence]] = {}
    for place in _features(folder / "places.geojson"):
        centre = {
            "type": "Point",
            "coordinates": list(shapely.geometry.shape(place["geometry"]).centroid.coords[0]),
        }
        circles = [
            {"id": f"{place['id']}/{radius_m}", "geometry": centre, "properties": {"radius_m": radius_m}}
            for radius_m in PHONE_RADII_M
        ]
        drawn[place["id"]] = [_fence({**place, "properties": {}}), *map(_fence, circles)]
    stays = defaultdict[str, Spans](dict)
    for row in _rows(folder / "stays.csv"):
        for fence in drawn[row["place"]]:
            if Shape(fence.parts).depth(float(row["lat"]), float(row["lon"])) > 0:
                stays[row["device_id"]].setdefault(fence.id, []).append(_span(row))
    fences = [fence for own in drawn.values() for fence in own]
    for name, fixes in _tracks(folder).items():
        yield Labelled("phones", fixes, fences, PHONE_TOLERANCE_MS, stays[name])


def _thinned(drive: Drive) -> Iterator[Labelled]:
    """A stay is a true visit that is clear of any doubt. Coming near a fence is a pass."""
    features = list(drive.fences(np.random.default_rng(len(drive.fixes))))
    fences, stays, passes = list(map(_fence, features)), {}, {}
    times = np.arange(drive.truth_ts[0], drive.truth_ts[-1], 1000)
    path = np.interp(times, drive.truth_ts, drive.truth_m)
    points = shapely.points(path.real, path.imag)
    for feature in features:
        outline = shapely.Polygon([drive.projection(*at) for at in feature["geometry"]["coordinates"][0]])
        depths_m = shapely.distance(outline.exterior, points) * np.where(
            shapely.contains(outline, points), 1, -1
        )
        passes[feature["id"]] = visits = _runs(times, depths_m > 0)
        deep = [span for span in _runs(times, depths_m >= CLEAR_M) if span[1] - span[0] >= CLEAR_MS]
        stays[feature["id"]] = [(a, b) for a, b in visits if any(a <= since < b for since, _ in deep)]
    for every_s in DRIVE_INTERVALS_S:
        fixes = list({fix.ts // (every_s * 1000): fix for fix in drive.fixes}.values())
        yield Labelled(f"{every_s}s", fixes, fences, DRIVE_TOLERANCE_MS + every_s * 1000, stays, passes)


def _parked(path: Path) -> Labelled:
    """The device never moves, so it can visit a fence only once."""
    fixes = list({fix.ts: fix for fix in map(fix_of, _rows(path))}.values())
    lat, lon = np.median([(fix.lat, fix.lon) for fix in fixes], axis=0).tolist()
    drive = Drive.of(path.stem, fixes, [Fix(fix.ts, lat, lon) for fix in fixes])
    return Labelled(PARKED, fixes, list(map(_fence, drive.fences(np.random.default_rng(len(fixes))))), 0)


def _runs(times: Any, flags: Any) -> list[Span]:
    edges = np.append(times, times[-1])[np.flatnonzero(np.diff(flags, prepend=False, append=False))]
    return [(int(since), int(until)) for since, until in zip(edges[::2], edges[1::2], strict=True)]


def _tracks(folder: Path) -> dict[str, list[Fix]]:
    by_time = defaultdict[str, dict[int, Fix]](dict)
    for row in _rows(folder / "fixes.csv.gz"):
        fix = fix_of(row)
        by_time[row["device_id"]].setdefault(fix.ts, fix)
    return {name: [fixes[ts] for ts in sorted(fixes)] for name, fixes in by_time.items()}


def _spans(path: Path) -> dict[str, Spans]:
    spans = defaultdict[str, Spans](dict)
    for row in _rows(path):
        spans[row["device_id"]].setdefault(row["fence_id"], []).append(_span(row))
    return spans


def _span(row: dict[str, str]) -> Span:
    return from_iso(row["arrival"]), from_iso(row["departure"])


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        yield from csv.DictReader(file)


def _features(path: Path) -> list[dict[str, Any]]:
    return json.loads(path.read_text())["features"]


def _fence(feature: dict[str, Any]) -> Fence:
    return parse_fence(feature["id"], [{"type": "Feature", **feature}]).fence
