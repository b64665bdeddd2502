"""A lull: a device is well clear of every line, and nothing is due. Most fixes fall in one.

Such a fix can cause no event, so it needs no timer of its own and no trip through the deadlines.
Nothing in this file changes a result.
"""

from math import cos, radians

from state_schemas.device import Arrivals, Device, Lull
from state_schemas.fixes import Fix, as_log
from state_schemas.settings import Settings
from state_schemas.times import NEVER
from udfs.crossing.band import SIGMAS_PER_ACCURACY
from udfs.crossing.judge import Judge
from udfs.crossing.rest import LONG_REST_MS
from udfs.dropout.signal import gap_ms
from udfs.fences.catalog import Catalog
from udfs.tracking.faults import is_settled
from udfs.tracking.forgetting import forget_at

DEGREE_M = 111_700
"""No degree is longer."""

_LONGEST_WAIT_MS = 5000
_LONGEST_RUN = 16
_SWERVE_M = 20
"""A step that differs from the one before by more may be jitter, which the signal should tell of at once."""
_HIGHEST_LAT = 80


def lull_of(device: Device, judge: Judge, settings: Settings) -> Lull | None:
    track, catalog = device.track, judge.catalog
    clearing, last = track.clearing, track.last
    if (
        not (clearing and last)
        or device.episode
        or device.failures
        or device.ahead_ms > settings.max_ahead_s * 1000
        or device.history.upload
        or not is_settled(device.faults)
        or track.suspects
        or track.leap
        or track.sharp
        or settings.raw
        or abs(clearing.lat) > _HIGHEST_LAT
        or last.group != device.group
        or not track.decided_until <= clearing.at <= last.ts == device.newest_ts
        or device.newest_given[0] != last.ts + device.ahead_ms
        or (longest_ms := gap_ms(track, settings)) == NEVER
        or catalog.may_be_linked(device.person_id or judge.device_id, NEVER - 1)
    ):
        return None
    until = min(
        catalog.next_edit_near(clearing, clearing.at),
        forget_at(catalog, judge.device_id, device),
    )
    if track.pairs:
        # The end of a minimum stay moves with each fix.
        if any(pair.withheld for pair in track.pairs.values()):
            return None
        until = min(until, judge.deadline())
    east_m = DEGREE_M * cos(radians(max(abs(clearing.lat) - 0.01, 0)))
    (east_mps, north_mps), seconds = track.velocity or (0, 0), track.intervals_ms[-1] / 1000
    place = (last.lon - clearing.lon) * east_m, (last.lat - clearing.lat) * DEGREE_M
    way = *place, east_mps * seconds, north_mps * seconds
    vague_m = settings.vague_sigma_m * SIGMAS_PER_ACCURACY
    return Lull(
        clearing,
        east_m,
        device.ahead_ms,
        last.ts,
        min(longest_ms, LONG_REST_MS - 1),
        until,
        vague_m,
        device.group,
        device.person_id,
        way,
    )


def lasts(lull: Lull, fix: Fix, wait_ms: int) -> bool:
    """Whether it outlasts this fix by `wait_ms`. If so, it now ends with that fix."""
    clearing, ts = lull.clearing, fix.ts - lull.ahead_ms
    north_m, east_m = (fix.lat - clearing.lat) * DEGREE_M, (fix.lon - clearing.lon) * lull.east_degree_m
    was_east_m, was_north_m, across_m, up_m = lull.way
    if (
        north_m * north_m + east_m * east_m < clearing.radius_m * clearing.radius_m
        and -_SWERVE_M < east_m - was_east_m - across_m < _SWERVE_M
        and -_SWERVE_M < north_m - was_north_m - up_m < _SWERVE_M
        and 0 < ts - lull.newest_ts <= lull.longest_ms
        and ts <= fix.received_at < lull.until - wait_ms
        and (fix.accuracy_m or 0) < lull.vague_m
        and (fix.group is None or fix.group == lull.group)
        and (fix.person_id is None or fix.person_id == lull.person_id)
    ):
        lull.newest_ts, lull.way = ts, (east_m, north_m, east_m - was_east_m, north_m - was_north_m)
        return True
    return False


def wait_ms(settings: Settings) -> int:
    """How long past its release a fix may wait in a lull: were it the last, no estimate would be due yet."""
    return min(_LONGEST_WAIT_MS, round(settings.fallback_s * 1000))


def receive(arrivals: Arrivals, device_id: str, fixes: list[Fix], catalog: Catalog) -> int:
    """Sets fixes aside without a look at the device. Returns the horizon by which the tracker must now run."""
    arrivals.log += as_log(fixes)
    arrivals.count += len(fixes)
    fix, lull, wake_at = fixes[0], arrivals.lull, arrivals.wake_at
    received_at, arrivals.lull = fix.received_at, None
    if received_at > catalog.complete_until:
        return min(wake_at, received_at)
    settings = catalog.settings_at(received_at)
    release_at = received_at + round(settings.reorder_s * 1000)
    if lull is None:
        return min(wake_at, release_at)
    before, patience_ms = lull.newest_ts, wait_ms(settings)
    interval_ms = fix.ts - lull.ahead_ms - before
    if len(fixes) > 1 or interval_ms <= 0:
        return min(wake_at, received_at)  # It may be released with one that was left waiting.
    if not (
        lasts(lull, fix, patience_ms)
        and catalog.next_edit_near(lull.clearing, before, received_at) > received_at
        and not catalog.may_be_linked(lull.person_id or device_id, NEVER - 1)
    ):
        return min(wake_at, release_at)
    arrivals.lull, latest = lull, release_at + patience_ms
    # A timer that would fire before the next fix is put off, which costs far less.
    imminent = 0 <= wake_at - received_at < interval_ms * 3 // 2 and arrivals.count < _LONGEST_RUN
    return latest if imminent or latest < wake_at else wake_at
