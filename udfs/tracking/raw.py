"""Plain containment, with no damping: what the product is there to improve on."""

from collections.abc import Iterator

from state_schemas.device import Device
from state_schemas.fixes import Fix
from state_schemas.outputs import Raw
from state_schemas.times import to_iso
from udfs.fences.catalog import Catalog


def raw_transitions(device_id: str, device: Device, fix: Fix, catalog: Catalog, now: int) -> Iterator[Raw]:
    before = set(device.contained_in)
    after = {
        fence_id
        for fence_id in catalog.near(fix.lat, fix.lon, 1)
        if (version := catalog.at(fence_id, fix.ts))
        and version.applies_to(device_id, fix.group)
        and version.shape.depth(fix.lat, fix.lon) > 0
    }
    device.contained_in = sorted(after)
    for kind, fence_ids in (("exit", before - after), ("enter", after - before)):
        for fence_id in sorted(fence_ids):
            yield Raw(
                type=f"geofence_{kind}",
                device_id=device_id,
                fence_id=fence_id,
                ts=to_iso(fix.ts),
                issued_at=to_iso(now),
                lat=fix.lat,
                lon=fix.lon,
            )
