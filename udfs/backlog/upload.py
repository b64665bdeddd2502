"""Gathers late fixes until their upload is over, so that it leads to one set of corrections."""

from state_schemas.codec import Decoder, encode
from state_schemas.device import Device
from state_schemas.fixes import Fix
from state_schemas.history import Upload
from state_schemas.settings import Settings
from udfs.tracking.pages import Pages

MAX_UPLOAD_FIXES = 100_000

_LONGEST_WAIT_MS = 300_000
_HOT_FIXES = 64

_decode_fixes = Decoder[list[Fix]](list[Fix])


def gather(device: Device, pages: Pages, fix: Fix) -> bool:
    """False if there is no room."""
    upload = device.history.upload = device.history.upload or Upload(device.now, device.now, fix.ts)
    if upload.count >= MAX_UPLOAD_FIXES:
        return False
    upload.last_at, upload.newest_ts = device.now, max(upload.newest_ts, fix.ts)
    upload.count += 1
    upload.fixes.append(fix)
    if len(upload.fixes) >= _HOT_FIXES:
        pages[device.next_page] = encode(upload.fixes)
        upload.pages.append(device.next_page)
        upload.fixes, device.next_page = [], device.next_page + 1
    return True


def ends_at(upload: Upload, settings: Settings) -> int:
    """On the receipt clock."""
    quiet_ms = round(settings.backlog_quiet_s * 1000)
    return min(upload.last_at + quiet_ms, upload.first_at + max(quiet_ms, _LONGEST_WAIT_MS))


def take(device: Device, pages: Pages) -> list[Fix]:
    upload, device.history.upload = device.history.upload, None
    assert upload
    fixes = []
    for page in upload.pages:
        fixes += _decode_fixes(pages[page])
        del pages[page]
    return fixes + upload.fixes
