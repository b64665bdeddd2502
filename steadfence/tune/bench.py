"""Runs setups over the fleet, a device at a time, and marks them against hindsight."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from state_schemas.config import Listing
from state_schemas.crossing import Finding
from state_schemas.fixes import Fix
from steadfence.carried import carried
from steadfence.tune.diagnosis import Diagnosis
from steadfence.tune.hindsight import CLEAR_SIGMAS, Hindsight
from steadfence.tune.judging import Shapes, is_transition, judged
from steadfence.tune.noise import Noise, tier_of
from steadfence.tune.plain import contained
from steadfence.tune.scores import Outcome, Score
from steadfence.tune.setups import Setup
from steadfence.tune.trace import Devices, ScreenedFixes
from udfs.crossing.band import sigma_of
from udfs.fences.catalog import Catalog
from udfs.fences.device_catalog import DeviceCatalog
from udfs.geometry.earth import distance_m
from udfs.geometry.line import Floats

_NEAR_M = 300
_FURTHEST_M = 100_000
_WATCHED_MS = 300_000
"""Across a longer silence, the delay is the tracker's and says nothing of the settings."""


class Bench:
    def __init__(self, devices: Devices, setup: Setup, ends_at: int, roster: Iterable[Listing] = ()) -> None:
        """Goes through the fleet once, for its noise and for who comes near which fence."""
        self._devices, self._settings, self._ends_at = devices, setup.settings, ends_at
        self._setup, self.shapes = setup, Shapes(setup.fences)
        self._catalog, self._latest = self.shapes.catalog(setup), setup.latest()
        self._roster = {row.device_id: row for row in roster if not row.removed}
        self.devices = 0
        self.near: dict[str, set[str]] = {}
        """The fences of each device that comes near any."""
        noise = Noise()
        for device_id, fixes in self._tracks():
            self.devices += 1
            noise.add(ScreenedFixes(fixes, self._settings.max_speed_mps))
            if near := set(self._fences_near(device_id, fixes)):
                self.near[device_id] = near
        self.tiers = noise.tiers(setup.settings)
        self._measured_m = {tier.accuracy: tier.sigma_m or 0 for tier in self.tiers}

    def run(self, setups: list[Setup], diagnosis: Diagnosis | None = None) -> list[Outcome]:
        """An outcome for each setup. The diagnosis is of the first."""
        distinct = [setup for at, setup in enumerate(setups) if setup not in setups[:at]]
        catalogs, outcomes = list(map(self.shapes.catalog, distinct)), [Outcome() for _ in distinct]
        fence_ids = [{fence.key for fence in setup.fences} for setup in distinct]
        wanted = set[str]().union(*fence_ids)
        for device_id, fixes in self._tracks() if wanted else ():
            if not (near := self.near.get(device_id, set()) & wanted):
                continue
            found = [
                self._found(device_id, fixes, setup, catalog) if near & own else {}
                for setup, catalog, own in zip(distinct, catalogs, fence_ids, strict=True)
            ]
            for outcome, findings in zip(outcomes, found, strict=True):
                times = (f.crossing.ts for own in findings.values() for f in own if is_transition(f))
                outcome.hourly.add_device((fix.ts for fix in fixes), times)
            trace = ScreenedFixes(fixes, self._settings.max_speed_mps)
            sigmas_m = np.array([self.sigma_m(fix.accuracy_m) for fix in fixes])
            depths = self._depths(device_id, fixes, sigmas_m, near)
            for fence_id in sorted(set(depths).union(*found)):
                depths_m = _spread(depths[fence_id], len(fixes))
                fence = self._latest[fence_id]
                inradius_m, min_stay_s = self.shapes.of(fence).inradius_m, self._setup.rules(fence).min_stay_s
                hindsight = Hindsight(trace, depths_m, sigmas_m, inradius_m, min_stay_s)
                for outcome, findings, own in zip(outcomes, found, fence_ids, strict=True):
                    if fence_id in own and (
                        flaps := _mark(
                            outcome.fences[fence_id], hindsight, findings.get(fence_id, []), self._ends_at
                        )
                    ):
                        outcome.flaps[device_id, fence_id] = flaps
                if diagnosis:
                    transitions = list(filter(is_transition, found[0].get(fence_id, [])))
                    diagnosis.add(device_id, fence_id, trace, hindsight, transitions)
                    close = (depths_m > -_NEAR_M) & trace.fresh & ~trace.wild
                    diagnosis.sigmas_m[fence_id] += Counter(sigmas_m[close].round(1).tolist())
        return [outcomes[distinct.index(setup)] for setup in setups]

    def sigma_m(self, accuracy_m: float | None) -> float:
        """The more cautious of what the settings assume and what was measured."""
        return max(sigma_of(accuracy_m, self._settings), self._measured_m.get(tier_of(accuracy_m), 0))

    def _tracks(self) -> Iterator[tuple[str, list[Fix]]]:
        return ((device_id, list(carried(fixes))) for device_id, fixes in self._devices())

    def _found(
        self, device_id: str, fixes: list[Fix], setup: Setup, catalog: Catalog
    ) -> dict[str, list[Finding]]:
        catalog = self._as_seen_by(device_id, catalog)
        if setup.plain:
            return contained(device_id, fixes, catalog)
        return judged(device_id, fixes, catalog, self._ends_at)

    def _as_seen_by(self, device_id: str, catalog: Catalog) -> Catalog:
        return DeviceCatalog(catalog, [], [row]) if (row := self._roster.get(device_id)) else catalog

    def _fences_near(self, device_id: str, fixes: list[Fix]) -> Iterator[str]:
        catalog = self._as_seen_by(device_id, self._catalog)
        for last, fix in pairwise([fixes[0], *fixes]):
            # A fence between two fixes may be passed through.
            joined = fix.ts - last.ts <= self._settings.max_gap_s * 1000
            leg_m = distance_m(last.lat, last.lon, fix.lat, fix.lon) if joined else 0
            for fence_id in self._catalog.near(fix.lat, fix.lon, _NEAR_M + leg_m):
                if catalog.applies(catalog.drawn_at(fence_id, fix.ts), fix.ts, device_id, fix):
                    yield fence_id

    def _depths(
        self, device_id: str, fixes: list[Fix], sigmas_m: Floats, wanted: set[str]
    ) -> dict[str, dict[int, float]]:
        depths, catalog = defaultdict[str, dict[int, float]](dict), self._as_seen_by(device_id, self._catalog)
        for at, fix in enumerate(fixes):
            reach_m = min(max(_NEAR_M, CLEAR_SIGMAS * sigmas_m[at]), _FURTHEST_M)
            for fence_id in self._catalog.near(fix.lat, fix.lon, reach_m) & wanted:
                if version := catalog.applying(fence_id, fix.ts, device_id, fix):
                    depths[fence_id][at] = version.shape.depth(fix.lat, fix.lon)
        return depths


def _spread(known_m: dict[int, float], count: int) -> Floats:
    depths_m = np.full(count, -np.inf)
    depths_m[list(known_m)] = list(known_m.values())
    return depths_m


def _mark(score: Score, hindsight: Hindsight, findings: list[Finding], ends_at: int) -> int:
    transitions = list(filter(is_transition, findings))
    flaps = 2 * sum(1 for _ in hindsight.flaps(transitions))
    score.transitions += len(transitions)
    score.flaps += flaps
    for stayed_ms, lost_ms in hindsight.stays(findings):
        score.stayed_s += round(stayed_ms / 1000)
        score.lost_s += round(lost_ms / 1000)
    for match in hindsight.matches(findings, ends_at):
        score.clear += 1
        if match is None:
            score.missed += 1
        elif is_transition(match) and match.crossing.latest - match.crossing.earliest <= _WATCHED_MS:
            score.delays_s[round((match.decided_at - match.crossing.ts) / 1000, 1)] += 1
    return flaps
