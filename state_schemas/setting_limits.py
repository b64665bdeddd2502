"""The values that a setting may be given: in the config topic, and in a user's files.

The topic is kept for ever, and a replay must take from it just what the job took. So `LoggedRules` and
`LoggedSettings` only gain fields, and no range or default of theirs changes. A user's files are held to the present:

- To tighten a range, add it to `TIGHTER`.
- To remove a setting, remove it from `state_schemas.settings` alone.
"""

from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import fields

from state_schemas.settings import Policy, Rules, Settings

Seconds = Annotated[float, Meta(ge=0, le=366 * 86_400)]
Metres = Annotated[float, Meta(ge=0, le=20_000_000)]
Patience = Annotated[float, Meta(ge=1, le=7 * 86_400)]
Votes = Annotated[int, Meta(ge=1, le=32)]


def check_vote(confirm_n: int, confirm_m: int) -> None:
    if confirm_n > confirm_m:
        raise ValueError(f"confirm_n ({confirm_n}) must not exceed confirm_m ({confirm_m})")


class LoggedRules(Struct, frozen=True, forbid_unknown_fields=True):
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
        check_vote(self.confirm_n, self.confirm_m)


class LoggedSettings(Struct, frozen=True, forbid_unknown_fields=True):
    defaults: LoggedRules = LoggedRules()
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
    stop_s: Annotated[float, Meta(ge=30, le=86_400)] = 180
    max_stop_s: Patience | None = None
    silent_s: Patience | None = None


TIGHTER: dict[str, Any] = {}
"""By a setting's name, its type in a user's files, where that is narrower than in the topic."""


def types_of(kind: type[Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in fields(kind)}


def input_types(kind: type[Struct]) -> dict[str, Any]:
    """What a user may give each field of a table of settings."""
    if kind not in (Rules, Settings):
        return types_of(kind)
    limits = types_of(LoggedRules) | types_of(LoggedSettings) | {"defaults": Rules} | TIGHTER
    return {name: limits[name] for name in kind.__struct_fields__}


def as_stored(logged: LoggedSettings) -> Settings:
    """Without the settings that have since been removed."""
    defaults = Rules(**{name: getattr(logged.defaults, name) for name in Rules.__struct_fields__})
    values = {name: getattr(logged, name) for name in Settings.__struct_fields__ if name != "defaults"}
    return Settings(defaults, **values)
