"""What the devices report of their true motion, a second at a time."""

from dataclasses import dataclass

import numpy as np

from steadfence.simulate.kinds import KINDS, Readings, Truth
from steadfence.simulate.scenario import Flags, Floats, Ints, KindName, Points, Scenario
from udfs.crossing.band import SIGMAS_PER_ACCURACY

AUTOCORRELATION = (0.85, 0.99)
SPIKE_M = (80.0, 400.0)
MEAN_DROPOUT_S = 20
VELOCITY_SIGMA_MPS = 0.2


@dataclass(frozen=True)
class Devices:
    """What stays the same for each device, as columns."""

    ids: list[str]
    kind: list[KindName]
    parked: Flags
    interval_s: Ints
    sigma_m: Floats
    autocorrelation: Floats
    """Of the error, at a lag of one second."""
    accuracy_m: Floats
    """As reported under open sky. NaN for a device that reports no accuracy, speed or heading."""

    @classmethod
    def of(cls, scenario: Scenario) -> "Devices":
        rng, count = scenario.rng("devices"), scenario.devices
        parked = rng.permutation(count) < round(scenario.edge_share * count)
        informative = rng.permutation(count) < round(scenario.accuracy_share * count)
        sigma_m = np.array(scenario.sigmas_m, float)[rng.permutation(count) % len(scenario.sigmas_m)]
        order = rng.permutation(count)
        interval_s = np.array(scenario.intervals_s)[order % len(scenario.intervals_s)]
        # Dealt out in order of interval, so that each kind has its share of each.
        turns = np.argsort(np.lexsort((order, interval_s)))
        kinds = [scenario.kinds[turn % len(scenario.kinds)] for turn in turns.tolist()]
        informative |= np.array([KINDS[kind].always_claims_accuracy for kind in kinds])
        names = np.where(parked, "parked", ["van" if kind == "steady" else kind for kind in kinds]).tolist()
        digits = len(str(count))
        return cls(
            ids=[f"{name}-{n:0{digits}}" for n, name in enumerate(names, 1)],
            kind=kinds,
            parked=parked,
            interval_s=interval_s,
            sigma_m=sigma_m,
            autocorrelation=rng.uniform(*AUTOCORRELATION, count),
            accuracy_m=np.where(informative, (SIGMAS_PER_ACCURACY * sigma_m).round(2), np.nan),
        )


class Receivers:
    """Drift and dropouts start in their steady state, so a short run has the statistics of a long one."""

    def __init__(self, scenario: Scenario, devices: Devices) -> None:
        self._scenario, self._devices, self._rng = scenario, devices, scenario.rng("receivers")
        self._due_in_s = self._rng.integers(0, devices.interval_s)
        self._drift = devices.sigma_m * self._normal()
        self._fresh_sigma_m = devices.sigma_m * np.sqrt(1 - devices.autocorrelation**2)
        self._silent = self._rng.random(scenario.devices) < scenario.dropout_share
        rng, kinds = scenario.rng("kinds"), np.array(devices.kind)
        self._kinds = [
            kind(own, devices.interval_s[own], rng)
            for name, kind in KINDS.items()
            if len(own := np.flatnonzero(kinds == name))
        ]

    def step(self) -> None:
        self._due_in_s = (self._due_in_s - 1) % self._devices.interval_s
        self._drift = self._devices.autocorrelation * self._drift + self._fresh_sigma_m * self._normal()
        share, recover_p = self._scenario.dropout_share, 1 / MEAN_DROPOUT_S
        change_p = np.where(self._silent, recover_p, recover_p * share / (1 - share))
        self._silent ^= self._rng.random(len(change_p)) < change_p

    def read(self, truth: Truth) -> Readings:
        """Each device's idea of its place and velocity in this second, and whether it sends it."""
        rng, accuracy_m, places = self._rng, self._devices.accuracy_m, truth.places + self._drift
        if count := len(spikes := np.flatnonzero(rng.random(len(places)) < self._scenario.spike_share)):
            places[spikes] += rng.uniform(*SPIKE_M, count) * np.exp(2j * np.pi * rng.random(count))
        velocities = truth.velocities + VELOCITY_SIGMA_MPS * self._normal()
        readings = Readings(
            sent=(self._due_in_s == 0) & ~self._silent,
            places=places,
            velocities=np.where(np.isnan(accuracy_m), np.nan, velocities),
            accuracy_m=accuracy_m.copy(),
        )
        for kind in self._kinds:
            kind.apply(truth, readings)
        return readings

    def _normal(self) -> Points:
        return self._rng.standard_normal(2 * self._scenario.devices).view(complex)
