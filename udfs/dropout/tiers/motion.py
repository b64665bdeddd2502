"""How a vehicle moves unobserved. benchmarks/README.md says how the constants were chosen and checked."""

from math import expm1, hypot

from state_schemas.estimate import Seed
from state_schemas.settings import Settings

MANOEUVRE_S = 3.0
"""Braking, speeding up and turning all fade with this time constant."""
MAX_MPS2 = 3.0

_TOWN_MEMORY_S = 10.0
_OPEN_ROAD_MPS = 13.0
"""In town, lights and corners soon make the last velocity useless. Above this speed, it stays valid much longer."""

_SPREAD_MPS = 6.0
_SPREAD_PER_MPS = 0.04
_SPREAD_ONSET_S = 15.0


def travel_m(seed: Seed, age_s: float, settings: Settings) -> complex:
    """The way made since the seed, east as the real part and north as the imaginary."""
    velocity, change = _bounded(seed, settings)
    steady_s, changed_s = _spans_s(abs(velocity), age_s, settings)
    return velocity * steady_s + change * changed_s


def distance_along_m(seed: Seed, age_s: float, settings: Settings) -> float:
    """Like `travel_m`, but as a distance along a road. The result never decreases as `age_s` grows."""
    velocity, change = _bounded(seed, settings)
    steady_s, changed_s = _spans_s(abs(velocity), age_s, settings)
    return abs(velocity) * (steady_s + (change / velocity).real * changed_s) if velocity else 0


def spread_m(seed: Seed, age_s: float) -> float:
    """The σ that unseen manoeuvres add: it grows with the square of the age at first, and then in step."""
    rate_mps = _SPREAD_MPS + _SPREAD_PER_MPS * hypot(seed.east_mps, seed.north_mps)
    return rate_mps * age_s * age_s / (age_s + _SPREAD_ONSET_S)


def _bounded(seed: Seed, settings: Settings) -> tuple[complex, complex]:
    """The velocity, and all that the manoeuvre under way will add to it. Braking ends in a stop."""
    velocity = _at_most(complex(seed.east_mps, seed.north_mps), settings.max_speed_mps)
    if not velocity:
        return 0j, 0j
    relative = _at_most(complex(seed.east_mps2, seed.north_mps2), MAX_MPS2) * MANOEUVRE_S / velocity
    final = velocity * complex(max(1 + relative.real, 0), relative.imag)
    return velocity, _at_most(final, settings.max_speed_mps) - velocity


def _spans_s(speed_mps: float, age_s: float, settings: Settings) -> tuple[float, float]:
    """For how long, in effect, the velocity and its change have acted."""
    steady_s = age_s
    if age_s > settings.kalman_s:
        memory_s = _TOWN_MEMORY_S * (1 + (speed_mps / _OPEN_ROAD_MPS) ** 4)
        steady_s = settings.kalman_s - memory_s * expm1((settings.kalman_s - age_s) / memory_s)
    return steady_s, steady_s + MANOEUVRE_S * expm1(-steady_s / MANOEUVRE_S)


def _at_most(vector: complex, limit: float) -> complex:
    length = abs(vector)
    return vector if length <= limit else vector * (limit / length)
