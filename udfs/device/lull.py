"""A lull: where, until when and at what rate a device needs no attention. Most fixes fall in one.

The components say how long it can last, and `admits` is the one test of a fix against it. Such a fix can cause
no event, so it may wait without a timer, and a run of them is taken at once. None of this changes a result.
"""

from math import cos, radians

from state_schemas.device import Arrivals, Lull
from state_schemas.fixes import Fix, as_log
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS
from udfs.config.in_force import InForce
from udfs.crossing.band import SIGMAS_PER_ACCURACY
from udfs.crossing.rest import LONG_REST_MS
from udfs.device.faults import LEAST_OFFSET_MS
from udfs.device.hearing import LEAST_STALL_MS, SLACK_MS
from udfs.device.logic import DeviceLogic
from udfs.geometry.earth import LONGEST_DEGREE_M
from udfs.history.rejudge import bare

_USUAL_WAIT_MS = 5000
LONGEST_WAIT_MS = 30_000
"""Within `POLL_MS`, so that an edit after its last fix is met in time."""
_RUNS = range(8, 49)
"""How many fixes may wait together. It goes by the place, or devices that began together would always wake together."""
_SWERVE_M = 20
"""A step that differs from the one before by more may be jitter, which the signal should tell of at once."""
_HIGHEST_LAT = 80


def lull_of(logic: DeviceLogic, settings: Settings) -> Lull | None:
    track, heard = logic.context.device.track, logic.context.device.heard
    clearing, last = track.clearing, track.last
    if (
        not (clearing and last)
        or abs(clearing.lat) > _HIGHEST_LAT
        or (until := logic.quiet_until(settings)) == ALWAYS
    ):
        return None
    shortest_ms, longest_ms = logic.signal.quiet_intervals_ms(settings)
    east_m = LONGEST_DEGREE_M * cos(radians(max(abs(clearing.lat) - 0.01, 0)))
    (east_mps, north_mps), seconds = track.velocity or (0, 0), track.intervals_ms[-1] / 1000
    place = (last.lon - clearing.lon) * east_m, (last.lat - clearing.lat) * LONGEST_DEGREE_M
    # Short of the silence after which deadlines no longer wait for late fixes, and of a sleep.
    longest_ms = min(longest_ms, max(shortest_ms * 5 // 2, SLACK_MS), LONG_REST_MS - 1)
    return Lull(
        clearing=clearing,
        east_degree_m=east_m,
        until=until,
        shortest_ms=shortest_ms,
        longest_ms=longest_ms,
        oldest_ms=min(int(settings.max_age_s * 1000) - 1, SLACK_MS if heard.ahead_ms else LEAST_OFFSET_MS),
        fastest_mps=settings.max_speed_mps,
        vague_m=settings.vague_sigma_m * SIGMAS_PER_ACCURACY * 0.999,
        ahead_ms=heard.ahead_ms,
        group=heard.group,
        person_id=last.person_id,
        newest_ts=last.ts,
        heard_at=heard.heard_at,
        way=(*place, east_mps * seconds, north_mps * seconds),
        hold_ms=round(settings.reorder_s * 1000),
        # Were the fix the last, no estimate would be due yet.
        patience_ms=max(
            min(_USUAL_WAIT_MS, round(settings.fallback_s * 1000)), min(longest_ms, LONGEST_WAIT_MS)
        ),
    )


def admits(lull: Lull, fix: Fix) -> bool:
    """Whether the fix falls in the lull. If so, the lull goes on from it."""
    clearing, ts, received_at = lull.clearing, fix.ts - lull.ahead_ms, fix.received_at
    interval_ms, unheard_ms = ts - lull.newest_ts, received_at - lull.heard_at
    east_m, north_m = (
        (fix.lon - clearing.lon) * lull.east_degree_m,
        (fix.lat - clearing.lat) * LONGEST_DEGREE_M,
    )
    across_m, up_m, reach_m = (
        east_m - lull.way[0],
        north_m - lull.way[1],
        lull.fastest_mps * interval_ms / 1000,
    )
    if (
        east_m * east_m + north_m * north_m < clearing.radius_m * clearing.radius_m
        and across_m * across_m + up_m * up_m < reach_m * reach_m
        and lull.shortest_ms <= interval_ms <= lull.longest_ms
        and 0 <= unheard_ms <= lull.longest_ms
        and unheard_ms < interval_ms + LEAST_STALL_MS
        and 0 <= received_at - ts < lull.oldest_ms
        and received_at < lull.until
        and (fix.accuracy_m or 0) < lull.vague_m
        and (fix.group is None or fix.group == lull.group)
        and (fix.person_id is None or fix.person_id == lull.person_id)
    ):
        lull.newest_ts, lull.heard_at, lull.way = ts, received_at, (east_m, north_m, across_m, up_m)
        return True
    return False


def stride(logic: DeviceLogic, lull: Lull, given: list[Fix], settings: Settings) -> list[Fix]:
    """Has the judge take the first few of fixes that are due. `DeviceLogic.take_quiet` must follow."""
    judge, taken, calm_m2 = logic.crossings.judge, list[Fix](), logic.signal.calm_jitter_m2(settings)
    for one in given:
        if not admits(lull, one):
            break
        fix = bare(one, lull.newest_ts, lull.group, lull.person_id)
        if not judge.step_quietly(fix, settings):
            break
        taken.append(fix)
        if sum(judge.track.jitter_m2) > calm_m2:
            break
    return taken


def may_wait(lull: Lull, fix: Fix) -> bool:
    _, _, across_m, up_m = lull.way
    return (
        admits(lull, fix)
        and fix.received_at < lull.until - lull.patience_ms
        and -_SWERVE_M < lull.way[2] - across_m < _SWERVE_M
        and -_SWERVE_M < lull.way[3] - up_m < _SWERVE_M
    )


def receive(arrivals: Arrivals, fixes: list[Fix], config: InForce) -> int:
    """Sets fixes aside without a look at the device. Returns the horizon by which its scheduler must now run."""
    arrivals.log += as_log(fixes)
    arrivals.count += len(fixes)
    fix, lull, wake_at = fixes[0], arrivals.lull, arrivals.wake_at
    received_at, arrivals.lull = fix.received_at, None
    if received_at > config.complete_until:
        return min(wake_at, received_at)
    if lull:
        before = lull.newest_ts
        if (interval_ms := fix.ts - lull.ahead_ms - before) <= 0 or len(fixes) > 1:
            return min(wake_at, received_at)  # It may be released with one that was left waiting.
        # Config may have come since the lull began.
        if (
            may_wait(lull, fix)
            and config.catalog.next_edit_near(lull.clearing, before, received_at) > received_at
            and config.forgets.latest <= before
        ):
            arrivals.lull, latest = lull, received_at + lull.hold_ms + lull.patience_ms
            # A timer that would fire before the next fix is put off, which costs far less.
            if 0 <= wake_at - received_at < interval_ms * 3 // 2 and (
                arrivals.count < _RUNS[hash(lull.clearing.lat) % len(_RUNS)]
            ):
                return latest
            return latest if latest < wake_at else wake_at
    return min(wake_at, received_at + round(config.catalog.settings_at(received_at).reorder_s * 1000))
