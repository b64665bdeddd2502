"""Takes a run of held fixes in a lull at one stride, and leaves the very state that taking them singly would."""

from state_schemas.device import Lull
from state_schemas.fixes import Fix
from state_schemas.settings import Settings
from state_schemas.times import DAY_MS
from udfs.crossing.band import sigma_of
from udfs.crossing.belief import leap_to
from udfs.crossing.motion import follow
from udfs.crossing.rest import LONG_REST_MS
from udfs.dropout.signal import gap_ms
from udfs.tracking import clock
from udfs.tracking.faults import LEAST_OFFSET_MS
from udfs.tracking.follower import Follower
from udfs.tracking.lull import DEGREE_M

_LONGEST_MS = LONG_REST_MS - 1
"""Short of a sleep, and of the deadlines that count from when a device was last heard."""


def stride(follower: Follower, lull: Lull, fixes: list[Fix], settings: Settings) -> int:
    """Takes fixes that are due, each on its own and in this order. Returns how many it took."""
    device, track, clearing = follower.device, follower.device.track, lull.clearing
    assert track.last
    lat, lon, radius_m2, east_degree_m = clearing.lat, clearing.lon, clearing.radius_m**2, lull.east_degree_m
    until = min(lull.until, follower.shelf.closes_after(), track.last.ts + DAY_MS)
    group, person_id = lull.group, lull.person_id
    was_north_m, was_east_m = (track.last.lat - lat) * DEGREE_M, (track.last.lon - lon) * east_degree_m
    newest_ts, heard_at, ahead_ms = device.newest_ts, device.heard_at, device.ahead_ms
    never_a_gap_ms = min(round(settings.dropout_gap_s * 1000), clock.SLACK_MS)
    oldest_ms = min(settings.max_age_s * 1000 - 1, clock.SLACK_MS if ahead_ms else LEAST_OFFSET_MS)
    fastest, jittery_m2 = settings.max_speed_mps / 1000, 2.99 * settings.dropout_jitter_m**2
    accuracy_m, sigma_m = None, sigma_of(None, settings)
    taken: list[Fix] = []
    for given in fixes:
        ts, received_at = given.ts - ahead_ms, given.received_at
        interval_ms, unheard_ms = ts - newest_ts, received_at - heard_at
        north_m, east_m = (given.lat - lat) * DEGREE_M, (given.lon - lon) * east_degree_m
        up_m, across_m, reach_m = north_m - was_north_m, east_m - was_east_m, fastest * interval_ms
        if given.accuracy_m != accuracy_m:
            accuracy_m, sigma_m = given.accuracy_m, sigma_of(given.accuracy_m, settings)
        if not (
            north_m * north_m + east_m * east_m < radius_m2
            and up_m * up_m + across_m * across_m < reach_m * reach_m
            and interval_ms > 0
            and 0 <= unheard_ms < interval_ms + clock.LEAST_STALL_MS
            and 0 <= received_at - ts < oldest_ms
            and received_at < until
            and sigma_m <= settings.vague_sigma_m
            and (given.group is None or given.group == group)
            and (given.person_id is None or given.person_id == person_id)
            and (
                (interval_ms <= never_a_gap_ms and unheard_ms <= never_a_gap_ms)
                or received_at - newest_ts <= min(gap_ms(track, settings), _LONGEST_MS)
            )
        ):
            break
        fix = Fix(ts, given.lat, given.lon, given.accuracy_m, given.speed_mps, given.heading_deg, group)
        if leap_to(track, fix, sigma_m):
            break
        follow(track, fix, sigma_m, settings)
        taken.append(fix)
        newest_ts, heard_at, was_north_m, was_east_m = ts, received_at, north_m, east_m
        if sum(track.jitter_m2) > jittery_m2:
            break
    if taken:
        device.now = max(device.now, heard_at + round(settings.reorder_s * 1000))
        device.newest_ts = track.edits_until = newest_ts
        device.newest_given, device.heard_at = (newest_ts + ahead_ms, taken[-1].accuracy_m), heard_at
        follower.tally.used += len(taken)
        follower.faults.used(len(taken))
        follower.signal.moved(settings)
        follower.shelf.extend(taken)
        follower.shelf.close_if_full()
    return len(taken)
