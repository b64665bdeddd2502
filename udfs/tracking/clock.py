"""Between the device's clock, which dates its fixes, and the receipt clock, which the job runs on."""

from state_schemas.device import Device
from state_schemas.fixes import Fix
from state_schemas.outputs import Rejected
from state_schemas.settings import Settings
from udfs.tracking.records import rejection

POLL_MS = 45_000
"""PyFlink cannot reach keyed state from the broadcast side, so live, a silent device wakes to look for edits."""
SLACK_MS = 10_000
LEAST_STALL_MS = 2000
_STALLS_MS = range(LEAST_STALL_MS, 600_000)


def misdated(device_id: str, fix: Fix, settings: Settings, now: int) -> Rejected | None:
    lead_s = (fix.ts - fix.received_at) / 1000
    if lead_s > settings.max_ahead_s:
        return rejection(device_id, fix, "future", f"dated {lead_s:,.0f} s after it was received", now)
    if -lead_s > settings.max_age_s:
        return rejection(
            device_id, fix, "too_old", f"dated {-lead_s / 86_400:,.1f} days before it was received", now
        )
    return None


def latest_believed(device: Device, fixes: list[Fix]) -> int:
    """The latest `ts` of the fixes. One that leaps ahead must not drag others out of the hold."""
    limit = fixes[0].received_at + device.ahead_ms + SLACK_MS
    return max((fix.ts for fix in fixes if fix.ts <= limit), default=0)


def note_lead(device: Device, fixes: list[Fix]) -> None:
    """Keeps `ahead_ms` large enough that no fix, once set back by it, is dated after its receipt.

    It stays put through the jitter of transit and through a backlog, and drops when the clock is put right.
    """
    lead_ms = max(fix.ts - fix.received_at for fix in fixes)
    if lead_ms > device.ahead_ms or -SLACK_MS < lead_ms < device.ahead_ms - SLACK_MS:
        device.ahead_ms = max(lead_ms, 0)


def is_stale(lag_ms: int) -> bool:
    return lag_ms > SLACK_MS


def note_stall(device: Device, oldest: Fix) -> None:
    """Notes how much longer the device went unheard than it went without a fix."""
    interval_ms = oldest.ts - device.ahead_ms - device.newest_ts
    stall_ms = oldest.received_at - device.heard_at - interval_ms
    if interval_ms > 0 and stall_ms in _STALLS_MS:
        device.stalls = [*device.stalls[-1:], (oldest.received_at, stall_ms)]


def _patience_ms(device: Device) -> int:
    """A device that has twice just sent its fixes in a batch is expected to do so again."""
    if len(device.stalls) < 2:
        return 0
    (first_at, first_ms), (_, second_ms) = device.stalls
    usual_ms = min(first_ms, second_ms)
    return usual_ms * 5 // 4 if device.heard_at - first_at <= 3 * usual_ms + SLACK_MS else 0


def on_receipt_clock(device: Device, deadline: int, silence_ms: int) -> int:
    """When the fixes dated before a deadline should all be in.

    They are expected to be as late as the last one was, until the device falls silent.
    """
    heard_at = device.heard_at + _patience_ms(device)
    return min(deadline + heard_at - device.newest_ts, max(deadline, heard_at + max(silence_ms, SLACK_MS)))
