"""Whether a few fixes show travel, or only a receiver's wander."""

from math import sqrt
from statistics import median

from udfs.dropout.tiers.samples import Sample, kinks_m, roughness_m

STILL_MPS = 0.6
_WALKING_MPS = 0.9
_DRIVING_MPS = 2.0
_RECENT_S = 15
_FALSE_TRAVEL_P = 0.002
_WANDER_SIGMAS = 5.5
"""Two independent errors lie this many σ apart about once in 2,000 times."""


def travels(samples: list[Sample], wander_sigma_m: float) -> bool:
    return _reports_travel(samples) or (not _has_stopped(samples) and _outruns_noise(samples, wander_sigma_m))


def _reports_travel(samples: list[Sample]) -> bool:
    """Whether the reported speeds show travel. A parked receiver sometimes reports a low speed, so a low one must
    persist."""
    speeds = [sample.speed_mps or 0 for sample in samples]
    if samples[-2].at_s < -_RECENT_S:
        return speeds[-1] > _DRIVING_MPS
    return min(speeds[-2:]) > _DRIVING_MPS or (len(speeds) >= 5 and min(speeds[-5:]) > _WALKING_MPS)


def _has_stopped(samples: list[Sample]) -> bool:
    """Whether the last step was too slow for travel. The noise is the median kink, because stopping makes one large
    kink."""
    return abs(samples[-2].place_m) + median(kinks_m(samples) or [0]) < -samples[-2].at_s * STILL_MPS


def _outruns_noise(samples: list[Sample], wander_sigma_m: float) -> bool:
    """Some last stretch of the track is longer than its own noise could have made it."""
    # An F test, since the roughness is itself measured from few fixes.
    freedom = len(samples) - 2
    sigmas = sqrt(2 * freedom * (_FALSE_TRAVEL_P ** (-1 / freedom) - 1)) if freedom else 0
    step_noise_m = sigmas * roughness_m(samples)
    for steps, earlier in enumerate(samples[-2::-1], 1):
        noise_m = _WANDER_SIGMAS * max(wander_sigma_m, earlier.sigma_m, samples[-1].sigma_m)
        if freedom:
            noise_m = min(noise_m, step_noise_m * sqrt(steps))
        if abs(earlier.place_m) > max(noise_m, -earlier.at_s * STILL_MPS):
            return True
        if earlier.at_s <= -_RECENT_S:
            break
    return False
