"""The Kalman filter, run once over the last fixes as a gap begins."""

from functools import lru_cache
from itertools import pairwise
from math import exp, sqrt

import numpy as np

from state_schemas.estimate import Seed
from state_schemas.fixes import Fix
from state_schemas.settings import Settings
from udfs.dropout.tiers.kalman import kalman_filter_class
from udfs.dropout.tiers.motion import MANOEUVRE_S
from udfs.dropout.tiers.samples import Sample, roughness_m, samples_of
from udfs.dropout.tiers.standing import STILL_MPS, travels
from udfs.geometry.line import Floats

_SIGMA_MPS2 = 1.0
_REPORTED_SIGMA_MPS = 0.3
_SMOOTHEST_M = 0.1
_HARDEST_MPS2 = 10
_PLACE, _VELOCITY = np.array([[1.0, 0, 0]]), np.array([[0, 1.0, 0]])


def seed_of(recent: list[Fix], settings: Settings) -> Seed | None:
    """None if the device was standing still. `recent` is in order, and ends where it went silent."""
    samples = samples_of(recent, settings)
    if len(samples) < 2 or not travels(samples, settings.sigma_rough_m):
        return None
    rough_m = roughness_m(samples) if len(samples) > 2 else samples[-1].sigma_m
    # Between sparse fixes a kink is a corner, and says nothing of the receiver.
    sigma_m = max(samples[-1].sigma_m, min(rough_m, settings.vague_sigma_m / max(-samples[-2].at_s, 1)))
    velocity, acceleration, sigma_mps = _filtered(samples, min(rough_m, sigma_m) + _SMOOTHEST_M, settings)
    if abs(velocity) < STILL_MPS:
        return None
    return Seed(
        lat=recent[-1].lat,
        lon=recent[-1].lon,
        east_mps=velocity.real,
        north_mps=velocity.imag,
        sigma_m=sigma_m,
        sigma_mps=sigma_mps,
        east_mps2=acceleration.real,
        north_mps2=acceleration.imag,
    )


def _filtered(samples: list[Sample], noise_m: float, settings: Settings) -> tuple[complex, complex, float]:
    """Velocity, acceleration and the velocity's σ. The axes are alike, so one complex state serves both."""
    kalman = kalman_filter_class()(dim_x=3, dim_z=1)
    kalman.x = np.array([[samples[0].place_m], [0], [0]])
    kalman.P = np.diag([noise_m, settings.max_speed_mps, _SIGMA_MPS2]) ** 2
    for before, sample in pairwise(samples):
        step_s = sample.at_s - before.at_s
        transition, disturbance = _model(round(step_s, 3))
        kalman.predict(F=transition, Q=disturbance)
        kalman.update(sample.place_m, noise_m**2, _PLACE)
        velocity = complex(kalman.x[1, 0])
        if sample.speed_mps is not None and velocity:
            reported = sample.speed_mps * (sample.course or velocity / abs(velocity))
            if abs(reported - velocity) <= _HARDEST_MPS2 * step_s / 2 + 3 * sqrt(kalman.P[1, 1]):
                # A speed with no heading leaves the direction as doubtful as it was.
                variance = _REPORTED_SIGMA_MPS**2 + (0 if sample.course else kalman.P[1, 1])
                kalman.update(reported, variance, _VELOCITY)
    return complex(kalman.x[1, 0]), complex(kalman.x[2, 0]), sqrt(kalman.P[1, 1])


@lru_cache(maxsize=256)
def _model(step_s: float) -> tuple[Floats, Floats]:
    """Singer's model, in which acceleration is noise that fades: F, and Q by the midpoint rule."""

    def response(seconds: float) -> list[float]:
        left = exp(-seconds / MANOEUVRE_S)
        return [MANOEUVRE_S * (seconds - MANOEUVRE_S * (1 - left)), MANOEUVRE_S * (1 - left), left]

    parts = 16
    kicks = np.array([response(step_s * (part + 0.5) / parts) for part in range(parts)])
    transition = np.array([[1, 0, 0], [step_s, 1, 0], response(step_s)]).T
    return transition, kicks.T @ kicks * (2 * _SIGMA_MPS2**2 / MANOEUVRE_S * step_s / parts)
