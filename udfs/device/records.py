"""Builds the output records for rejected fixes and abandoned crossings."""

import msgspec

from state_schemas.config import Fence
from state_schemas.fixes import Fix
from state_schemas.outputs import Rejected, Suppressed
from state_schemas.record import as_dict
from state_schemas.times import to_iso
from udfs.crossing.visiting import Abandoned
from udfs.device.context import Context


def rejection(context: Context, fix: Fix, reason: str, detail: str, now: int) -> Rejected:
    device_id = context.device_id
    fields = as_dict(fix) | {"ts": to_iso(fix.ts), "received_at": to_iso(fix.received_at)}
    record = {"device_id": device_id} | {k: v for k, v in fields.items() if v is not None and k != "origin"}
    return Rejected(
        reason=reason,
        detail=detail,
        origin=fix.origin,
        device_id=device_id,
        person_id=context.custody.whose(fix),
        issued_at=to_iso(now),
        record=msgspec.json.encode(record).decode(),
    )


def suppression(device_id: str, abandoned: Abandoned, fence: Fence, now: int) -> Suppressed:
    return Suppressed(
        type=f"geofence_{abandoned.kind}",
        device_id=device_id,
        fence_id=fence.id,
        owner=fence.owner,
        fence_version=fence.version,
        ts=to_iso(abandoned.ts),
        decided_at=to_iso(abandoned.decided_at),
        issued_at=to_iso(now),
        reason=abandoned.reason,
        votes=abandoned.votes,
        votes_needed=abandoned.votes_needed,
        depth_m=round(abandoned.depth_m, 1) + 0.0,
    )
