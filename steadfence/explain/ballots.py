"""Puts a device's fixes through the job's judge again, for its trace of one fence."""

from state_schemas.crossing import Pair, Track
from state_schemas.fixes import Fix
from state_schemas.times import NEVER
from udfs.config.in_force import InForce
from udfs.crossing.judge import Judge
from udfs.crossing.trace import Trace


def trace_of(
    device_id: str, fence_id: str, fixes: list[Fix], config: InForce, until: int, inside_since: int | None
) -> Trace:
    """`inside_since` stands in for the fixes of an arrival that are gone."""
    trace, forget_at = Trace(fence_id), NEVER
    pairs = {} if inside_since is None else {fence_id: Pair(True, inside_since, dwelt_at=inside_since)}
    judge = Judge(device_id, Track(pairs=pairs), config.catalog, trace)
    for fix in fixes:
        _pass_time(judge, fix.ts - 1, forget_at)
        listing = config.catalog.listing_at(fix.ts)
        person_id = fix.person_id or (listing.person_id if listing else None)
        forget_at = config.forgets.next_for(device_id, fix.ts, person_id, fix.ts)
        judge.step(fix)
    _pass_time(judge, until, forget_at)
    return trace


def _pass_time(judge: Judge, until: int, forget_at: int) -> None:
    limit, last = min(until, forget_at), judge.track.last
    while (due := judge.deadline(limit)) <= limit:
        judge.expire(due)
    evicted = (
        last
        and not judge.is_inside_any()
        and until - last.ts > judge.catalog.settings_at(last.ts).evict_s * 1000
    )
    if forget_at <= until or evicted:
        judge.close_all(limit)
        judge.adopt(Track())
