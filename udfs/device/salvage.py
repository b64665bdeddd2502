"""Recovers a device after its logic raised an exception. The step is already undone, and other devices carry on."""

from contextlib import suppress

from msgspec import json

from state_schemas.config import fence_id_in
from state_schemas.crossing import Crossing, Finding
from state_schemas.fixes import Fix
from state_schemas.outputs import Rejected
from state_schemas.times import to_iso
from udfs.device.logic import DeviceLogic
from udfs.device.records import rejection
from udfs.history import upload
from udfs.naming import INTERNAL_ERROR

_MOST_FAILURES = 3
"""After this many failures in a row, assume that the device's stored state is at fault, and not its fixes."""


def set_aside(logic: DeviceLogic, released: list[Fix], error: Exception) -> None:
    """Rejects the fixes that the step took. If it took none, or fails again and again, the device's life ends."""
    context = logic.context
    device_id, device, pages, out = context.device_id, context.device, context.pages, context.out
    detail, now = f"the logic failed with {type(error).__name__}", device.waiting.now
    if not released and device.uploads.open:
        released = upload.take(device, pages)
    out += (rejection(logic.context, fix, INTERNAL_ERROR, detail, now) for fix in released)
    if released and device.waiting.failures < _MOST_FAILURES:
        return
    entered = {
        fence_id_in(key): to_iso(visit.enter.ts) for key, visit in sorted(device.published.visits.items())
    }
    out.append(
        Rejected(
            reason=INTERNAL_ERROR,
            detail=f"{detail}, so the device starts afresh. The record holds its open visits",
            origin="state",
            device_id=device_id,
            issued_at=to_iso(now),
            record=json.encode(entered).decode(),
        )
    )
    late = upload.take(device, pages) if device.uploads.open else []
    out += (
        rejection(logic.context, fix, INTERNAL_ERROR, "its device had to start afresh", now) for fix in late
    )
    _close_visits(logic)
    with suppress(Exception):
        logic.agenda.end_life(forgotten=True)
    logic.agenda.drop_if_stuck()
    logic.lifetime.abandon()
    with suppress(Exception):
        logic.end_step(live=device.numbering.has_presence)


def _close_visits(logic: DeviceLogic) -> None:
    """Closes the open visits without the judge, so that ENTER and EXIT still alternate and no page is left behind.

    The state may be broken, so each part is tried on its own and its errors are ignored.
    """
    device = logic.context.device
    with suppress(Exception):
        logic.signal.end(device.waiting.now)
    for fence_id, visit in sorted(device.published.visits.items()):
        at, entered = max(device.heard.newest_ts, visit.enter.ts + 1), visit.enter.finding.crossing
        with suppress(Exception):
            leaving = Crossing(at, at, at, entered.lat, entered.lon, "forgotten")
            logic.ledger.publish(Finding("exit", fence_id, leaving, at, "edit"))
    with suppress(Exception):
        logic.chapters.start_afresh()
