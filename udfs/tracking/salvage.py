"""What becomes of a device on which the logic has failed. The step is already undone, and the others go on."""

from contextlib import suppress

from msgspec import json

from state_schemas.crossing import Crossing, Finding
from state_schemas.fixes import Fix
from state_schemas.outputs import Rejected
from state_schemas.times import to_iso
from udfs.backlog import upload
from udfs.tracking.follower import Follower
from udfs.tracking.records import INTERNAL_ERROR, rejection

_MOST_FAILURES = 3
"""After so many in a row, the fault is in what is stored of the device, and not in its fixes."""


def set_aside(follower: Follower, released: list[Fix] | None, error: Exception) -> bool:
    """Rejects the fixes that the step took, if any. False if the device's state had to go too."""
    device, detail = follower.device, f"the logic failed with {type(error).__name__}"
    if released is None and device.history.upload:
        released = upload.take(device, follower.pages)
    follower.out += (
        rejection(follower.device_id, fix, INTERNAL_ERROR, detail, device.now) for fix in released or ()
    )
    device.failures += 1
    if released and device.failures < _MOST_FAILURES:
        return True
    entered = {fence_id: to_iso(visit.enter.ts) for fence_id, visit in sorted(device.visits.items())}
    follower.out.append(
        Rejected(
            reason=INTERNAL_ERROR,
            detail=f"{detail}, so the device starts afresh. The record holds its open visits",
            origin="state",
            device_id=follower.device_id,
            issued_at=to_iso(device.now),
            record=json.encode(entered).decode(),
        )
    )
    _end_life(follower)
    return False


def _end_life(follower: Follower) -> None:
    """As far as it can, so that ENTER and EXIT still alternate and no page is left behind."""
    device, now = follower.device, follower.device.now
    if device.history.upload:
        detail = "its device had to start afresh"
        late = upload.take(device, follower.pages)
        follower.out += (rejection(follower.device_id, fix, INTERNAL_ERROR, detail, now) for fix in late)
    with suppress(Exception):
        follower.signal.end(now)
    for fence_id, visit in sorted(device.visits.items()):
        at, entered = max(device.newest_ts, visit.enter.ts + 1), visit.enter.finding.crossing
        with suppress(Exception):
            leaving = Crossing(at, at, at, entered.lat, entered.lon, "forgotten")
            follower.ledger.publish(Finding("exit", fence_id, leaving, at, "edit"))
    with suppress(Exception):
        follower.shelf.start_afresh()
