"""Everything that a user can set and that affects results, as it is stored.

Nothing is checked here, and an unknown name is passed over, so that what any release stored can be read.
`setting_limits` checks input.
"""

from typing import Literal

from msgspec import Struct

Policy = Literal["balanced", "billing", "safety"]


class Rules(Struct, frozen=True):
    """The settings that each fence may override."""

    policy: Policy = "balanced"
    false_crossing_p: float = 0.001
    band_m: float | None = None
    confirm_n: int = 3
    confirm_m: int = 5
    dwell_s: float | None = None
    min_stay_s: float = 0
    cooldown_s: float | None = None
    pass_through: bool = True
    provisional: bool = True


class Settings(Struct, frozen=True):
    """The job-wide settings. They reach the job as a config record, so a replay sees each change."""

    defaults: Rules = Rules()
    reorder_s: float = 2
    sigma_floor_m: float = 3
    sigma_unknown_m: float = 5
    sigma_rough_m: float = 8
    vague_sigma_m: float = 50
    max_speed_mps: float = 90
    max_ahead_s: float = 300
    max_age_s: float = 7 * 86_400
    settle_s: float = 5
    max_gap_s: float = 300
    evict_s: float = 7 * 86_400
    dropout_gap_s: float = 2.5
    dropout_jitter_m: float = 15
    fallback_s: float = 5
    kalman_s: float = 20
    lost_s: float = 120
    lost_sigma_m: float = 500
    step_s: float = 0.5
    ramp_drift_m: float = 25
    backlog_s: float = 86_400
    backlog_quiet_s: float = 5
    position_ttl_s: float = 600
    raw: bool = False
    stop_s: float = 180
    max_stop_s: float | None = None
    silent_s: float | None = None
