"""How far past the line a fix must lie before it counts."""

from functools import lru_cache
from statistics import NormalDist

from state_schemas.settings import Rules, Settings

SIGMAS_PER_ACCURACY = 1.51
"""Receivers report the radius that holds 68% of their fixes."""

_INDOORS = 2.7
_SHIFT = {"balanced": 0, "billing": 1, "safety": -1}


def sigma_of(accuracy_m: float | None, settings: Settings, roughness_m: float = 0) -> float:
    """The standard error of a fix, in metres.

    Receivers among buildings claim far more accuracy than they have. So the result is at least the roughness measured
    on the track, up to `sigma_rough_m`.
    """
    claimed_m = settings.sigma_unknown_m if accuracy_m is None else accuracy_m / SIGMAS_PER_ACCURACY
    sigma_m = claimed_m if claimed_m >= settings.sigma_floor_m else settings.sigma_floor_m
    return sigma_m if sigma_m >= roughness_m else max(sigma_m, min(roughness_m, settings.sigma_rough_m))


def is_placed(sigma_m: float, settings: Settings) -> bool:
    """Whether a fix is accurate enough to help locate a device that is at rest.

    Indoor fixes are vague, but several of them together show where the device is. Fixes from cell masts are too vague
    even for that.
    """
    return sigma_m <= _INDOORS * settings.vague_sigma_m


@lru_cache(maxsize=256)
def z_of(false_crossing_p: float) -> float:
    return -NormalDist().inv_cdf(false_crossing_p)


def half_width(sigma_m: float, rules: Rules) -> float:
    return sigma_m * z_of(rules.false_crossing_p) if rules.band_m is None else rules.band_m


def thresholds(half_width_m: float, inradius_m: float, rules: Rules) -> tuple[float, float]:
    """The depth above which a fix votes to enter, and the depth below which it votes to exit.

    The enter threshold is capped at half the inradius, so that a narrow fence can still be entered. The exit threshold
    then moves outwards if necessary, to stay at least `half_width_m` below it.
    """
    shift = _SHIFT[rules.policy] * half_width_m
    enter = min(shift + half_width_m, inradius_m / 2)
    return enter, min(shift - half_width_m, enter - half_width_m)
