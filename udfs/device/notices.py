"""Which geofence events deserve an alert."""

from state_schemas.outputs import Event
from state_schemas.people import Notice
from state_schemas.settings import Rules
from state_schemas.times import NEVER, from_iso

POLL_MS = 45_000
"""PyFlink cannot reach keyed state from the broadcast side, so live, a silent device wakes to look for edits."""

TRANSITIONS = ("geofence_enter", "geofence_exit")
DEVICE_FORGOTTEN = "device_forgotten"

_USUAL_COOLDOWN_S = 3600


def notice_of(event: Event, rules: Rules, now: int) -> Notice | None:
    """A provisional event alerts once it is confirmed. First sight and edits never do."""
    silent = event.cause not in ("crossing", "pass_through")
    if event.provisional or event.cause == "initial" or (silent and not event.type.startswith(TRANSITIONS)):
        return None
    cooldown_s = rules.cooldown_s
    if cooldown_s is None:
        cooldown_s = 0 if rules.policy == "safety" else _USUAL_COOLDOWN_S
    return Notice(
        # A silent device may learn of an edit this late, and COOLDOWN must not have moved on.
        at=now + POLL_MS if silent else now,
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
        silent=silent,
    )


def device_forgotten(person_id: str, device_id: str, at: int) -> Notice:
    """No alert that was held back may name it any more."""
    return Notice(at, person_id, (device_id, NEVER), device_id, DEVICE_FORGOTTEN, "", at, 0, None, {}, True)
