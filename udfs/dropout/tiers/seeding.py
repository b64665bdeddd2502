"""The Kalman filter, run once over the last fixes as a gap begins."""

from cmath import rect
from itertools import pairwise
from math import radians, sqrt

import numpy as np

from state_schemas.estimate import Seed
from state_schemas.fixes import Fix
from state_schemas.settings import Settings
from udfs.crossing.band import sigma_of
from udfs.dropout.tiers.standing import STILL_MPS, Sample, roughness_m, travels
from udfs.geometry.earth import offset_m


def seed_of(recent: list[Fix], settings: Settings) -> Seed | None:
    """None if the device was standing still. `recent` is in order, and ends where it went silent."""
    from filterpy.kalman import (
        KalmanFilter,
    )  # It brings in scipy, which a job with no gaps should not pay for.

    last = recent[-1]
    samples = [_sample(fix, last, settings) for fix in {fix.ts: fix for fix in recent}.values()]
    if len(samples) < 2 or not ((last.speed_mps or 0) > 2 or travels(samples, settings.sigma_rough_m)):
        return None
    noise_m = min(roughness_m(samples) or 0, samples[-1].sigma_m) + 0.1
    kalman = KalmanFilter(dim_x=2, dim_z=1)
    kalman.x = np.array([[samples[0].place_m], [0]])
    kalman.P = np.diag([noise_m**2, 1e4])
    for before, sample in pairwise(samples):
        s = sample.at_s - before.at_s
        kalman.predict(F=np.array([[1, s], [0, 1]]), Q=2 * np.array([[s**3 / 3, s**2 / 2], [s**2 / 2, s]]))
        kalman.update(sample.place_m, noise_m**2, np.array([[1.0, 0.0]]))
        if sample.velocity_mps is not None:
            kalman.update(sample.velocity_mps, 0.1, np.array([[0.0, 1.0]]))
    velocity = complex(kalman.x[1, 0])
    if abs(velocity) < STILL_MPS:
        return None
    velocity *= min(1, settings.max_speed_mps / abs(velocity))
    return Seed(last.lat, last.lon, velocity.real, velocity.imag, samples[-1].sigma_m, sqrt(kalman.P[1, 1]))


def _sample(fix: Fix, last: Fix, settings: Settings) -> Sample:
    speed, heading = fix.speed_mps, fix.heading_deg
    return Sample(
        (fix.ts - last.ts) / 1000,
        complex(*offset_m(last.lat, last.lon, fix.lat, fix.lon)),
        sigma_of(fix.accuracy_m, settings),
        speed,
        None if speed is None or heading is None else rect(speed, radians(90 - heading)),
    )
