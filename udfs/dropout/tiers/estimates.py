"""The four tiers. Each is a pure function of its arguments."""

from math import exp, hypot
from typing import Literal

from state_schemas.estimate import Seed
from state_schemas.fixes import Fix
from state_schemas.record import Record
from state_schemas.settings import Settings
from udfs.crossing.band import sigma_of
from udfs.dropout.tiers.motion import distance_along_m, spread_m, travel_m
from udfs.dropout.tiers.network import Network
from udfs.geometry.earth import between, moved

RADIUS_95_SIGMAS = 2.45

_ALONG_SHARE = 0.85
"""The share of the spread that remains on a known road. The road removes only the sideways error, and most of the error
comes from stops and starts."""
_JOINING_S = 5.0
_BOW_M = 1.0
"""Scales how far the true path strays from a chord, which grows as the gap's seconds to the power 1.5."""


Tier = Literal["linear", "dead_reckoning", "kalman", "road", "ramp"]


class Estimate(Record):
    lat: float
    lon: float
    sigma_m: float
    tier: Tier


def estimate(seed: Seed, age_ms: int, settings: Settings, roads: Network | None = None) -> Estimate:
    """Where the device is, this long after its last fix."""
    age_s = max(age_ms, 0) / 1000
    off_road: Literal["dead_reckoning", "kalman"] = (
        "kalman" if age_s > settings.kalman_s else "dead_reckoning"
    )
    known_m = hypot(seed.sigma_m, seed.sigma_mps * age_s)
    route = roads.route_of(seed) if roads else None
    if route is None:
        way_m = travel_m(seed, age_s, settings)
        lat, lon = moved(seed.lat, seed.lon, way_m.real, way_m.imag)
        return Estimate(lat, lon, hypot(known_m, spread_m(seed, age_s)), off_road)
    lat, lon, forks_m, on_road = route.at(distance_along_m(seed, age_s, settings))
    # The last fix was beside the road. Join the road gradually, because a sudden step onto it could cross a fence.
    aside_m = route.aside_m * exp(-age_s / _JOINING_S)
    lat, lon = moved(lat, lon, aside_m.real, aside_m.imag)
    sigma_m = hypot(known_m, _ALONG_SHARE * spread_m(seed, age_s), forks_m)
    return Estimate(lat, lon, sigma_m, "road" if on_road else off_road)


def fill(start: Fix, end: Fix, ts: int, settings: Settings) -> Estimate:
    """A point on the straight way between two fixes. It is least certain in the middle."""
    span_s = (end.ts - start.ts) / 1000
    share = min(max((ts - start.ts) / 1000 / span_s, 0), 1) if span_s > 0 else 0
    ends_m = (1 - share) * sigma_of(start.accuracy_m, settings) + share * sigma_of(end.accuracy_m, settings)
    bow_m = _BOW_M * share * (1 - share) * abs(span_s) ** 1.5
    lat, lon = between(start.lat, start.lon, end.lat, end.lon, share)
    return Estimate(lat, lon, hypot(ends_m, bow_m), "linear")
