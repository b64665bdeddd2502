"""One device at one fence, with hindsight: the crossings that clearly happened, and those that did not.

None of it depends on a band or a vote, so every setup is marked against the same answers.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from state_schemas.crossing import Finding
from state_schemas.times import ALWAYS
from udfs.geometry.line import Floats
from workbench.tune.standing import runs
from workbench.tune.trace import MOVING, Trace

Reason = Literal["parking", "accuracy", "implausible"]

PARKING_M = 10
"""Nearer the line than this, even a good receiver's fixes fall on both sides."""

_CLEAR_SIGMAS = 4
_DOUBTFUL_SIGMAS = 2
_BRIEF_MS = 60_000


class Flap(NamedTuple):
    """Two transitions, over the line and back, that the device did not make."""

    reason: Reason
    stretch: int


class Clear(NamedTuple):
    """The device crossed between `after` and `by`, and was clearly on the new side up to `until`."""

    kind: str
    after: float
    by: float
    until: float


class Hindsight:
    def __init__(self, trace: Trace, depths_m: Floats, sigmas_m: Floats, inradius_m: float) -> None:
        self._trace, self._depths_m, self._sigmas_m = trace, depths_m, sigmas_m
        standing = np.unique(trace.stretch_of[np.isfinite(depths_m)]).tolist()
        self.stood_at_m = {
            number: float(np.median(depths_m[trace.stretches[number]]))
            for number in standing
            if number != MOVING
        }
        """The depth of each stretch near the fence."""
        self.clear = list(self._clear(inradius_m))

    def wrong_side_runs(self) -> Iterator[int]:
        """The length of each run of fixes across the line from where the device stood."""
        for number, depth_m in self.stood_at_m.items():
            wrong = (self._depths_m[self._trace.stretches[number]] > 0) != (depth_m > 0)
            yield from (stop - start for start, stop in runs(wrong))

    def flaps(self, transitions: list[Finding]) -> Iterator[Flap]:
        at = 0
        while at + 1 < len(transitions):
            if flap := self._flap(transitions[at], transitions[at + 1]):
                yield flap
            at += 2 if flap else 1

    def matches(self, findings: list[Finding]) -> Iterator[Finding | None]:
        """What reported each clear crossing, or None if it was missed."""
        times = np.array([finding.crossing.ts for finding in findings], float)
        for kind, after, by, until in self.clear:
            window = findings[times.searchsorted(after) : times.searchsorted(until, "right")]
            alike = [finding for finding in window if finding.kind == kind]
            in_time = [finding for finding in alike if finding.crossing.ts <= by]
            yield in_time[-1] if in_time else next(iter(alike), None)

    def _flap(self, out: Finding, back: Finding) -> Flap | None:
        trace = self._trace
        start = int(trace.times.searchsorted(out.crossing.ts))
        stop = int(trace.times.searchsorted(back.crossing.ts, "right"))
        across = start + np.flatnonzero((self._depths_m[start:stop] > 0) == (out.kind == "enter"))
        if not len(across):
            # Only the path between fixes crossed, so the fixes on either side answer for it.
            return Flap("implausible", MOVING) if trace.wild[max(start - 1, 0) : stop + 1].any() else None
        if trace.wild[across].all():
            return Flap("implausible", MOVING)
        stretch = int(trace.stretch_of[across[0]])
        stood_m = self.stood_at_m.get(stretch)
        if stood_m is not None and trace.stretch_of[across[-1]] == stretch:
            whole = trace.stretches[stretch]
            if across[0] > whole.start and across[-1] < whole.stop - 1:
                return Flap("parking" if abs(stood_m) < PARKING_M else "accuracy", stretch)
        doubtful = abs(self._depths_m[across]) < _DOUBTFUL_SIGMAS * self._sigmas_m[across]
        # Between sparse fixes, the device may really have been much further over the line.
        brief = back.crossing.latest - out.crossing.earliest < _BRIEF_MS and out.settled_by != "path"
        if brief and (doubtful | trace.wild[across]).all():
            return Flap("accuracy", MOVING)
        return None

    def _clear(self, inradius_m: float) -> Iterator[Clear]:
        trace, depths_m = self._trace, self._depths_m.copy()
        needed_m = _CLEAR_SIGMAS * self._sigmas_m
        for number, depth_m in self.stood_at_m.items():
            stretch = trace.stretches[number]
            depths_m[stretch] = depth_m
            needed_m[stretch] = _DOUBTFUL_SIGMAS * np.median(self._sigmas_m[stretch])
        # A stop in the middle of a narrow fence is a visit too, though no fix can lie deep in it.
        stopped_inside = (trace.stretch_of != MOVING) & (depths_m > inradius_m / 2)
        clear = ((abs(depths_m) > needed_m) | stopped_inside) & ~trace.wild
        times, inside = trace.times[clear], depths_m[clear] > 0
        edges = np.flatnonzero(np.diff(inside, prepend=False)).tolist()
        after: float = ALWAYS
        for start, stop in pairwise([*edges, len(times)]):
            yield Clear("enter" if inside[start] else "exit", after, times[start], times[stop - 1])
            after = times[start]
