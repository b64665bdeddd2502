"""Gives back their seconds to fixes whose times were cut to the minute.

Several different positions at one whole minute are a track, in the order in which they arrived. Each is dated as much
after the one before as it was received after it. Those that were received together share the rest of the minute evenly.
"""

from itertools import groupby
from operator import attrgetter

from state_schemas.fixes import Fix
from state_schemas.record import replace
from udfs.device.context import Context
from udfs.history.chapters import Chapters

MINUTE_MS = 60_000
_MOST_IN_A_MINUTE = 120

_ts = attrgetter("ts")


def may_lack_seconds(context: Context, released: list[Fix]) -> bool:
    for fix in released:
        if fix.ts % MINUTE_MS:
            return False
    return len(released) > 1 or 0 <= context.device.heard.newest_given[0] - released[0].ts < MINUTE_MS


def with_seconds(context: Context, chapters: Chapters, released: list[Fix]) -> list[Fix]:
    """`released` is in order of arrival."""
    dated: list[Fix] = []
    for minute, fixes in groupby(sorted(released, key=_ts), _ts):
        dated += _spread(context, _judged_in(minute, context, chapters), list(fixes))
    return dated


def _judged_in(minute: int, context: Context, chapters: Chapters) -> list[Fix]:
    """The fixes already judged that the device dated at this minute, or none if its newest fix is from another minute.

    Only the last of them has its `received_at` set.
    """
    heard = context.device.heard
    if not 0 <= heard.newest_given[0] - minute < MINUTE_MS:
        return []
    recent = [replace(fix, ts=fix.ts + heard.ahead_ms) for fix in chapters.recent(_MOST_IN_A_MINUTE)]
    known = [fix for fix in recent if fix.ts >= minute]
    if not known or known[0].ts != minute:
        return []
    known[-1].received_at = heard.heard_at
    return known


def _spread(context: Context, known: list[Fix], fixes: list[Fix]) -> list[Fix]:
    """Spreads the fixes of one minute over that minute.

    A fix with a very different accuracy is taken to be the same moment from another source, and keeps its time. A
    resent fix gets the time of the original.
    """
    minute, accuracy_m = fixes[0].ts, (known or fixes)[0].accuracy_m
    times = {(fix.lat, fix.lon): fix.ts for fix in known}
    to_come = len({(fix.lat, fix.lon) for fix in fixes} - set(times))
    before, dated = known[-1] if known else None, []
    for fix in fixes:
        if (fix.lat, fix.lon) in times:
            fix = replace(fix, ts=times[fix.lat, fix.lon])
        elif _is_alike(fix.accuracy_m, accuracy_m):
            if before:
                step_ms = fix.received_at - before.received_at or (minute + MINUTE_MS - before.ts) // (
                    to_come + 1
                )
                ts = min(
                    before.ts + step_ms,
                    minute + MINUTE_MS - 1,
                    fix.received_at + context.device.heard.ahead_ms,
                )
                fix = replace(fix, ts=max(ts, before.ts))
            before, times[fix.lat, fix.lon], to_come = fix, fix.ts, to_come - 1
        dated.append(fix)
    return dated


def _is_alike(one_m: float | None, other_m: float | None) -> bool:
    """One receiver's accuracy wanders, but seldom doubles within a minute."""
    if one_m is None or other_m is None:
        return one_m is None and other_m is None
    return max(one_m, other_m) < 2 * min(one_m, other_m)
