"""The Kalman filter, run once over the last fixes as a gap begins."""

from functools import lru_cache
from itertools import pairwise
from math import exp, sqrt

from state_schemas.estimate import Seed
from state_schemas.fixes import Fix
from state_schemas.settings import Settings
from udfs.dropout.tiers.motion import MANOEUVRE_S
from udfs.dropout.tiers.samples import Sample, roughness_m, samples_of
from udfs.dropout.tiers.standing import STILL_MPS, travels

_SIGMA_MPS2 = 1.0
_REPORTED_SIGMA_MPS = 0.3
_SMOOTHEST_M = 0.1
_HARDEST_MPS2 = 10
_PLACE, _VELOCITY, _ACCELERATION = 0, 1, 2

Matrix = list[list[float]]


def seed_of(recent: list[Fix], settings: Settings) -> Seed | None:
    """None if the device was standing still. `recent` is in order, and ends where it went silent."""
    samples = samples_of(recent, settings)
    if len(samples) < 2 or not travels(samples, settings.sigma_rough_m):
        return None
    rough_m = roughness_m(samples) if len(samples) > 2 else samples[-1].sigma_m
    # Limit the roughness for sparse fixes, where a kink is probably a real corner and not receiver noise.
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
    """Velocity, acceleration and the velocity's σ."""
    kalman = _Filter(samples[0].place_m, [noise_m, settings.max_speed_mps, _SIGMA_MPS2])
    for before, sample in pairwise(samples):
        step_s = sample.at_s - before.at_s
        kalman.predict(round(step_s, 3))
        kalman.update(_PLACE, sample.place_m, noise_m**2)
        velocity, variance = kalman.value(_VELOCITY), kalman.covariance[_VELOCITY][_VELOCITY]
        if sample.speed_mps is not None and velocity:
            reported = sample.speed_mps * (sample.course or velocity / abs(velocity))
            if abs(reported - velocity) <= _HARDEST_MPS2 * step_s / 2 + 3 * sqrt(variance):
                # A speed with no heading leaves the direction as doubtful as it was.
                kalman.update(
                    _VELOCITY, reported, _REPORTED_SIGMA_MPS**2 + (0 if sample.course else variance)
                )
    return kalman.value(_VELOCITY), kalman.value(_ACCELERATION), sqrt(kalman.covariance[_VELOCITY][_VELOCITY])


class _Filter:
    """Of place, velocity and acceleration. East and north are alike, so one covariance serves both."""

    def __init__(self, place_m: complex, sigmas: list[float]) -> None:
        self._east, self._north = [place_m.real, 0.0, 0.0], [place_m.imag, 0.0, 0.0]
        self.covariance = [[sigmas[i] * sigmas[i] if i == j else 0.0 for j in range(3)] for i in range(3)]

    def value(self, which: int) -> complex:
        return complex(self._east[which], self._north[which])

    def predict(self, step_s: float) -> None:
        transition, disturbance = _model(step_s)
        self._east, self._north = _times(transition, self._east), _times(transition, self._north)
        half = [_times(self.covariance, row) for row in transition]
        self.covariance = [
            [_dot(half[i], transition[j]) + disturbance[i][j] for j in range(3)] for i in range(3)
        ]

    def update(self, which: int, measured: complex, variance: float) -> None:
        before = self.covariance
        row, total = before[which], before[which][which] + variance
        east_m, north_m = measured.real - self._east[which], measured.imag - self._north[which]
        self._east = [self._east[i] + row[i] / total * east_m for i in range(3)]
        self._north = [self._north[i] + row[i] / total * north_m for i in range(3)]
        self.covariance = [[before[i][j] - row[i] * row[j] / total for j in range(3)] for i in range(3)]
        # Compute this row and column again without subtracting. After a long gap, the subtraction above loses a precise
        # measurement to rounding.
        for i in range(3):
            self.covariance[i][which] = self.covariance[which][i] = row[i] * variance / total


def _dot(one: list[float], other: list[float]) -> float:
    return one[0] * other[0] + one[1] * other[1] + one[2] * other[2]


def _times(matrix: Matrix, vector: list[float]) -> list[float]:
    return [_dot(row, vector) for row in matrix]


@lru_cache(maxsize=256)
def _model(step_s: float) -> tuple[Matrix, Matrix]:
    """Singer's model, in which acceleration is noise that fades: F, and Q by the midpoint rule."""
    parts, last = 16, _response(step_s)
    kicks = [_response(step_s * (part + 0.5) / parts) for part in range(parts)]
    scale = 2 * _SIGMA_MPS2**2 / MANOEUVRE_S * step_s / parts
    disturbance = [[sum([kick[i] * kick[j] for kick in kicks]) * scale for j in range(3)] for i in range(3)]
    return [[1.0, step_s, last[0]], [0.0, 1.0, last[1]], [0.0, 0.0, last[2]]], disturbance


def _response(seconds: float) -> list[float]:
    left = exp(-seconds / MANOEUVRE_S)
    return [MANOEUVRE_S * (seconds - MANOEUVRE_S * (1 - left)), MANOEUVRE_S * (1 - left), left]
