"""Decides whether to believe a fix, from how the device has been moving. The decision holds for all fences.

A suspect is a fix that the device cannot have reached in the time. It is set aside until later fixes agree with it.

A leap is a move that is possible but sudden, such as a parked van that appears 300 m away. It is believed for now. If a
later fix shows that the device never went there, the leap's fixes are strays, and the track is restored to its state
before the leap.

Two kinds of sudden move by a stopped device are usually false: a jump that no vehicle could make, and a leap to a spot
where the device has been falsely placed before. These are believed only after a waiting time, the probation.
"""

from state_schemas.codec import encode
from state_schemas.crossing import Leap, Track
from state_schemas.fixes import Fix
from state_schemas.settings import Settings
from state_schemas.times import NEVER
from udfs.crossing import rest, spots
from udfs.crossing.band import sigma_of
from udfs.crossing.motion import (
    NOISE_SIGMAS,
    Step,
    has_stopped,
    is_travelling,
    note_jitter,
    speed_mps,
    usual_interval_ms,
)
from udfs.crossing.path import ROAD_MPS, STILL_MPS
from udfs.geometry.earth import distance_m, hypot, offset_m

_AGREEING_SUSPECTS = 3
_FASTEST_MPS = 700
"""No tracked vehicle is faster than this, so a higher speed is not accepted even if several fixes agree on it."""
_SPEEDING_UP = 1.5
_OFF_COURSE, _OUT_OF_PACE = 1.75, 2.5

_AWAKE_MS = 960_000
"""If the device was silent for longer than this before or after a leap, it had time for a real journey."""
_NEARBY_M, _NEARBY_AWAKE_MS = 2000, 3 * 3_600_000
"""Cell masts and Wi-Fi can misplace a device by up to 2 km. A leap that short may be false even after a longer silence,
of up to 3 hours, if the device usually reports that seldom."""
_SCATTERED_MS, _FROZEN_MS, _UNLIKE_ITSELF_MS = 60_000, 600_000, 2 * 3_600_000
"""How long a run of strays can last: a minute if they scatter around one spot, 10 minutes if they repeat exactly the
same coordinates, and 2 hours if they do so although the device sent no exact repeats at the leap's origin."""
STRAYS_MS = _UNLIKE_ITSELF_MS + _NEARBY_AWAKE_MS
"""The longest time after a leap at which it can still be found to be false."""


def _apart_m(one: Fix, other: Fix) -> float:
    return distance_m(one.lat, one.lon, other.lat, other.lon)


def _noise_m(one: Fix, other: Fix, settings: Settings) -> float:
    return NOISE_SIGMAS * hypot(sigma_of(one.accuracy_m, settings), sigma_of(other.accuracy_m, settings))


# Suspects


def reachable(start: Fix, end: Fix, settings: Settings, own_mps: float = 0) -> bool:
    """Whether the device can have gone from `start` to `end` in the time, allowing for the error of both fixes.

    `own_mps` is a speed that this device has already shown. It raises the limit for a fast vehicle such as a train.
    """
    limit_mps = max(settings.max_speed_mps, min(_SPEEDING_UP * own_mps, _FASTEST_MPS))
    excess_m = _apart_m(start, end) - limit_mps * (end.ts - start.ts) / 1000
    return excess_m <= 0 or excess_m <= _noise_m(start, end, settings)


def believed(track: Track, fix: Fix, settings: Settings) -> tuple[list[Fix], bool]:
    """The fixes to judge now, and whether the first of them jumped away from the track."""
    last, suspects = track.last, track.suspects
    if last is None:
        return [fix], False
    is_away = len(suspects) > 0 and _apart_m(last, fix) > _apart_m(last, suspects[0]) / 2
    goes_on = is_away and reachable(suspects[-1], fix, settings)
    if track.believe_at < NEVER:
        if goes_on and stands_by(suspects[0], fix, settings):
            track.suspects = [suspects[0], fix]
            return [], False
        if goes_on:
            track.suspects = [*suspects, fix]
            return release(track, settings)
        spots.remember(track, suspects[0], suspects[-1].ts - suspects[0].ts)
        track.suspects, track.believe_at = [], NEVER
    if not _follows(track, fix, settings):
        fixes, jumped = _add_suspect(track, fix, settings)
    elif goes_on and _apart_m(last, suspects[-1]) > max(_NEARBY_M, _apart_m(suspects[-1], fix)):
        fixes, jumped = [*suspects, fix], True
    else:
        fixes, jumped = [fix], False
    if fixes and (jumped or track.spots) and (wait_ms := _probation_ms(track, last, fixes[0], jumped)):
        believe_at = fixes[0].ts + min(wait_ms, _UNLIKE_ITSELF_MS)
        if believe_at > fix.ts and stands_by(fixes[0], fix, settings):
            track.suspects, track.believe_at = fixes, believe_at
            return [], False
    return fixes, jumped


def release(track: Track, settings: Settings) -> tuple[list[Fix], bool]:
    """Ends the probation and accepts the suspects. The result has the same meaning as that of `believed`."""
    assert track.last
    track.believe_at = NEVER
    return track.suspects, not reachable(track.last, track.suspects[0], settings)


def _probation_ms(track: Track, last: Fix, landing: Fix, jumped: bool) -> int:
    """How long a stopped device must stay where it has suddenly turned up, before that is believed."""
    away_m = _apart_m(last, landing)
    if away_m <= 2 * spots.SAME_SPOT_M or is_travelling(track) or (landing.speed_mps or 0) >= STILL_MPS:
        return 0
    if jumped and away_m > _NEARBY_M:
        # Wait as long as the drive would have taken, but no longer than the old track had lasted. Once the new position
        # has lasted longer than the old one, the old one is more likely to be the false one.
        return min(round(away_m / ROAD_MPS * 1000), last.ts - track.unbroken_since)
    spot = spots.at(track, landing)
    if spot is None or spot is spots.at(track, last) or landing.ts - last.ts > _AWAKE_MS:
        return 0
    # The device really stopped at this spot before, so a return is believed unless the coordinates are exactly the
    # same. A receiver does not repeat every digit by chance, so such a fix comes from a cache.
    if spot.false_ms is None and (spot.lat != landing.lat or spot.lon != landing.lon):
        return 0
    return max(_FROZEN_MS, 2 * (spot.false_ms or 0) + usual_interval_ms(track) * 3 // 2)


def stands_by(first: Fix, fix: Fix, settings: Settings) -> bool:
    return _apart_m(first, fix) <= max(2 * _noise_m(first, fix, settings), spots.SAME_SPOT_M)


def _follows(track: Track, fix: Fix, settings: Settings) -> bool:
    last = track.last
    if last is None or reachable(last, fix, settings):
        return True
    shown_mps = speed_mps(track) if track.steady and not track.leap else 0.0
    return reachable(last, fix, settings, max(shown_mps, min(last.speed_mps or 0, fix.speed_mps or 0)))


def _add_suspect(track: Track, suspect: Fix, settings: Settings) -> tuple[list[Fix], bool]:
    """Adds a suspect. Once enough suspects agree with each other, it returns them as `believed` does."""
    assert track.last
    note_jitter(track, _apart_m(track.last, suspect))
    suspects = track.suspects = [*track.suspects[1 - _AGREEING_SUSPECTS :], suspect]
    if len(suspects) > 1 and _hold_course(track.last, suspects[-2], suspect, settings):
        return suspects[-2:], False
    if len(suspects) == _AGREEING_SUSPECTS:
        first, second, third = suspects
        if (reachable(first, second, settings) and reachable(second, third, settings)) or _hold_course(
            first, second, third, settings
        ):
            return suspects, True
    return [], False


def _hold_course(first: Fix, second: Fix, third: Fix, settings: Settings) -> bool:
    """Whether three fixes agree on one velocity, however high."""
    before, after = (
        complex(*offset_m(start.lat, start.lon, end.lat, end.lon)) / (end.ts - start.ts) * 1000
        for start, end in ((first, second), (second, third))
    )
    noise_mps = _noise_m(second, third, settings) / (third.ts - second.ts) * 1000
    return abs(before) <= _FASTEST_MPS and abs(after - before) <= min(
        abs(before) / 4 + noise_mps, abs(before) / 2
    )


# Leaps


def leap_to(track: Track, fix: Fix, step: Step, sigma_m: float) -> Leap | None:
    """Returns a leap if the fix is far from a device that stood still, or far off the course of a moving one."""
    last, velocity, here = track.last, track.velocity, track.rest
    if last is None or velocity is None or here is None:
        return None
    seconds, (east_m, north_m) = (fix.ts - last.ts) / 1000, step
    miss_m = hypot(east_m - velocity[0] * seconds, north_m - velocity[1] * seconds)
    if miss_m <= rest.LEAST_REACH_M or miss_m <= NOISE_SIGMAS * sigma_m or rest.holds(here, fix, sigma_m):
        return None
    pace_mps = max(speed_mps(track), track.pace_mps)
    is_in_step = miss_m <= _OFF_COURSE * pace_mps * seconds
    if has_stopped(track) or not (is_in_step or is_travelling(track)):
        if (fix.speed_mps or 0) >= STILL_MPS:
            return None
        return Leap(last, fix, "from_rest", pace_mps, track.repeats, encode(track))
    if is_in_step:
        return None
    backwards = east_m * velocity[0] + north_m * velocity[1] < 0
    return Leap(last, fix, "backwards" if backwards else "onwards", pace_mps, track.repeats, encode(track))


def may_travel(track: Track) -> bool:
    """Whether the device may really be travelling. A leap from rest or backwards does not count as travel."""
    if track.leap and track.leap.kind != "onwards":
        return False
    return not has_stopped(track) or speed_mps(track) >= STILL_MPS


def stays_on(leap: Leap, fix: Fix, settings: Settings) -> bool:
    """Takes a fix after a leap. True if it lies where the leap ended, and may still be a stray."""
    landing = leap.landing
    leap.frozen &= (fix.lat, fix.lon) == (landing.lat, landing.lon)
    if _is_starting_cold(leap, fix):
        return True
    longest_ms = _SCATTERED_MS if not leap.frozen else _FROZEN_MS if leap.repeats else _UNLIKE_ITSELF_MS
    near_m = min(_noise_m(landing, fix, settings), _apart_m(leap.origin, landing) / 4)
    return fix.ts - landing.ts <= longest_ms and _apart_m(landing, fix) <= near_m


def _is_starting_cold(leap: Leap, fix: Fix) -> bool:
    """A receiver that has slept may wander for its first minute, while it claims to stand still."""
    return (
        leap.kind == "from_rest"
        and leap.landing.ts - leap.origin.ts > _AWAKE_MS
        and fix.ts - leap.landing.ts <= _SCATTERED_MS
        and (fix.speed_mps or 0) < STILL_MPS
    )


def was_stray(leap: Leap, track: Track, fix: Fix, settings: Settings) -> bool:
    """Whether this fix, the first away from where the leap landed, shows that the leap was false."""
    origin, landing, last = leap.origin, leap.landing, track.last
    assert last
    leap_m, from_origin_m, from_landing_m = (
        _apart_m(origin, landing),
        _apart_m(origin, fix),
        _apart_m(last, fix),
    )
    awake_ms = float(_AWAKE_MS)
    if leap_m < _NEARBY_M:
        awake_ms = min(max(awake_ms, 1.5 * usual_interval_ms(track)), _NEARBY_AWAKE_MS)
    is_back = from_origin_m <= min(max(_noise_m(origin, fix, settings), leap_m / 10), leap_m / 2)
    if is_back and _is_starting_cold(leap, fix):
        return True
    if from_origin_m >= from_landing_m or max(landing.ts - origin.ts, fix.ts - last.ts) > awake_ms:
        return False
    if is_back and leap.kind == "from_rest":
        return True
    # The leap was false if this fix is an ordinary move from the origin, but far too fast a move from the landing.
    pace_mps = max(leap.pace_mps, fix.speed_mps or 0, STILL_MPS)
    going_on_mps = from_origin_m / (fix.ts - origin.ts) * 1000
    return from_landing_m / (fix.ts - last.ts) * 1000 > _OUT_OF_PACE * max(pace_mps, going_on_mps)
