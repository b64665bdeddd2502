"""The way that a device most likely went between two fixes, as one fence sees it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from state_schemas.fixes import Fix
from udfs.geometry.earth import between, distance_m
from udfs.geometry.shape import Shape

GAP_MS = 2500
"""Fixes further apart than this have a gap between them; closer ones show the whole path."""

_DETOUR = 0.04
"""Halfway across a gap, the true path may lie this share of the distance travelled from the straight one."""

_MOST_SAMPLES = 200


class Sample(NamedTuple):
    fraction: float
    depth_m: float


class Leg:
    """A straight line from one fix to the next."""

    def __init__(self, start: Fix, end: Fix) -> None:
        self.start, self.end = start, end
        self.duration_ms = end.ts - start.ts
        self.length_m = distance_m(start.lat, start.lon, end.lat, end.lon)

    def position(self, fraction: float) -> tuple[float, float]:
        return between(self.start.lat, self.start.lon, self.end.lat, self.end.lon, fraction)

    def detour_m(self, fraction: float) -> float:
        speeds = [fix.speed_mps for fix in (self.start, self.end) if fix.speed_mps is not None]
        travelled_m = sum(speeds) / len(speeds) * self.duration_ms / 1000 if speeds else 0
        return _DETOUR * max(self.length_m, travelled_m) * 4 * fraction * (1 - fraction)

    def time(self, fraction: float) -> int:
        """When that share of the distance was covered. Reported speeds say which end was the slow one."""
        if self.duration_ms > GAP_MS and self.length_m > 0:
            mean_mps = self.length_m / self.duration_ms * 1000
            first, last = (
                1 if fix.speed_mps is None else min(fix.speed_mps / mean_mps, 3)
                for fix in (self.start, self.end)
            )
            low, high = 0.0, 1.0
            for _ in range(24):
                u = (low + high) / 2
                covered = u * u * (3 - 2 * u) + u * (1 - u) * (first * (1 - u) - last * u)
                low, high = (u, high) if covered < fraction else (low, u)
            fraction = low
        # Hundredths, so that two fences with one edge agree on when it was crossed.
        return min(self.start.ts + round(self.duration_ms * fraction / 10) * 10, self.end.ts)

    def steps(self, shape: Shape, start_m: float, end_m: float) -> Iterator[tuple[Sample, Sample]]:
        """Neighbouring samples from end to end, close enough together to miss no stretch that matters."""
        samples = [Sample(0, start_m)]
        if self.duration_ms > GAP_MS:
            least_m = max(min(shape.inradius_m / 8, self.length_m / 16), self.length_m / _MOST_SAMPLES, 0.5)
            along_m, depth_m = 0.0, start_m
            while (along_m := along_m + max(depth_m / 4, -depth_m, least_m)) < self.length_m:
                depth_m = shape.depth(*self.position(along_m / self.length_m))
                samples.append(Sample(along_m / self.length_m, depth_m))
        return pairwise([*samples, Sample(1, end_m)])

    def root(self, shape: Shape, before: Sample, after: Sample) -> float:
        """The fraction at which the line lies, between two samples on either side of it."""
        for _ in range(8):
            share = before.depth_m / (before.depth_m - after.depth_m)
            fraction = before.fraction + share * (after.fraction - before.fraction)
            middle = Sample(fraction, shape.depth(*self.position(fraction)))
            if abs(middle.depth_m) < 0.01:
                break
            before, after = (
                (middle, after) if (middle.depth_m > 0) == (before.depth_m > 0) else (before, middle)
            )
        return fraction
