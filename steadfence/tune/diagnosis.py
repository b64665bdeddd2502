"""Why each device flaps at each fence, and what that says of the vote."""

from collections import Counter, defaultdict
from math import ceil

from msgspec import Struct

from state_schemas.crossing import Finding
from steadfence.tune.hindsight import Hindsight, Reason
from steadfence.tune.histogram import percentile
from steadfence.tune.standing import scatter
from steadfence.tune.trace import MOVING, ScreenedFixes

_WINDOWS = range(3, 11)
"""Under 3 a vote lets a pair of spikes through, and over 10 it is only slow."""


class Spot(Struct):
    """Where a device stood."""

    lat: float
    lon: float
    depth_m: float


class Flapper(Struct):
    device_id: str
    fence_id: str
    reason: Reason
    """The commonest of `reasons`."""
    reasons: dict[Reason, int]
    spot: Spot | None
    flaps_undamped: int
    flaps_before: int = 0
    flaps_after: int = 0


class Vote(Struct):
    runs: int
    run_p95: int
    confirm_n: int
    confirm_m: int


class Diagnosis:
    def __init__(self) -> None:
        self.flappers: list[Flapper] = []
        self.runs: Counter[int] = Counter()
        self.sigmas_m = defaultdict[str, Counter[float]](Counter)
        """Of the fixes near each fence."""

    def add(
        self,
        device_id: str,
        fence_id: str,
        trace: ScreenedFixes,
        hindsight: Hindsight,
        undamped: list[Finding],
    ) -> None:
        self.runs.update(hindsight.wrong_side_runs())
        if not (flaps := list(hindsight.flaps(undamped))):
            return
        reasons = Counter(flap.reason for flap in flaps)
        [(reason, _)] = reasons.most_common(1)
        [(number, _)] = Counter(flap.stretch for flap in flaps if flap.reason == reason).most_common(1)
        spot = None
        if number != MOVING:
            stretch = trace.stretches[number]
            middle = trace.fixes[stretch][scatter(trace.points[stretch]).argmin()]
            spot = Spot(round(middle.lat, 6), round(middle.lon, 6), round(hindsight.stood_at_m[number], 1))
        counts = {why: 2 * count for why, count in reasons.most_common()}
        self.flappers.append(Flapper(device_id, fence_id, reason, counts, spot, 2 * len(flaps)))

    def vote(self) -> Vote | None:
        if (run := percentile(self.runs, 95)) is None:
            return None
        window = min(max(run + 1, _WINDOWS[0]), _WINDOWS[-1])
        return Vote(self.runs.total(), run, ceil(window / 2) + 1, window)
