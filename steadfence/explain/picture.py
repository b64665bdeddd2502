"""A visit as a small map. What lies outside its frame is left out of it, not merely hidden."""

from itertools import pairwise
from math import floor, log10
from typing import NamedTuple

import numpy as np
import shapely
from pyproj import Proj

from state_schemas.config import Part
from steadfence.explain.case import Case
from steadfence.tables.fold import kind_of
from udfs.geometry.line import Floats

WIDTH, HEIGHT = 720, 400

_NEAR_M = 150
_WHOLE_FENCE_M = 2000
_EDGE_STEP_DEG = 0.01
_SEAM_M = 0.05
"""Growing an area by this much closes its cut at the antimeridian."""


class Picture(NamedTuple):
    """In pixels. The texts are SVG paths."""

    fence: str
    band: str
    track: str
    gaps: str
    dots: list[tuple[int, int, str]]
    crossings: list[tuple[int, int, str]]
    scale_px: int
    scale_m: float


def picture_of(case: Case) -> Picture | None:
    if not case.ballots:
        return None
    first = case.events[0]
    projection = Proj(proj="aeqd", lat_0=first.lat, lon_0=first.lon, ellps="WGS84")

    def metres(lonlat: Floats) -> Floats:
        return np.column_stack(projection(lonlat[:, 0].tolist(), lonlat[:, 1].tolist()))

    def drawn(part: Part) -> shapely.Geometry:
        flat = shapely.transform(shapely.segmentize(shapely.from_wkb(part.wkb), _EDGE_STEP_DEG), metres)
        return shapely.make_valid(flat).buffer(part.reach_m or _SEAM_M, quad_segs=32)

    version = case.catalog.drawn_at(case.fence_key, case.visit.starts_at if case.visit else case.start)
    fence = shapely.union_all([drawn(part) for part in version.fence.parts])
    ballots = [
        ballot for ballot in case.ballots if ballot.vote not in ("jump", "stray", "vague")
    ] or case.ballots
    fixes = metres(np.array([(ballot.fix.lon, ballot.fix.lat) for ballot in ballots]))
    withdrawn = {event.retracts for event in case.events if event.retracts}
    standing = {kind_of(e): e for e in case.events if (e.confirms or e.retracts or e.id) not in withdrawn}
    ends = [event for kind, event in standing.items() if kind != "dwell"]
    crossings = metres(np.array([(event.lon, event.lat) for event in [first, *ends]]))

    framed = [crossings, fixes[[ballot.depth_m > -_NEAR_M for ballot in ballots]]]
    if np.ptp(corners := np.reshape(fence.bounds, (2, 2)), axis=0).max() < _WHOLE_FENCE_M:
        framed.append(corners)
    low, high = np.vstack(framed).min(axis=0), np.vstack(framed).max(axis=0)
    per_m = float(((WIDTH, HEIGHT) / ((high - low) * 1.15 + 60)).min())

    def pixels(points: Floats) -> Floats:
        return np.asarray((points - (low + high) / 2) * (per_m, -per_m) + (WIDTH / 2, HEIGHT / 2))

    bands = [(ballot.reading.exit_m, ballot.reading.enter_m) for ballot in ballots if ballot.reading]
    exit_px, enter_px = np.median(bands or [(0, 0)], axis=0) * per_m
    outline = _within(shapely.transform(fence, pixels), 10 + enter_px - exit_px).simplify(0.2)
    band = outline.buffer(-exit_px).difference(outline.buffer(-enter_px))
    spots = [(round(x), round(y)) for x, y in pixels(fixes).tolist()]
    gap_starts = {start for start, _ in case.gaps}
    legs = {
        (*leg, ballot.fix.ts in gap_starts) for leg, ballot in zip(pairwise(spots), ballots, strict=False)
    }
    track, gaps = (
        shapely.MultiLineString([(a, b) for a, b, is_gap in sorted(legs) if a != b and is_gap == wanted])
        for wanted in (False, True)
    )
    dots = {(*spot, ballot.vote) for spot, ballot in zip(spots, ballots, strict=True)}
    scale_m = 10 ** floor(log10(WIDTH / 3 / per_m))
    return Picture(
        fence=_path(outline),
        band=_path(band),
        track=_path(track),
        gaps=_path(gaps),
        dots=sorted((dot for dot in dots if 0 <= dot[0] <= WIDTH and 0 <= dot[1] <= HEIGHT), key=_votes_last),
        crossings=[
            (round(x), round(y), "initial" if event.cause == "initial" else kind_of(event))
            for (x, y), event in zip(pixels(crossings)[1:].tolist(), ends, strict=True)
        ],
        scale_px=round(scale_m * per_m),
        scale_m=scale_m,
    )


def _votes_last(dot: tuple[int, int, str]) -> tuple[bool, tuple[int, int, str]]:
    return dot[2] in ("enter", "exit"), dot


def _within(shape: shapely.Geometry, margin_px: float) -> shapely.Geometry:
    frame = -margin_px, -margin_px, WIDTH + margin_px, HEIGHT + margin_px
    return shapely.make_valid(shapely.clip_by_rect(shape, *frame))


def _path(shape: shapely.Geometry) -> str:
    parts = shapely.get_parts(shapely.get_parts(_within(shape, 5)))
    lines = [line for part in parts for line in (shapely.get_rings(part) if part.area else [part])]
    return "".join(
        "M" + "L".join(f"{x:.1f},{y:.1f}" for x, y in line.coords) for line in lines if line.length
    )
