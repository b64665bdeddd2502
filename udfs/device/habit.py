"""How long a fix says where its device is: for as long as silence would be nothing unusual in that device."""

from state_schemas.fixes import Fix
from state_schemas.people import Habit
from state_schemas.settings import Settings
from state_schemas.times import DAY_MS
from udfs.crossing.band import sigma_of
from udfs.geometry.earth import distance_m

_MISSED_INTERVALS = 2.5
_FIRST_FIX_TTLS = 8
"""By default, long enough to learn that a device reports hourly."""
_ASLEEP_TTLS = 72
"""By default, a night."""

_PLACE_M = 30
_STILL_MPS = 0.5
_STILL_STEPS = 2
_RESTED_MS = 120_000
_FALLS_ASLEEP_MS = 600_000
"""A device that still reports this long after it stopped is not one that sleeps when it stops."""
_REMEMBERED_MS = 7 * DAY_MS


def note(habit: Habit | None, fix: Fix, settings: Settings) -> Habit:
    """Takes the next fix that was believed."""
    if habit is None:
        return Habit(fix, fix)
    last, place = habit.last, habit.place
    interval_ms = fix.ts - last.ts
    noise_m = 2 * max(sigma_of(fix.accuracy_m, settings), sigma_of(place.accuracy_m, settings))
    if _apart_m(place, fix) > _PLACE_M + noise_m:
        habit.place, habit.has_moved = fix, True
    elif interval_ms >= habit.pause_ms or fix.ts - habit.paused_at > _REMEMBERED_MS:
        habit.pause_ms, habit.paused_at = interval_ms, fix.ts
    if fix.speed_mps is not None and fix.speed_mps < _STILL_MPS <= (last.speed_mps or 0):
        # Some apps always say 0. It means a stop only from one that has just said otherwise.
        habit.still_steps = _STILL_STEPS
    elif _apart_m(last, fix) < _STILL_MPS * interval_ms / 1000 and (fix.speed_mps or 0) < _STILL_MPS:
        habit.still_steps = min(habit.still_steps + 1, _STILL_STEPS)
    else:
        habit.still_steps = 0
    habit.last = fix
    return habit


def expires_at(habit: Habit, intervals_ms: list[int], now: int, settings: Settings) -> int:
    """When the last fix stops counting. One that came stale is already past: it only ends the one before."""
    due = habit.last.ts + round(settings.reorder_s * 1000)
    if now - due >= round(settings.position_ttl_s * 1000):
        return now - 1
    return due + _life_ms(habit, intervals_ms, settings)


def _life_ms(habit: Habit, intervals_ms: list[int], settings: Settings) -> int:
    """Never less than `position_ttl_s`."""
    ttl_ms = settings.position_ttl_s * 1000
    longest_ms = min(_ASLEEP_TTLS * ttl_ms, DAY_MS)
    # The second longest, since one outage is no habit.
    usual_ms = min(sorted(intervals_ms)[-2:], default=_FIRST_FIX_TTLS * ttl_ms / _MISSED_INTERVALS)
    rested_ms = habit.last.ts - habit.place.ts
    if rested_ms >= _RESTED_MS or habit.still_steps >= _STILL_STEPS:
        if habit.has_moved and rested_ms < _FALLS_ASLEEP_MS:
            return round(longest_ms)
        usual_ms = max(usual_ms, habit.pause_ms)
    return round(min(max(ttl_ms, _MISSED_INTERVALS * usual_ms), longest_ms))


def _apart_m(one: Fix, other: Fix) -> float:
    return distance_m(one.lat, one.lon, other.lat, other.lon)
