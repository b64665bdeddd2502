"""What each topic's settings must be, and what they had better be where the service allows it."""

from collections.abc import Callable, Mapping

from job.live_settings import MAX_RECORD_BYTES, MIN_RECORD_BYTES

Config = dict[str, str]

_LOG_TIME = {"message.timestamp.type": "LogAppendTime"}
_UNCOMPACTED = {"cleanup.policy": "delete"}
_FOR_EVER = {"retention.ms": "-1", "retention.bytes": "-1"}
_HOUR_MS = 3_600_000
_UNBOUNDED_MS = 2**63 - 1

# The values to try, best first. The later ones are the limits of managed services, such as Confluent Cloud.
_LARGE = {"max.message.bytes": [MAX_RECORD_BYTES, 8 * 2**20, 2 * 2**20, 2**20]}
_CONFIG = _LARGE | {
    "retention.ms": [-1],
    "retention.bytes": [-1],
    # Only a closed segment is compacted, and compaction sheds the heartbeats.
    "segment.ms": [600_000, 4 * _HOUR_MS],
    "max.compaction.lag.ms": [_HOUR_MS, 6 * _HOUR_MS, 7 * 24 * _HOUR_MS],
}
_KEPT = {
    "config": _CONFIG,
    "tokens": _LARGE,
    # Compaction sheds aborted records, which a job that was down may still have to recover.
    "open": _LARGE | {"min.compaction.lag.ms": [7 * 24 * _HOUR_MS], "segment.ms": [24 * _HOUR_MS]},
}
"""The topics that keep each key's last record for ever."""
_WHY = {
    "message.timestamp.type": "so that no sender's clock can move the job's",
    "max.message.bytes": "or more, so that ordinary records fit",
    "cleanup.policy": "so that no record is lost early",
    "retention.ms": "so that every edit is kept",
    "retention.bytes": "so that every edit is kept",
}


def best_config(name: str, allowed: Callable[[Config], bool] = lambda _: True) -> Config:
    """If the service allows nothing that would do, the least that would, for it to refuse in its own words."""
    if name == "fixes":
        return _LOG_TIME | _UNCOMPACTED
    config, wishes = _UNCOMPACTED, _LARGE
    if name in _KEPT:
        config, wishes = _times(name) | {"cleanup.policy": "compact"}, _KEPT[name]
        if not allowed(config):
            config = _times(name) | _UNCOMPACTED | {"retention.ms": "-1"}
    for key, values in wishes.items():
        config = next(filter(allowed, (config | {key: str(value)} for value in values)), config)
    return config


def _times(name: str) -> Config:
    return _LOG_TIME if name in ("fixes", "config") else {}


def is_compacted(actual: Mapping[str, str]) -> bool:
    return "compact" in actual["cleanup.policy"]


def compacted_within_ms(actual: Mapping[str, str]) -> int | None:
    """How long an overwritten record may stay, while the topic is written to. None if nothing bounds it.

    What overwrites it counts only once its segment is closed, which the lag forces too.
    """
    lag_ms = int(actual.get("max.compaction.lag.ms") or _UNBOUNDED_MS)
    if not is_compacted(actual) or lag_ms >= _UNBOUNDED_MS:
        return None
    return lag_ms + min(lag_ms, int(actual.get("segment.ms") or lag_ms))


def faults(name: str, actual: Mapping[str, str]) -> tuple[Config, str]:
    """The settings that must change, and why."""
    if name in _KEPT:
        required = _times(name) | ({} if actual["cleanup.policy"] == "compact" else _FOR_EVER)
    else:
        required = _times(name) | _UNCOMPACTED
    wrong = {key: value for key, value in required.items() if actual.get(key) != value}
    if name != "fixes" and int(actual["max.message.bytes"]) < MIN_RECORD_BYTES:
        wrong["max.message.bytes"] = str(MIN_RECORD_BYTES)
    return wrong, "; ".join(
        f"{key} is {actual.get(key)}, and must be {wrong[key]} {_WHY[key]}" for key in wrong
    )
