"""The four tiers. Each is a pure function of its arguments."""

from math import expm1, hypot
from typing import Literal, NamedTuple

from state_schemas.estimate import Seed
from state_schemas.fixes import Fix
from state_schemas.settings import Settings
from udfs.crossing.band import sigma_of
from udfs.dropout.tiers.network import Network
from udfs.geometry.earth import between, moved

RADIUS_95_SIGMAS = 2.45


class Estimate(NamedTuple):
    lat: float
    lon: float
    sigma_m: float
    tier: Literal["linear", "dead_reckoning", "kalman", "road"]


def estimate(seed: Seed, age_ms: int, settings: Settings, roads: Network | None = None) -> Estimate:
    age_s = age_ms / 1000
    reach_s = min(age_s, settings.kalman_s) - 30 * expm1(-max(age_s - settings.kalman_s, 0) / 30)
    lat, lon = moved(seed.lat, seed.lon, seed.east_mps * reach_s, seed.north_mps * reach_s)
    sigma_m = hypot(seed.sigma_m, seed.sigma_mps * age_s, age_s**1.45)
    return Estimate(lat, lon, sigma_m, "dead_reckoning" if age_s <= settings.kalman_s else "kalman")


def fill(start: Fix, end: Fix, ts: int, settings: Settings) -> Estimate:
    span_ms = end.ts - start.ts
    share = min(max((ts - start.ts) / span_ms, 0), 1) if span_ms > 0 else 0
    ends_m = (1 - share) * sigma_of(start.accuracy_m, settings) + share * sigma_of(end.accuracy_m, settings)
    lat, lon = between(start.lat, start.lon, end.lat, end.lon, share)
    return Estimate(lat, lon, hypot(ends_m, share * (1 - share) * (span_ms / 1000) ** 1.45), "linear")
