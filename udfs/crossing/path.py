"""The way that a device most likely went between two fixes, and when."""

from collections.abc import Iterator
from itertools import pairwise
from math import atan2, cos, degrees, radians, tan

from state_schemas.crossing import Silence
from state_schemas.fixes import Fix
from udfs.geometry.earth import between, distance_m, offset_m
from udfs.geometry.shape import Shape

GAP_MS = 2500
"""Fixes further apart than this have a gap between them; closer ones show the whole path."""

LONGEST_INTERVAL_MS = 900_000
"""A longer gap is a silence, even in a device that always leaves one."""

STILL_MPS = 1.0
WALK_MPS = 1.3
ROAD_MPS = 20

HALT_MS = 60_000
"""A halt up to this long, such as at a traffic light or in a queue, counts as part of travel."""

_DETOUR = 0.04
"""Halfway across a gap, the true path may lie this share of the distance travelled from the straight one."""
_HEADING_MPS = 2
"""Below this speed, a heading is noise."""
_HEADING_ERROR_DEG = 15
_SHARPEST_DEG = 45.0

_MOST_SAMPLES = 200
_FINEST_M = 0.25


class PathPoint:
    def __init__(self, fraction: float, depth_m: float) -> None:
        self.fraction, self.depth_m = fraction, depth_m


def _share_of(speed_mps: float | None, mean_mps: float) -> float:
    return 1.0 if speed_mps is None else min(speed_mps / mean_mps, 3.0)


class Leg:
    """A straight line from one fix to the next."""

    def __init__(self, start: Fix, end: Fix) -> None:
        self.start, self.end = start, end
        self.duration_ms = end.ts - start.ts
        self.length_m = distance_m(start.lat, start.lon, end.lat, end.lon)
        self.sets_off_at, self.arrives_at = start.ts, end.ts
        self.halfway_ms = 0
        """Time spent waiting at an unknown place. It is put halfway along, where it least affects crossings near the
        ends."""
        self.silence: Silence | None = None
        self._detour_m: float | None = None

    def wait(self, at_start_ms: int, at_end_ms: int) -> None:
        self.sets_off_at, self.arrives_at = self.start.ts + at_start_ms, self.end.ts - at_end_ms

    def position(self, fraction: float) -> tuple[float, float]:
        return between(self.start.lat, self.start.lon, self.end.lat, self.end.lon, fraction)

    def detour_m(self, fraction: float) -> float:
        """How far from the straight path the true one may lie."""
        if self._detour_m is None:
            self._detour_m = self._widest_detour_m()
        return self._detour_m * 4 * fraction * (1 - fraction)

    def _widest_detour_m(self) -> float:
        speeds = [fix.speed_mps for fix in (self.start, self.end) if fix.speed_mps is not None]
        travelled_m = sum(speeds) / len(speeds) * self.duration_ms / 1000 if speeds else 0
        angles = [off for fix in (self.start, self.end) if (off := self._off_course_deg(fix)) is not None]
        # If the headings do not point along the straight line, the device turned a corner between the fixes.
        off_deg = sum(angles) / 2 - _HEADING_ERROR_DEG if self.duration_ms > GAP_MS else 0
        corner_m = self.length_m / 2 * tan(radians(min(1.5 * off_deg, 45)))
        return max(_DETOUR * max(self.length_m, travelled_m), corner_m)

    def bend_m(self) -> float:
        """How much longer than the straight way the true one probably was, by the headings at its ends."""
        if self.duration_ms <= GAP_MS:
            return 0.0
        first, last = self._off_course_deg(self.start), self._off_course_deg(self.end)
        if first is None and last is None:
            return 0.0
        # Treat each heading as a sample of the angle between the true path and the straight line.
        ahead = [cos(radians(min(off, _SHARPEST_DEG))) for off in (first, last) if off is not None]
        return self.length_m * (2 / (ahead[0] + ahead[-1]) - 1)

    def _off_course_deg(self, fix: Fix) -> float | None:
        """The angle between the fix's heading and the leg, or None if the heading cannot be trusted.

        Many trackers send 0 when they have no heading, so a heading of 0 with no speed is treated as unknown.
        """
        known = fix.heading_deg if fix.speed_mps is None else fix.speed_mps >= _HEADING_MPS
        if fix.heading_deg is None or not known:
            return None
        bearing_deg = degrees(atan2(*offset_m(self.start.lat, self.start.lon, self.end.lat, self.end.lon)))
        return abs((fix.heading_deg - bearing_deg + 180) % 360 - 180)

    def time(self, fraction: float) -> int:
        """When that share of the distance was covered. Reported speeds say which end was the slow one."""
        travel_ms = self.arrives_at - self.sets_off_at - self.halfway_ms
        begins_at = self.sets_off_at + (self.halfway_ms if fraction > 0.5 else 0)
        if GAP_MS < self.duration_ms == travel_ms and self.length_m > 0:
            mean_mps = self.length_m / travel_ms * 1000
            first, last = _share_of(self.start.speed_mps, mean_mps), _share_of(self.end.speed_mps, mean_mps)
            low, high = 0.0, 1.0
            for _ in range(24):
                u = (low + high) / 2
                covered = u * u * (3 - 2 * u) + u * (1 - u) * (first * (1 - u) - last * u)
                low, high = (u, high) if covered < fraction else (low, u)
            fraction = low
        # Round to 10 ms, so that two fences that share an edge agree on when it was crossed.
        return min(begins_at + round(travel_ms * fraction / 10) * 10, self.end.ts)

    def leaning(self, ts: int, late: bool) -> int:
        """Moves the most likely time `ts` to the latest plausible time, or to the earliest if `late` is false.

        The shift is the time to the nearer end of the leg, since that part may have taken twice as long or no time at
        all. It is at least `HALT_MS`, but the result stays within the leg.
        """
        if self.duration_ms <= GAP_MS:
            return ts
        lean_ms = max(min(ts - self.start.ts, self.end.ts - ts), HALT_MS)
        return min(ts + lean_ms, self.end.ts) if late else max(ts - lean_ms, self.start.ts)

    def steps(self, shape: Shape, start_m: float, end_m: float) -> Iterator[tuple[PathPoint, PathPoint]]:
        """Neighbouring samples from end to end, close enough together to miss no stretch that matters."""
        samples = [PathPoint(0, start_m)]
        if self.duration_ms > GAP_MS or -self.length_m < start_m + end_m <= min(start_m, end_m):
            along_m, depth_m = 0.0, start_m
            while True:
                along_m += self._step_m(shape, depth_m, len(samples) < _MOST_SAMPLES)
                if along_m >= self.length_m:
                    break
                depth_m = self._depth_at(shape, along_m / self.length_m)
                samples.append(PathPoint(along_m / self.length_m, depth_m))
        return pairwise([*samples, PathPoint(1, end_m)])

    def _depth_at(self, shape: Shape, fraction: float) -> float:
        lat, lon = self.position(fraction)
        return shape.depth(lat, lon)

    def _step_m(self, shape: Shape, depth_m: float, has_room: bool) -> float:
        if depth_m <= 0 and has_room:
            # The inradius is costly, and most paths only pass by.
            return -depth_m if -depth_m >= _FINEST_M else max(-depth_m, min(_FINEST_M, shape.inradius_m))
        coarse_m = max(min(shape.inradius_m / 8, self.length_m / 16), self.length_m / _MOST_SAMPLES, 0.5)
        return max(depth_m / 4, -depth_m, coarse_m)

    def root(self, shape: Shape, before: PathPoint, after: PathPoint) -> float:
        """The fraction at which the line lies, between two samples on either side of it."""
        for _ in range(8):
            share = before.depth_m / (before.depth_m - after.depth_m)
            fraction = before.fraction + share * (after.fraction - before.fraction)
            middle = PathPoint(fraction, self._depth_at(shape, fraction))
            if abs(middle.depth_m) < 0.01:
                break
            before, after = (
                (middle, after) if (middle.depth_m > 0) == (before.depth_m > 0) else (before, middle)
            )
        return fraction
