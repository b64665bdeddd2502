"""What the devices report of their true motion, a second at a time."""

from dataclasses import dataclass

import numpy as np

from udfs.crossing.band import SIGMAS_PER_ACCURACY
from workbench.simulate.scenario import Flags, Floats, Ints, Points, Scenario

AUTOCORRELATION = (0.85, 0.99)
SPIKE_M = (80.0, 400.0)
MEAN_DROPOUT_S = 20
VELOCITY_SIGMA_MPS = 0.2


@dataclass(frozen=True)
class Devices:
    """What stays the same for each device, as columns."""

    ids: list[str]
    parked: Flags
    interval_s: Ints
    sigma_m: Floats
    autocorrelation: Floats
    """Of the error, at a lag of one second."""
    accuracy_m: Floats
    """As reported. NaN for a device that reports no accuracy, speed or heading."""

    @classmethod
    def of(cls, scenario: Scenario) -> "Devices":
        rng, count = scenario.rng("devices"), scenario.devices
        parked = rng.permutation(count) < round(scenario.edge_share * count)
        informative = rng.permutation(count) < round(scenario.accuracy_share * count)
        sigma_m = np.array(scenario.sigmas_m, float)[rng.permutation(count) % len(scenario.sigmas_m)]
        digits = len(str(count))
        return cls(
            ids=[f"{'parked' if still else 'van'}-{n:0{digits}}" for n, still in enumerate(parked, 1)],
            parked=parked,
            interval_s=np.array(scenario.intervals_s)[rng.permutation(count) % len(scenario.intervals_s)],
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

    def step(self) -> None:
        self._due_in_s = (self._due_in_s - 1) % self._devices.interval_s
        self._drift = self._devices.autocorrelation * self._drift + self._fresh_sigma_m * self._normal()
        share, recover_p = self._scenario.dropout_share, 1 / MEAN_DROPOUT_S
        change_p = np.where(self._silent, recover_p, recover_p * share / (1 - share))
        self._silent ^= self._rng.random(len(change_p)) < change_p

    def reporting(self) -> Flags:
        reporting: Flags = (self._due_in_s == 0) & ~self._silent
        return reporting

    def measure(self, places: Points, velocities: Points) -> tuple[Points, Points]:
        """Each device's idea of its place and velocity; the velocity is NaN where it gives none."""
        rng, measured = self._rng, places + self._drift
        spikes = np.flatnonzero(rng.random(len(places)) < self._scenario.spike_share)
        measured[spikes] += rng.uniform(*SPIKE_M, len(spikes)) * np.exp(2j * np.pi * rng.random(len(spikes)))
        velocities = velocities + VELOCITY_SIGMA_MPS * self._normal()
        return measured, np.where(np.isnan(self._devices.accuracy_m), np.nan, velocities)

    def _normal(self) -> Points:
        return self._rng.standard_normal(2 * self._scenario.devices).view(complex)
