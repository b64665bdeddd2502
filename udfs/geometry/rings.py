"""From rings as people draw them to valid polygons that lie within ±180°."""

from collections.abc import Sequence
from math import ceil, floor

import numpy as np
import shapely
from shapely import MultiPolygon, Polygon
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from udfs.geometry.line import Floats, edges_of

SNAP_DEG = 1e-6
"""About 10 cm: what rounding to six decimals leaves between lines that were meant to meet."""

MAX_SELF_CROSSINGS = 2000

_WORLD = shapely.box(-180, -90, 180, 90)


class RingError(ValueError):
    """A ring that is past mending."""


def snapped(path: Floats) -> Floats:
    """Put what is nearly on the antimeridian or a pole exactly there."""
    limits = np.copysign((180.0, 90.0), path)
    return np.where(abs(path - limits) <= SNAP_DEG * 1.001, limits, path)


def unwrapped_line(path: Floats) -> Floats:
    """The path with each edge going the short way, even if that takes it past ±180."""
    return _turned(path, _short_turns(path))


def _short_turns(path: Floats) -> Floats:
    across = np.diff(path[:, 0])
    return np.where(abs(across) > 180, -np.round(across / 360), 0)


def _turned(path: Floats, turns: Floats) -> Floats:
    return np.column_stack([path[:, 0] + 360 * np.append(0, np.cumsum(turns)), path[:, 1]])


def _unwrapped_ring(ring: Floats) -> tuple[Floats, int]:
    """The ring with no jumps, and how many times it goes round the globe eastwards."""
    ring = ring[np.append(True, np.diff(ring, axis=0).any(axis=1))]
    across, turns = np.diff(ring[:, 0]), _short_turns(ring)
    at_pole = (abs(ring[1:, 1]) == 90) & (ring[1:, 1] == ring[:-1, 1])
    upright = abs(across) <= SNAP_DEG
    full_width = abs(abs(across) - 360) <= 2 * SNAP_DEG
    turns[full_width & (at_pole | (np.roll(upright, 1) & np.roll(upright, -1)))] = 0
    if at_pole.any():  # an edge along a pole has no length, so it goes whichever way closes the ring
        turns[at_pole.argmax()] -= turns.sum()
    ring = _turned(ring, turns)
    if abs(turns.sum()) > 1 or np.ptp(ring[:, 0]) > 720:
        raise RingError("A ring goes round the globe more than once. Redraw it.")
    return ring, int(turns.sum())


def _cap(ring: Floats, winding: int) -> Polygon:
    """The smaller side of a ring round the globe, repeated until both of its ends are off the map."""
    height = np.sin(np.radians(ring[:, 1]))
    pole = 90 if winding * np.dot(np.diff(ring[:, 0]), height[1:] + height[:-1]) >= 0 else -90
    ring = ring - (360 * round(ring[0, 0] / 360), 0)
    laps = ceil(abs(ring[:, 0]).max() / 360) + 1
    chain = np.vstack([ring[:-1] + np.array([360 * winding * lap, 0]) for lap in range(-laps, laps + 1)])
    return Polygon(np.vstack([chain, (chain[-1, 0], pole), (chain[0, 0], pole)]))


def polygons_in(geometry: BaseGeometry) -> list[Polygon]:
    if isinstance(geometry, Polygon):
        return [] if geometry.is_empty else [geometry]
    return [polygon for member in getattr(geometry, "geoms", ()) for polygon in polygons_in(member)]


def _mended(geometry: BaseGeometry) -> BaseGeometry:
    return shapely.make_valid(geometry, method="structure", keep_collapsed=False)


def _fault_of(geometry: BaseGeometry) -> str:
    return str(shapely.is_valid_reason(geometry)).lower().replace("[", " at [").replace("  ", " ")


def _refuse_tangle(ring: Floats) -> None:
    """Shuffled vertices cross about n² times, and mending them would stall the job."""
    if len(ring) ** 2 < 2 * MAX_SELF_CROSSINGS or shapely.LineString(ring).is_simple:
        return
    edges = shapely.linestrings(edges_of(ring).reshape(-1, 2, 2))
    tree, crossings = shapely.STRtree(edges), 0
    for start in range(0, len(edges), 16):
        crossings += tree.query(edges[start : start + 16], "crosses").shape[1]
        if crossings > 2 * MAX_SELF_CROSSINGS:  # each is seen from both of its edges
            raise RingError(
                f"A ring crosses itself over {MAX_SELF_CROSSINGS:,} times. Check the order of its vertices."
            )


def _enclosed(ring: Floats, repairs: list[str]) -> BaseGeometry:
    ring, winding = _unwrapped_ring(ring)
    _refuse_tangle(ring)
    if winding:
        return MultiPolygon(polygons_in(_mended(_cap(ring, winding)) & _WORLD))
    drawn = Polygon(ring) if len(ring) >= 4 else Polygon()
    whole = drawn if drawn.is_valid else _mended(drawn)
    if whole.is_empty:
        repairs.append("dropped a ring with no area")
        return whole
    if whole is not drawn:
        repairs.append(f"mended a {_fault_of(drawn)}, keeping every lobe")
    west, _, east, _ = whole.bounds
    laps = range(floor((west + 180) / 360), ceil((east + 180) / 360))
    tiles = [_mended(translate(whole, -360 * lap)) & _WORLD for lap in laps]
    return merged([polygon for tile in tiles for polygon in polygons_in(tile)])


def polygons_of(rings: Sequence[Floats], repairs: list[str]) -> list[Polygon]:
    """What a closed outer ring and its holes enclose. Whatever had to be mended is added to `repairs`."""
    if all(len(ring) >= 4 and np.ptp(ring[:, 0]) <= 180 and abs(ring[:, 0]).max() <= 180 for ring in rings):
        drawn = Polygon(rings[0], rings[1:])
        if drawn.is_valid:
            return [drawn]
        repairs.append(f"mended a {_fault_of(drawn)}, keeping every lobe")
        repairs = []
    shell, *inner = (_enclosed(ring, repairs) for ring in rings)
    shapely.prepare(shell)
    holes = [ring for ring in inner if shell.intersects(ring) and not shell.touches(ring)]
    lobes = [ring for ring in inner if not shell.intersects(ring) or shell.touches(ring)]
    if any(not lobe.is_empty for lobe in lobes):
        repairs.append("kept a hole that lay outside its polygon as a lobe")
    return polygons_in(shapely.union_all([shell - shapely.union_all(holes) if holes else shell, *lobes]))


def merged(polygons: Sequence[Polygon]) -> BaseGeometry:
    """The union, without the hairline cracks that rounding leaves between neighbours."""
    if len(polygons) == 1:
        return polygons[0]
    if not polygons or shapely.STRtree(polygons).query(polygons, "dwithin", 2 * SNAP_DEG).shape[1] == len(
        polygons
    ):
        return MultiPolygon(polygons)
    union = shapely.union_all(polygons)
    closed = union.buffer(SNAP_DEG, join_style="mitre").buffer(-SNAP_DEG, join_style="mitre")
    had_cracks = closed.length < union.length - 20 * SNAP_DEG
    if had_cracks and abs(closed.area - union.area) <= SNAP_DEG * union.length:
        return _mended(shapely.transform(closed, snapped))
    return union
