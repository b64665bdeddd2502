"""Awkward fences, each with its true line drawn out plainly, and points known to be inside and outside."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
from pyproj import Geod

from udfs.fences.parse import parse_fence
from udfs.geometry.shape import Shape

GEOD = Geod(ellps="WGS84")


def box(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def polygon(*rings):
    return {"type": "Polygon", "coordinates": list(rings)}


def many(*shells):
    return {"type": "MultiPolygon", "coordinates": [[shell] for shell in shells]}


def parse(geometry, **properties):
    return parse_fence("f", [{"geometry": geometry, "properties": properties}])


def star(count, lon=8, lat=47, radius_m=5000, ripple_m=100):
    azimuths = np.linspace(0, 360, count, endpoint=False)
    radii = radius_m + ripple_m * np.sin(np.radians(azimuths) * 40)
    lons, lats, _ = GEOD.fwd(np.full(count, lon), np.full(count, lat), azimuths, radii)
    ring = np.column_stack([lons, lats]).tolist()
    return [*ring, ring[0]]


@dataclass
class Case:
    """Points are (lon, lat) here, as in the drawings."""

    name: str
    geometry: dict
    lines: list
    inside: list
    outside: list
    inradius_m: float
    properties: dict = field(default_factory=dict)
    reach_m: float = 0
    repaired: bool = False

    @cached_property
    def parsed(self):
        return parse(self.geometry, **self.properties)

    @cached_property
    def shape(self):
        return Shape(self.parsed.fence.parts)

    @cached_property
    def edges(self):
        return np.array([[*a, *b] for line in self.lines for a, b in pairwise(line)], dtype=float)

    def distance_m(self, lat, lon):
        """To the true line: geodesics to samples of each edge, ever finer round the nearest."""
        edges = self.edges
        low, high = np.zeros(len(edges)), np.ones(len(edges))
        steps = np.linspace(0, 1, 41 if len(edges) < 1000 else 3)
        for _ in range(7):
            along = low[:, None] + (high - low)[:, None] * steps
            lons = edges[:, [0]] + along * (edges[:, [2]] - edges[:, [0]])
            lats = np.clip(edges[:, [1]] + along * (edges[:, [3]] - edges[:, [1]]), -90, 90)
            gaps = GEOD.inv(np.full_like(lons, lon), np.full_like(lats, lat), lons, lats)[2]
            keep = gaps.min(axis=1).argsort()[:8]
            best = along[keep, gaps[keep].argmin(axis=1)]
            step = (high - low)[keep] / (len(steps) - 1)
            edges, low, high = edges[keep], np.maximum(best - step, 0), np.minimum(best + step, 1)
            steps = np.linspace(0, 1, 41)
        return gaps.min()


YARD = box(10, 0, 10.002, 0.002)
HOLED = [box(10, 0, 10.01, 0.01), box(10.002, 0.002, 10.008, 0.008)]
SEAM = box(179.99, -17, 180.01, -16.99)
BOWTIE = [[0, 1], [0.01, 1.01], [0.01, 1], [0, 1.01], [0, 1]]
ISLANDS = [box(5 + i % 20 / 50, i // 20 / 50, 5.01 + i % 20 / 50, 0.01 + i // 20 / 50) for i in range(200)]
STEP = [[179, 0], [180, 0], [180, 0.5], [181, 0.5], [181, 2], [180, 2], [180, 1], [179, 1], [179, 0]]
WAVY = [[-170, -70], [-60, -75], [20, -68], [120, -72]]
ROAD = [[179.99, 60], [-179.99, 60.01], [-179.98, 60]]
THIRD = [[20, 0], [20.01, 0], [20.01, 0.03], [20, 0]]

CASES = [
    Case("yard", polygon(YARD), [YARD], [(10.001, 0.001)], [(10.003, 0.001), (-170, 0)], 110.6),
    Case("hole", polygon(*HOLED), HOLED, [(10.001, 0.005)], [(10.005, 0.005)], 130),
    Case("islands", many(*ISLANDS), ISLANDS, [(5.005, 0.005), (5.385, 0.185)], [(5.015, 0.005)], 553),
    Case(
        "overlap",
        many(box(10, 0, 10.0015, 0.002), box(10.0005, 0, 10.002, 0.002)),
        [YARD],
        [(10.0015, 0.001)],
        [(10.003, 0)],
        110.6,
        repaired=True,
    ),
    Case(
        "crack left by rounding",
        many(THIRD, [[20, 0], [20.003333, 0.01], [20.01, 0.03], [20, 0.03], [20, 0]]),
        [box(20, 0, 20.01, 0.03)],
        [(20.0033332, 0.01)],
        [(20.02, 0)],
        557,
    ),
    Case(
        "bowtie",
        polygon(BOWTIE),
        [BOWTIE],
        [(0.001, 1.005), (0.009, 1.005)],
        [(0.005, 1.009)],
        230,
        repaired=True,
    ),
    Case(
        "seam, jumping",
        polygon(box(179.99, -17, -179.99, -16.99)),
        [SEAM],
        [(180, -16.995), (-180, -16.995), (-179.995, -16.995)],
        [(0, -16.995)],
        553,
    ),
    Case("seam, past 180", polygon(SEAM), [SEAM], [(180, -16.995), (-179.995, -16.995)], [(0, -16.995)], 553),
    Case(
        "seam, cut nearly",
        many(box(179.99, -17, 179.999999, -16.99), box(-180, -17, -179.99, -16.99)),
        [SEAM],
        [(180, -16.995), (179.9999995, -16.995)],
        [(0, -16.995)],
        553,
    ),
    Case(
        "seam, stepped",
        many(box(179, 0, 180, 1), box(-180, 0.5, -179, 2)),
        [STEP],
        [(180, 0.75)],
        [(179.9, 1.5), (-179.9, 0.25)],
        55_660,
    ),
    Case(
        "seam, hole",
        polygon(box(179, 0, -179, 2), box(-179.5, 0.5, 179.5, 1.5)),
        [box(179, 0, 181, 2), box(179.5, 0.5, 180.5, 1.5)],
        [(180, 0.2)],
        [(180, 1), (0, 1)],
        32_500,
    ),
    Case(
        "a lap to the east", polygon(box(370, 0, 370.002, 0.002)), [YARD], [(10.001, 0.001)], [(11, 0)], 110.6
    ),
    Case(
        "cap, boxed",
        polygon(box(-180, 89.9, 180, 90)),
        [[[-180, 89.9], [180, 89.9]]],
        [(0, 90), (180, 89.95)],
        [(0, 89.8)],
        11_169,
    ),
    Case(
        "cap, wound",
        polygon([[10.1, 89], [130, 89], [-110, 89], [10.1, 89]]),
        [[[-180, 89], [180, 89]]],
        [(0, 90), (10.1, 89.5), (180, 89.5)],
        [(0, 88), (0, -90)],
        111_694,
    ),
    Case(
        "cap, wound westwards",
        polygon([*WAVY, WAVY[0]][::-1]),
        [[*WAVY, [190, -70]]],
        [(0, -90), (180, -80)],
        [(0, 0), (0, 90)],
        1_854_000,
    ),
    Case(
        "wedge at a pole",
        polygon(box(0, 89, 90, 90)),
        [[[0, 90], [0, 89], [90, 89], [90, 90]]],
        [(45, 89.5)],
        [(-135, 89.99)],
        46_265,
    ),
    Case(
        "belt",
        polygon(box(-180, 10, 180, 20)),
        [[[-180, 10], [180, 10]], [[-180, 20], [180, 20]]],
        [(180, 15), (0, 15)],
        [(0, 0), (0, 90)],
        553_000,
    ),
    Case(
        "globe but a hole",
        polygon(box(-180, -90, 180, 90), YARD),
        [YARD],
        [(180, 0), (0, 90)],
        [(10.001, 0.001)],
        12_756_000,
    ),
    Case(
        "country",
        polygon(box(-109, 37, -102, 41)),
        [box(-109, 37, -102, 41)],
        [(-105, 39)],
        [(-105, 42)],
        222_000,
    ),
    Case("16,000 vertices", polygon(star(16_000)), [star(16_000)], [(8, 47)], [(8.1, 47)], 4900),
    Case(
        "circle on a pole",
        {"type": "Point", "coordinates": [0, -90]},
        [[[0, -90], [0, -90]]],
        [(77, -89.999)],
        [(0, -89.9)],
        500,
        {"radius_m": 500},
        500,
    ),
    Case(
        "circles",
        {"type": "MultiPoint", "coordinates": [[179.9 + i / 50, 5] for i in range(12)]},
        [[[179.9 + i / 50, 5]] * 2 for i in range(12)],
        [(-179.98, 5)],
        [(179.91, 5)],
        300,
        {"radius_m": 300},
        300,
    ),
    Case(
        "corridor",
        {"type": "LineString", "coordinates": ROAD},
        [[[179.99, 60], [180.01, 60.01], [180.02, 60]]],
        [(180, 60.005)],
        [(0, 60.005)],
        40,
        {"width_m": 80},
        40,
    ),
]
