"""What fixes say of their device: its clock, its promptness, its group and its person.

A device's own clock dates its fixes. The job runs on the receipt clock, and this file maps between the two.
"""

from math import inf

from state_schemas.device import Heard
from state_schemas.fixes import Fix
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME
from udfs.device.context import Context
from udfs.device.faults import FaultFinder
from udfs.device.records import rejection
from udfs.fences.catalog import KEPT_MS

SLACK_MS = 10_000
_LEAST_STALL_MS, _LONGEST_STALL_MS = 2000, 600_000


def is_stale(lag_ms: int) -> bool:
    return lag_ms > SLACK_MS


def lead_after(ahead_ms: int, lead_ms: int) -> int:
    """The new estimate of how far the device's clock runs ahead, given that a fix was dated `lead_ms` after its
    receipt.

    The estimate rises at once, so that no corrected fix is dated after its receipt. It ignores jitter in transit and
    backlogs, and falls when the device's clock is corrected.
    """
    changed = lead_ms > ahead_ms or -SLACK_MS < lead_ms < ahead_ms - SLACK_MS
    return max(lead_ms, 0) if changed else ahead_ms


def latest_believed(heard: Heard, fixes: list[Fix]) -> int:
    """The latest `ts` among the fixes, ignoring any dated implausibly far ahead.

    Such a fix would otherwise release every other fix from the hold early.
    """
    limit = fixes[0].received_at + heard.ahead_ms + SLACK_MS
    latest = 0
    for fix in fixes:
        if latest < fix.ts <= limit:
            latest = fix.ts
    return latest


def in_order_of_time(fixes: list[Fix]) -> list[Fix]:
    """Sorts by time. Among fixes with the same time, the most accurate comes first."""
    return fixes if len(fixes) < 2 else sorted(fixes, key=_time_and_accuracy)


def _time_and_accuracy(fix: Fix) -> tuple[int, float]:
    return fix.ts, fix.accuracy_m or inf


def on_receipt_clock(heard: Heard, deadline: int, silence_ms: int) -> int:
    """When the fixes dated before a deadline should all be in.

    They are expected to be as late as the last one was, until the device falls silent.
    """
    heard_at = heard.heard_at + _patience_ms(heard)
    return min(deadline + heard_at - heard.newest_ts, max(deadline, heard_at + max(silence_ms, SLACK_MS)))


def _patience_ms(heard: Heard) -> int:
    """Extra time to wait for a device whose last two stalls were recent, because it probably sends fixes in batches."""
    if len(heard.stalls) < 2:
        return 0
    (first_at, first_ms), (_, second_ms) = heard.stalls
    usual_ms = min(first_ms, second_ms)
    return usual_ms * 5 // 4 if heard.heard_at - first_at <= 3 * usual_ms + SLACK_MS else 0


def misdated(fix: Fix, settings: Settings) -> tuple[str, str] | None:
    lead_s = (fix.ts - fix.received_at) / 1000
    if lead_s > settings.max_ahead_s:
        return "future", f"dated {lead_s:,.0f} s after it was received"
    if -lead_s > settings.max_age_s:
        return "too_old", f"dated {-lead_s / 86_400:,.1f} days before it was received"
    return None


class Hearing:
    def __init__(self, context: Context, faults: FaultFinder) -> None:
        self._context, self._faults = context, faults

    def sift(self, released: list[Fix], settings: Settings) -> list[Fix]:
        """Rejects those with an impossible date, drops resends, learns the clock from the rest, and sorts them."""
        context, heard, fixes = self._context, self._context.device.heard, []
        newest_ts, newest_m = heard.newest_given
        for fix in released:
            if refusal := misdated(fix, settings):
                context.out.append(
                    rejection(context, fix, refusal[0], refusal[1], context.device.waiting.now)
                )
                self._faults.rejected(refusal[0])
            elif fix.ts == newest_ts and (fix.accuracy_m or inf) >= (newest_m or inf):
                context.tally.repeated += 1
            else:
                fixes.append(fix)
        if heard.newest_ts == BEGINNING_OF_TIME:
            # Start the device's life even if every fix was rejected. Otherwise its state, with its faults, would not be
            # kept.
            heard.born_at = heard.heard_at = min([fix.received_at for fix in fixes or released])
        if fixes := in_order_of_time(fixes):
            lead_ms = BEGINNING_OF_TIME
            for fix in fixes:
                lead_ms = max(lead_ms, fix.ts - fix.received_at)
            heard.ahead_ms = lead_after(heard.ahead_ms, lead_ms)
            self._note_stall(fixes[0])
        return fixes

    def _note_stall(self, oldest: Fix) -> None:
        """Records a stall in delivery: how much longer the gap between receipts was than the gap between the fixes'
        times."""
        heard = self._context.device.heard
        interval_ms = oldest.ts - heard.ahead_ms - heard.newest_ts
        stall_ms = oldest.received_at - heard.heard_at - interval_ms
        if interval_ms > 0 and _LEAST_STALL_MS <= stall_ms < _LONGEST_STALL_MS:
            heard.stalls = [*heard.stalls[-1:], (oldest.received_at, stall_ms)]

    def note(self, given: Fix) -> str | None:
        """Records the newest fix, which still has the device's own time. Returns the person whose fix it is."""
        heard = self._context.device.heard
        heard.newest_ts, heard.newest_given = given.ts - heard.ahead_ms, (given.ts, given.accuracy_m)
        heard.heard_at, heard.group = max(heard.heard_at, given.received_at), given.group or heard.group
        if not (given.person_id or heard.tenures or self._context.catalog.handovers):
            return None
        custody = self._context.custody
        custody.drop_before(heard.newest_ts - KEPT_MS)
        return custody.note(heard.newest_ts, given.person_id)
