"""When a device is to be forgotten, and which of its fixes are from before it last was."""

from state_schemas.device import Device
from state_schemas.fixes import Fix
from state_schemas.outputs import Rejected
from state_schemas.times import NEVER, to_iso
from udfs.fences.catalog import Catalog


def next_forget(
    catalog: Catalog, device_id: str, person_id: str | None, born_at: int, person_since: int
) -> int:
    """Forgetting a person leaves alone a device that became theirs only afterwards."""
    if not catalog.has_forgets:
        return NEVER
    own = [at for at in catalog.forgotten_at("device", device_id) if at > born_at]
    theirs = catalog.forgotten_at("person", person_id or device_id)
    return min([*own, *(at for at in theirs if at > max(born_at, person_since))], default=NEVER)


def forget_at(catalog: Catalog, device_id: str, device: Device) -> int:
    return next_forget(catalog, device_id, device.person_id, device.born_at, device.person_since)


def refusal(catalog: Catalog, device_id: str, device: Device, fix: Fix) -> Rejected | None:
    """For a fix that is sent again after it was forgotten. Unlike other rejections, it leaves the fix out."""
    times = [device.forgotten_at]
    if catalog.has_forgets:
        times += catalog.forgotten_at("device", device_id)
        times += catalog.forgotten_at("person", fix.person_id or device.person_id or device_id)
    if not any(fix.ts < at <= fix.received_at for at in times):
        return None
    detail = "it is from before its device or its person was forgotten"
    return Rejected(
        reason="forgotten", detail=detail, origin=fix.origin, issued_at=to_iso(device.now), record=""
    )
