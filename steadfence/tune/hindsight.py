"""One device at one fence, with hindsight: the crossings that clearly happened, and those that did not.

None of it depends on a band or a vote, so every setup is marked against the same answers.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from state_schemas.crossing import Finding
from state_schemas.times import BEGINNING_OF_TIME
from steadfence.tune.standing import SILENCE_MS, runs, scatter
from steadfence.tune.trace import MOVING, ScreenedFixes
from udfs.geometry.line import Floats

Reason = Literal["parking", "accuracy", "implausible"]

PARKING_M = 10
"""Nearer the line than this, even a good receiver's fixes fall on both sides."""

CLEAR_SIGMAS = 4
_DOUBTFUL_SIGMAS = 2
_BRIEF_MS = 60_000
_AGREEING_WITNESSES = 3
_LEAST_SIGMA_M = 10
"""An error that lasts a whole stop does not show in its scatter."""
_SIGMAS_PER_SCATTER = 1.18
_SLACK_MS = SILENCE_MS
"""Either end of a stay may be this far out before any of it counts as lost."""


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
    def __init__(
        self,
        trace: ScreenedFixes,
        depths_m: Floats,
        sigmas_m: Floats,
        inradius_m: float,
        min_stay_s: float = 0,
    ) -> None:
        """A depth is -inf where the fix is clearly outside. Visits under `min_stay_s` are not wanted."""
        self._trace, self._depths_m, self._sigmas_m = trace, depths_m, sigmas_m
        standing = np.unique(trace.stretch_of[np.isfinite(depths_m)]).tolist()
        self._witnesses = {
            number: trace.witnesses(trace.stretches[number]) for number in standing if number != MOVING
        }
        self.stood_at_m = {number: float(np.median(depths_m[own])) for number, own in self._witnesses.items()}
        """The depth of each stretch near the fence."""
        self.clear = list(self._clear(inradius_m, min_stay_s))

    def wrong_side_runs(self) -> Iterator[int]:
        """The length of each run of positions across the line from where the device stood."""
        for number, depth_m in self.stood_at_m.items():
            stretch = self._trace.stretches[number]
            wrong = (self._depths_m[stretch][self._trace.fresh[stretch]] > 0) != (depth_m > 0)
            yield from (stop - start for start, stop in runs(wrong))

    def stays(self, findings: list[Finding]) -> Iterator[tuple[float, float]]:
        """Of each clear stay, its length and the time for which the findings have the device outside, in ms."""
        edges = [*(finding.crossing.ts for finding in findings), np.inf]
        visits = np.array(list(zip(edges[::2], edges[1::2], strict=False)), float).reshape(-1, 2)
        for kind, _, by, until in self.clear:
            if kind == "enter" and (sure_ms := until - by - 2 * _SLACK_MS) > 0:
                inside_ms = np.diff(visits.clip(by + _SLACK_MS, until - _SLACK_MS)).sum()
                yield until - by, sure_ms - inside_ms

    def flaps(self, transitions: list[Finding]) -> Iterator[Flap]:
        at = 0
        while at + 1 < len(transitions):
            if flap := self._flap(transitions[at], transitions[at + 1]):
                yield flap
            at += 2 if flap else 1

    def matches(self, findings: list[Finding], ends_at: int) -> list[Finding | None]:
        """What reported each clear crossing, or None if it was missed.

        One that was still to be decided when the data ended is left out.
        """
        found = list(self._matches(findings))
        undecided = found and not found[-1] and all(found[-2:-1]) and ends_at - self.clear[-1].by < SILENCE_MS
        return found[:-1] if undecided else found

    def _matches(self, findings: list[Finding]) -> Iterator[Finding | None]:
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

    def _clear(self, inradius_m: float, min_stay_s: float) -> Iterator[Clear]:
        trace = self._trace
        depths_m, sigmas_m = self._depths_m.copy(), self._sigmas_m.copy()
        for number, depth_m in self.stood_at_m.items():
            stretch = trace.stretches[number]
            depths_m[stretch], sigmas_m[stretch] = depth_m, self._sigma_m(number)
        stopped = (trace.stretch_of != MOVING) | (trace.rests_ms > 0)
        needed_m = np.where(stopped, _DOUBTFUL_SIGMAS, CLEAR_SIGMAS) * sigmas_m
        # A stop in the middle of a narrow fence is a visit too, though no fix can lie deep in it.
        in_middle = stopped & (depths_m > inradius_m / 2) & (sigmas_m < inradius_m)
        clear = ((abs(depths_m) > needed_m) | in_middle) & ~trace.wild & ~trace.doubtful
        times, inside = trace.times[clear], depths_m[clear] > 0
        # A stay goes on past its last clear fix, for as long as the device is not seen outside.
        last = np.arange(len(depths_m))
        true = np.flatnonzero(~trace.wild & ~trace.doubtful)
        for start, stop in runs(depths_m[true] > 0):
            last[true[start:stop]] = true[stop - 1]
        untils = (trace.times + trace.rests_ms)[last[clear]]
        for start, stop in list(runs(inside)) if min_stay_s else ():
            inside[start:stop] = untils[stop - 1] - times[start] >= 1000 * min_stay_s
        edges = np.flatnonzero(np.diff(inside, prepend=False)).tolist()
        after: float = BEGINNING_OF_TIME
        for start, stop in pairwise([*edges, len(times)]):
            yield Clear("enter" if inside[start] else "exit", after, times[start], untils[stop - 1])
            after = times[start]

    def _sigma_m(self, number: int) -> float:
        """Indoors a device claims little. Several positions that agree for minutes are better than it says."""
        trace, own = self._trace, self._witnesses[number]
        claimed_m, times = float(np.median(self._sigmas_m[own])), trace.times[trace.stretches[number]]
        if len(own) < _AGREEING_WITNESSES or times[-1] - times[0] < SILENCE_MS:
            return claimed_m
        measured_m = float(np.median(scatter(trace.points[own]))) / _SIGMAS_PER_SCATTER
        return min(claimed_m, max(measured_m, _LEAST_SIGMA_M))
