"""The last fixes before a gap, on a plane. Vectors are complex: east is real, and north imaginary."""

from cmath import rect
from itertools import pairwise
from math import radians, sqrt
from typing import NamedTuple

from state_schemas.fixes import Fix
from state_schemas.settings import Settings
from udfs.crossing.band import sigma_of
from udfs.geometry.earth import offset_m

_NOISE_SIGMAS = 4
_SLACK = 0.25
"""The share of the way travelled by which reports and track may differ."""
_UNSEEN_MPS2 = 1.0


class Sample(NamedTuple):
    """A fix, relative to the last one."""

    at_s: float
    place_m: complex
    sigma_m: float
    speed_mps: float | None
    course: complex | None
    """The reported heading, as a vector of length 1."""


def samples_of(recent: list[Fix], settings: Settings) -> list[Sample]:
    """Converts fixes to samples. Reported headings and speeds are dropped if the positions contradict them, as when
    they are stuck at 0 or in another unit."""
    last = recent[-1]
    samples = [
        Sample(
            (fix.ts - last.ts) / 1000,
            complex(*offset_m(last.lat, last.lon, fix.lat, fix.lon)),
            sigma_of(fix.accuracy_m, settings),
            fix.speed_mps if 0 <= (fix.speed_mps or 0) <= settings.max_speed_mps else None,
            None if fix.heading_deg is None else rect(1, radians(90 - fix.heading_deg)),
        )
        for fix in {fix.ts: fix for fix in recent}.values()
    ]
    if _agree(samples):
        return samples
    samples = [sample._replace(course=None) for sample in samples]
    return samples if _agree(samples) else [sample._replace(speed_mps=None) for sample in samples]


def kinks_m(samples: list[Sample]) -> list[float]:
    """How far each fix lies off the line between its neighbours."""
    kinks = []
    for before, middle, after in zip(samples, samples[1:], samples[2:], strict=False):
        share = (middle.at_s - before.at_s) / (after.at_s - before.at_s)
        kinks.append(abs(before.place_m + share * (after.place_m - before.place_m) - middle.place_m))
    return kinks


def roughness_m(samples: list[Sample]) -> float:
    """The σ of one step's error. Error drifts, so this can be far less than the σ of a fix."""
    kinks = kinks_m(samples)
    return sqrt(sum(kink * kink for kink in kinks) / len(kinks)) if kinks else 0


def _agree(samples: list[Sample]) -> bool:
    """Whether the reported motion adds up to the way that the fixes went."""
    tracked_m = reported_m = 0j
    slack_m = _NOISE_SIGMAS * max(samples[-1].sigma_m, roughness_m(samples))
    for before, after in pairwise(samples):
        if before.speed_mps is None or after.speed_mps is None:
            continue
        step_m, step_s = after.place_m - before.place_m, after.at_s - before.at_s
        along = step_m / abs(step_m) if step_m else 1
        both_mps = before.speed_mps * (before.course or along) + after.speed_mps * (after.course or along)
        tracked_m += step_m
        reported_m += both_mps * step_s / 2
        slack_m += _UNSEEN_MPS2 * step_s**2 / 4
    return abs(reported_m - tracked_m) <= slack_m + _SLACK * abs(tracked_m)
