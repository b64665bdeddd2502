"""How a device moves: it rests somewhere, or it travels at its own pace. And how often it reports."""

from math import sqrt

from state_schemas.crossing import Track
from state_schemas.fixes import Fix
from state_schemas.settings import Settings
from udfs.crossing import rest, scatter, spots
from udfs.crossing.band import is_placed
from udfs.crossing.path import GAP_MS, HALT_MS, STILL_MPS
from udfs.geometry.earth import hypot, offset_m

NOISE_SIGMAS = 3

_INTERVALS_KEPT = 5
MISSED_INTERVALS = 2.5
STOP_MS = 600_000
"""A rest this long is remembered as a stop."""
_HARDEST_MPS2 = 10
_BRISK_MPS2 = 3
_ROUGHEST_M = 20.0
"""The most that one fix can contribute to the roughness, so that a single spike has little effect."""
_WANDER_M = 40
_ROUGHNESS_RATE = 0.1


Step = tuple[float, float]
"""Metres east and north, from the track's last fix to the next."""


def step_to(track: Track, fix: Fix) -> Step:
    return offset_m(last.lat, last.lon, fix.lat, fix.lon) if (last := track.last) else (0.0, 0.0)


def follow(
    track: Track, fix: Fix, step: Step, sigma_m: float, settings: Settings, jumped: bool, left_at: int
) -> None:
    """Makes `fix` the track's last fix, and records how well it fits the earlier motion.

    `left_at` is when the device is estimated to have left its previous position.
    """
    last, before, here, was_travelling = track.last, track.velocity, track.rest, is_travelling(track)
    track.last, track.velocity, track.steady, track.lurched = fix, None, True, False
    moved_on = False
    if not track.tells_speed and (fix.speed_mps or 0) >= STILL_MPS:
        track.tells_speed = True
    if last is None or jumped:
        track.unbroken_since = fix.ts
    elif last.person_id != fix.person_id:
        # The previous holder's stops must not influence the events that the new holder receives.
        track.spots = []
    if is_placed(sigma_m, settings):
        sigma_m = max(sigma_m, track.scatter_m)
        if here and last and last.group == fix.group and rest.holds(here, fix, sigma_m):
            track.repeats |= last.lat == fix.lat and last.lon == fix.lon
            rest.join(here, fix, sigma_m)
        else:
            if here and last and left_at - here.since >= STOP_MS:
                spots.remember_stop(track, here, last)
            track.rest, track.repeats, moved_on = rest.begin(fix, sigma_m, last), False, True
    if last is None:
        return
    interval_ms, intervals = fix.ts - last.ts, track.intervals_ms
    interval_before_ms = intervals[-1] if intervals else 0
    intervals.append(interval_ms)
    if len(intervals) > _INTERVALS_KEPT:
        intervals.pop(0)
    if jumped:
        return
    seconds, (east_m, north_m) = interval_ms / 1000, step
    track.velocity = east_m / seconds, north_m / seconds
    if moved_on and (step_mps := hypot(east_m, north_m) / seconds) >= STILL_MPS:
        track.pace_mps = (step_mps + (track.pace_mps or step_mps)) / 2
    if before is None:
        return
    miss_m = hypot(east_m - before[0] * seconds, north_m - before[1] * seconds)
    # Roughness is σ as estimated from the track itself. GPS error drifts slowly, so only part of it shows between fixes
    # a second apart, and the miss is scaled up to allow for that.
    rough_m = 1.5 * miss_m if interval_ms <= GAP_MS else _roughness_across_gap_m(hypot(east_m, north_m))
    track.roughness_m += (min(rough_m, _ROUGHEST_M) - track.roughness_m) * _ROUGHNESS_RATE
    scatter.note(track, before, interval_before_ms, step, interval_ms)
    unexplained_m = miss_m - _BRISK_MPS2 * seconds * seconds / 2
    note_jitter(track, max(unexplained_m, 0.0))
    if (surprise_m := miss_m - NOISE_SIGMAS * sigma_m) > 0:
        track.steady = surprise_m <= _HARDEST_MPS2 * seconds * seconds / 2
        track.lurched = not was_travelling and (fix.speed_mps or 0) < STILL_MPS


def _roughness_across_gap_m(moved_m: float) -> float:
    """Estimates σ from one step, since two independent errors lie about 1.7 σ apart. A long step is taken as travel."""
    return moved_m / 1.7 if moved_m < _WANDER_M else 0.0


def note_jitter(track: Track, miss_m: float) -> None:
    # A miss is a second difference of three positions, so its variance is 1 + 4 + 1 = 6 times that of one fix.
    _, second, third = track.jitter_m2
    track.jitter_m2 = second, third, miss_m * miss_m / 6


def jitter_m(track: Track) -> float:
    """The RMS scatter of the last three fixes, beyond what driving explains."""
    first, second, third = track.jitter_m2
    return sqrt((first + second + third) / 3)


def speed_mps(track: Track) -> float:
    """The speed over the step to the last fix, or 0 if that is not known."""
    velocity = track.velocity
    return 0.0 if velocity is None else hypot(velocity[0], velocity[1])


def is_travelling(track: Track) -> bool:
    """Whether the device was moving at its last fix.

    The reported speed decides, if this device reports real speeds. Otherwise the last step decides, unless the device
    has stopped, because the steps of a stopped device are noise however fast they look.
    """
    last = track.last
    if last is not None and last.speed_mps is not None and track.tells_speed:
        return last.speed_mps >= STILL_MPS
    return speed_mps(track) >= STILL_MPS and not has_stopped(track)


def has_stopped(track: Track) -> bool:
    """Whether the device has stayed in one spot for longer than a traffic light takes, and reports no movement."""
    last, here = track.last, track.rest
    return (
        last is not None
        and here is not None
        and last.ts - here.since >= HALT_MS
        and (last.speed_mps or 0) < STILL_MPS
    )


def usual_interval_ms(track: Track) -> int:
    """The median of the last few intervals between fixes, or 0 if there are none.

    This is called several times for each fix, so the usual case of five intervals avoids a sort.
    """
    kept = track.intervals_ms
    if len(kept) != _INTERVALS_KEPT:
        return sorted(kept)[len(kept) // 2] if kept else 0
    a, b, c, d, e = kept[0], kept[1], kept[2], kept[3], kept[4]
    low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return max(min(low, high), min(max(low, high), e))


def silence_ms(track: Track, settings: Settings) -> int:
    """How long without a fix counts as silence, for this device."""
    interval_ms = usual_interval_ms(track)
    overdue_ms = MISSED_INTERVALS * interval_ms if track.intervals_ms else settings.max_gap_s * 1000
    return round(max(settings.settle_s * 1000, overdue_ms))
