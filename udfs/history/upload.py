"""Gathers late fixes until their upload is over, so that it leads to one set of corrections."""

from state_schemas.device import Device
from state_schemas.fixes import Fix
from state_schemas.history import Series, Upload
from state_schemas.settings import Settings
from udfs.history.page_file import put_fixes, take_fixes
from udfs.storage.pages import Pages

MAX_UPLOAD_FIXES = 100_000
LONGEST_LOT_MS = 3_600_000
"""No upload is gathered for longer."""

_LONGEST_WAIT_MS = 300_000
_LONG_BACKLOG_FIXES = 500
_LONGEST_PAUSE_MS = 600_000
_GROWTH = 4
_HOT_FIXES = 64


def _begin(device: Device, fix: Fix) -> Upload:
    series, now = device.uploads.series, device.waiting.now
    goes_on = series and now - series.last_at <= _LONGEST_PAUSE_MS and now - fix.ts > _LONGEST_WAIT_MS
    return Upload(now, now, fix.ts, series=series if goes_on else None)


def gather(device: Device, pages: Pages, fix: Fix) -> bool:
    """Adds a late fix to the open upload, starting one if necessary. Returns False if the upload is full."""
    upload = device.uploads.open = device.uploads.open or _begin(device, fix)
    if upload.count >= MAX_UPLOAD_FIXES:
        return False
    upload.last_at, upload.newest_ts = device.waiting.now, max(upload.newest_ts, fix.ts)
    upload.count += 1
    upload.fixes.append(fix)
    if len(upload.fixes) >= _HOT_FIXES:
        upload.pages.append(put_fixes(device, pages, upload.fixes))
        upload.fixes = []
    return True


def ends_at(upload: Upload, settings: Settings) -> int:
    """When, on the receipt clock, to stop waiting for more of the upload and judge it."""
    quiet_ms = round(settings.backlog_quiet_s * 1000)
    longest_ms = _LONGEST_WAIT_MS
    if (series := upload.series) and series.count >= _LONG_BACKLOG_FIXES:
        # Each batch can cause all the earlier ones to be judged again, so a long backlog is taken in ever larger
        # batches.
        lot_ms = min(_GROWTH * (upload.first_at - series.first_at), LONGEST_LOT_MS)
        quiet_ms = max(quiet_ms, 2 * (upload.first_at - series.last_at), lot_ms // 64)
        longest_ms = max(longest_ms, lot_ms)
    return min(upload.last_at + quiet_ms, upload.first_at + max(quiet_ms, longest_ms))


def take(device: Device, pages: Pages) -> list[Fix]:
    upload, device.uploads.open = device.uploads.open, None
    assert upload
    before = upload.series or Series(upload.first_at, upload.first_at, 0)
    device.uploads.series = Series(before.first_at, upload.last_at, before.count + upload.count)
    return [fix for page in upload.pages for fix in take_fixes(pages, page)] + upload.fixes
