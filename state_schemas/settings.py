"""Everything that a user can set and that affects results."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Policy = Literal["balanced", "billing", "safety"]
Seconds = Annotated[float, Meta(ge=0, le=366 * 86_400)]
Metres = Annotated[float, Meta(ge=0, le=20_000_000)]
Votes = Annotated[int, Meta(ge=1, le=32)]


class Rules(Struct, frozen=True, forbid_unknown_fields=True):
    """The settings that each fence may override."""

    policy: Policy = "balanced"
    false_crossing_p: Annotated[float, Meta(ge=1e-12, le=0.5)] = 0.001
    band_m: Metres | None = None
    confirm_n: Votes = 3
    confirm_m: Votes = 5
    dwell_s: Seconds | None = None
    min_stay_s: Seconds = 0
    cooldown_s: Seconds | None = None
    pass_through: bool = True
    provisional: bool = True

    def __post_init__(self) -> None:
        if self.confirm_n > self.confirm_m:
            raise ValueError(f"confirm_n ({self.confirm_n}) must not exceed confirm_m ({self.confirm_m})")


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The job-wide settings. They reach the job as a config record, so a replay sees each change."""

    defaults: Rules = Rules()
    reorder_s: Annotated[float, Meta(ge=0, le=600)] = 2
    sigma_floor_m: Annotated[float, Meta(ge=3, le=1000)] = 3
    sigma_unknown_m: Annotated[float, Meta(ge=3, le=1000)] = 5
    sigma_rough_m: Annotated[float, Meta(ge=0, le=1000)] = 8
    vague_sigma_m: Metres = 50
    max_speed_mps: Annotated[float, Meta(gt=0, le=10_000)] = 90
    max_ahead_s: Seconds = 300
    max_age_s: Annotated[float, Meta(gt=0, le=7 * 86_400)] = 7 * 86_400
    settle_s: Annotated[float, Meta(gt=0, le=3600)] = 5
    max_gap_s: Seconds = 300
    evict_s: Annotated[float, Meta(ge=86_400, le=366 * 86_400)] = 7 * 86_400
    dropout_gap_s: Annotated[float, Meta(ge=1, le=3600)] = 2.5
    dropout_jitter_m: Annotated[float, Meta(gt=0, le=10_000)] = 15
    fallback_s: Annotated[float, Meta(ge=1, le=3600)] = 5
    kalman_s: Annotated[float, Meta(ge=0, le=3600)] = 20
    lost_s: Annotated[float, Meta(ge=0, le=3600)] = 120
    lost_sigma_m: Annotated[float, Meta(gt=0, le=100_000)] = 500
    step_s: Annotated[float, Meta(ge=0.1, le=60)] = 0.5
    ramp_drift_m: Metres = 25
    backlog_s: Annotated[float, Meta(ge=0, le=86_400)] = 86_400
    backlog_quiet_s: Annotated[float, Meta(ge=0, le=600)] = 5
    position_ttl_s: Annotated[float, Meta(gt=0, le=86_400)] = 600
    raw: bool = False
