"""Builds the output records for signal changes and synthetic fixes."""

from functools import lru_cache

from state_schemas.episode import Episode
from state_schemas.outputs import DeadLetter, SignalChange, SignalState, Synthetic
from state_schemas.times import to_iso
from udfs.dropout.tiers.estimates import RADIUS_95_SIGMAS, Estimate
from udfs.naming import name_of, rounded


@lru_cache(maxsize=2**16)
def episode_id(device_id: str, began_at: int) -> str:
    return name_of(device_id, "episode", began_at)


def signal_change(
    device_id: str, episode: Episode, state: SignalState, reason: str, now: int
) -> SignalChange:
    return SignalChange(
        type="signal_changed",
        device_id=device_id,
        episode_id=episode_id(device_id, episode.began_at),
        seq=episode.changes,
        state=state,
        previous=episode.state,
        reason=reason,
        ts=to_iso(episode.changed_at),
        issued_at=to_iso(now),
        drift_m=rounded(episode.drift_m) if state == "reconciling" else None,
    )


def synthetic_fix(
    device_id: str, episode: Episode, estimate: Estimate, ts: int, now: int, trusted: bool
) -> Synthetic:
    return (Synthetic if trusted else DeadLetter)(
        device_id=device_id,
        ts=to_iso(ts),
        lat=round(estimate.lat * 1e7) / 1e7,
        lon=round(estimate.lon * 1e7) / 1e7,
        tier=estimate.tier,
        episode_id=episode_id(device_id, episode.began_at),
        sigma_m=round(estimate.sigma_m, 1),
        radius_95_m=round(estimate.sigma_m * RADIUS_95_SIGMAS, 1),
        source_ts=to_iso(episode.anchor.ts),
        source_lat=episode.anchor.lat,
        source_lon=episode.anchor.lon,
        issued_at=to_iso(now),
    )
