"""Which geofence events deserve an alert."""

from state_schemas.outputs import Event
from state_schemas.people import Notice
from state_schemas.settings import Rules
from state_schemas.times import from_iso

_USUAL_COOLDOWN_S = 3600


def notice_of(event: Event, rules: Rules, now: int) -> Notice | None:
    """A provisional event alerts once it is confirmed. First sight and edits never do."""
    if event.provisional or event.cause not in ("crossing", "pass_through"):
        return None
    cooldown_s = rules.cooldown_s
    if cooldown_s is None:
        cooldown_s = 0 if rules.policy == "safety" else _USUAL_COOLDOWN_S
    return Notice(
        at=now,
        subject=event.person_id or event.device_id,
        order=(event.device_id, event.seq),
        about=event.fence_id,
        kind=event.type.removesuffix("_confirmed"),
        event_id=event.confirms or event.id,
        ts=from_iso(event.ts),
        cooldown_ms=round(cooldown_s * 1000),
        retracts=event.retracts,
        fields={
            "person_id": event.person_id,
            "device_id": event.device_id,
            "fence_id": event.fence_id,
            "metadata": event.metadata,
        },
    )
