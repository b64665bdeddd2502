"""How long a device's last position counts as where the device is.

By default a position counts for 10 minutes (`position_ttl_s`). It counts for longer, up to 12 hours, if the device
often goes quiet: a phone that sleeps at home is still at home.
"""

from state_schemas.crossing import Track
from state_schemas.people import Habit
from state_schemas.settings import Settings
from state_schemas.times import DAY_MS
from udfs.crossing.motion import MISSED_INTERVALS, STOP_MS, has_stopped, is_travelling

_FIRST_FIX_TTLS = 8
"""A first fix counts for this many times `position_ttl_s`. By default that is 80 minutes, which is long enough for the
second fix of a device that reports hourly."""
_ASLEEP_TTLS = 72
"""No position counts for more than this many times `position_ttl_s`. By default that is 12 hours, or one night."""
_REMEMBERED_MS = 7 * DAY_MS


def note(habit: Habit, track: Track) -> None:
    """Remembers the longest recent silence that the device spent in one place. Call it after `motion.follow`."""
    last, here = track.last, track.rest
    if last and here and here.since < last.ts and track.intervals_ms:
        interval_ms = track.intervals_ms[-1]
        if interval_ms >= habit.pause_ms or last.ts - habit.paused_at > _REMEMBERED_MS:
            habit.pause_ms, habit.paused_at = interval_ms, last.ts


def expires_at(habit: Habit, track: Track, now: int, settings: Settings) -> int:
    """When the last fix stops counting as the device's position.

    A fix that was already too old when it arrived gets a time in the past. Its only effect is to end the previous
    position.
    """
    assert track.last
    due = track.last.ts + round(settings.reorder_s * 1000)
    if now - due >= round(settings.position_ttl_s * 1000):
        return now - 1
    return due + _life_ms(habit, track, settings)


def _life_ms(habit: Habit, track: Track, settings: Settings) -> int:
    """How long the last fix counts. This is never less than `position_ttl_s`."""
    last, here, ttl_ms = track.last, track.rest, settings.position_ttl_s * 1000
    longest_ms = min(_ASLEEP_TTLS * ttl_ms, DAY_MS)
    # Use the second longest recent interval, so that a single outage is not mistaken for a habit.
    usual_ms = min(sorted(track.intervals_ms)[-2:], default=_FIRST_FIX_TTLS * ttl_ms / MISSED_INTERVALS)
    if last and here:
        rested_ms, says_so = last.ts - here.since, track.tells_speed and last.speed_mps is not None
        if has_stopped(track) or (not is_travelling(track) and (rested_ms > 0 or says_so)):
            # The device has only just arrived. Many phones go to sleep on arrival, so allow the longest time.
            if here.came_after is not None and rested_ms < STOP_MS:
                return round(longest_ms)
            usual_ms = max(usual_ms, habit.pause_ms)
    return round(min(max(ttl_ms, MISSED_INTERVALS * usual_ms), longest_ms))
