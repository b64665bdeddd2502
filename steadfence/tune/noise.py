"""σ for each accuracy tier, from the stretches in which devices stood still.

Error drifts, so neighbouring fixes agree far better than they deserve, and a short stretch's own mean
hides part of it. Each fix is therefore compared with the one half a stretch away.
Copies of one position are one witness, and say nothing of the error by agreeing.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import log, sqrt

import numpy as np
from msgspec import Struct

from state_schemas.settings import Settings
from steadfence.tune.histogram import percentile
from steadfence.tune.trace import ScreenedFixes
from udfs.crossing.band import sigma_of

UNREPORTED = "not reported"
_BOUNDS_M = (5, 10, 20, 50)
_NAMES = ("up to 5 m", "5 to 10 m", "10 to 20 m", "20 to 50 m", "over 50 m")

_PERCENT = 80
"""Of the percentiles of a Rayleigh distribution this tells its scale best, and spikes do not move it."""
_SIGMAS_APART = 2 * sqrt(-log(1 - _PERCENT / 100))
_LEAST_LAG_MS = 30_000
_MOST_WEIGHT_S = 300
_MOST_WEIGHT_INTERVALS = 3
_ENOUGH_S = 600
_ENOUGH_PAIRS = 20


class Tier(Struct):
    accuracy: str
    fixes: int
    standing_s: int
    assumed_sigma_m: float
    """What the settings make of the tier's median accuracy."""
    sigma_m: float | None
    """None where devices stood still too little to tell."""


@dataclass
class _Evidence:
    accuracies_m: Counter[float] = field(default_factory=Counter)
    seconds_by_distance: defaultdict[float, float] = field(default_factory=lambda: defaultdict(float))
    pairs: int = 0


def tier_of(accuracy_m: float | None) -> str:
    return UNREPORTED if accuracy_m is None else _NAMES[bisect_left(_BOUNDS_M, accuracy_m)]


class Noise:
    def __init__(self) -> None:
        self._tiers = {name: _Evidence() for name in (*_NAMES, UNREPORTED)}

    def add(self, trace: ScreenedFixes) -> None:
        names = [tier_of(fix.accuracy_m) for fix in trace.fixes]
        for name, fix in zip(names, trace.fixes, strict=True):
            self._tiers[name].accuracies_m[round(fix.accuracy_m or 0, 1)] += 1
        tier_at = np.array(names)
        for stretch in trace.stretches:
            witnesses = trace.witnesses(stretch)
            own = stretch.start + np.flatnonzero(trace.fresh[stretch] & ~trace.wild[stretch])
            if len(own) < 2:
                continue
            spans_s = np.gradient(trace.times[own]) / 1000
            # The last fix before a sleep is worth no more than the others.
            weights_s = np.minimum(spans_s, min(_MOST_WEIGHT_INTERVALS * np.median(spans_s), _MOST_WEIGHT_S))
            for name in set(tier_at[own].tolist()):
                chosen = tier_at[own] == name
                times, points = trace.times[own[chosen]], trace.points[own[chosen]]
                half = len(times) // 2
                distances_m = np.linalg.norm(points - np.roll(points, half, axis=0), axis=1).round(2)
                apart = (abs(times - np.roll(times, half)) >= _LEAST_LAG_MS) & (distances_m > 0)
                evidence = self._tiers[name]
                evidence.pairs += int(min(apart.sum(), (tier_at[witnesses] == name).sum())) // 2
                for distance_m, weight_s in np.column_stack([distances_m, weights_s[chosen]])[apart].tolist():
                    evidence.seconds_by_distance[distance_m] += weight_s

    def tiers(self, settings: Settings) -> list[Tier]:
        found = []
        for name, evidence in self._tiers.items():
            if not evidence.accuracies_m:
                continue
            accuracy_m = None if name == UNREPORTED else percentile(evidence.accuracies_m, 50)
            standing_s = round(sum(evidence.seconds_by_distance.values()))
            enough = standing_s >= _ENOUGH_S and evidence.pairs >= _ENOUGH_PAIRS
            apart_m = percentile(evidence.seconds_by_distance, _PERCENT) or 0
            sigma_m = round(apart_m / _SIGMAS_APART, 2) if enough else None
            assumed_m = round(sigma_of(accuracy_m, settings), 2)
            found.append(Tier(name, evidence.accuracies_m.total(), standing_s, assumed_m, sigma_m))
        return found
