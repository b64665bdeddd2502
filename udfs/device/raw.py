"""Plain point-in-fence tests with no damping, as a baseline to compare the real events with."""

from state_schemas.config import fence_id_in, owner_in
from state_schemas.fixes import Fix
from state_schemas.outputs import Raw
from state_schemas.times import to_iso
from udfs.device.context import Context


class Containment:
    def __init__(self, context: Context) -> None:
        self._context = context

    def take(self, fix: Fix) -> None:
        context = self._context
        device_id, device, catalog, out = context.device_id, context.device, context.catalog, context.out
        before = set(device.contained_in)
        after = {
            fence_id
            for fence_id in catalog.near(fix.lat, fix.lon, 1)
            if (version := catalog.applying(fence_id, fix.ts, device_id, fix))
            and version.shape.depth(fix.lat, fix.lon) > 0
        }
        device.contained_in = sorted(after)
        out += (
            Raw(
                type=f"geofence_{kind}",
                device_id=device_id,
                fence_id=fence_id_in(fence_id),
                owner=owner_in(fence_id),
                ts=to_iso(fix.ts),
                issued_at=to_iso(device.waiting.now),
                lat=fix.lat,
                lon=fix.lon,
            )
            for kind, fence_ids in (("exit", before - after), ("enter", after - before))
            for fence_id in sorted(fence_ids)
        )
