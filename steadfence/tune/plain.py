"""Plain containment over one device's fixes: each is simply in or out, and all are believed."""

from collections import defaultdict
from itertools import pairwise

from state_schemas.crossing import Crossing, Finding, Kind
from state_schemas.fixes import Fix
from state_schemas.outputs import Cause
from steadfence.tune.standing import SILENCE_MS
from udfs.fences.catalog import Catalog
from udfs.fences.versions import Version


def contained(device_id: str, fixes: list[Fix], catalog: Catalog) -> dict[str, list[Finding]]:
    """Each fence's entries and exits, in order."""

    def version_at(fence_id: str, fix: Fix) -> Version | None:
        return catalog.applying(fence_id, fix.ts, device_id, fix)

    found, inside = defaultdict[str, list[Finding]](list), set[str]()
    for last, fix in pairwise([fixes[0], *fixes]):
        for fence_id in inside | catalog.near(fix.lat, fix.lon, 1):
            version = version_at(fence_id, fix)
            if bool(version and version.shape.depth(fix.lat, fix.lon) > 0) != (fence_id in inside):
                inside ^= {fence_id}
                crossing = _crossing(last, fix, version_at(fence_id, last), version)
                kind: Kind = "enter" if fence_id in inside else "exit"
                found[fence_id].append(Finding(kind, fence_id, crossing, fix.ts, "votes"))
    return found


def _crossing(last: Fix, fix: Fix, old: Version | None, new: Version | None) -> Crossing:
    """It is dated between the fixes, to show the delay. After a silence, it is when the device is heard."""
    ts = fix.ts
    cause: Cause = "initial" if last is fix else "fence_changed"
    if last is not fix and old and new and old.fence.parts == new.fence.parts:
        cause = "crossing"
        if fix.ts - last.ts <= SILENCE_MS:
            from_m, to_m = (new.shape.depth(one.lat, one.lon) for one in (last, fix))
            ts = last.ts + round((fix.ts - last.ts) * from_m / (from_m - to_m))
    return Crossing(ts, last.ts, fix.ts, fix.lat, fix.lon, cause)
