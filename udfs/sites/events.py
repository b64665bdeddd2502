"""The events that SITE publishes."""

from typing import Any

from state_schemas.outputs import RuleEvent
from state_schemas.sites import Voice
from state_schemas.times import to_iso
from udfs.naming import name_of


def event_of(kind: str, event_id: str, ts: int, voice: Voice, now: int, fields: dict[str, Any]) -> RuleEvent:
    """Builds an event. Only TRACK can number a device's events, so this one has the same `seq` as the device's next
    event."""
    times: dict[str, Any] = {"ts": to_iso(ts), "issued_at": to_iso(now)}
    return RuleEvent(
        id=event_id, seq=voice.seq, type=kind, provisional=False, **(times | voice.names | fields)
    )


def withdrawal_of(
    kind: str, event_id: str, ts: int, voice: Voice, now: int, fields: dict[str, Any], reason: str
) -> RuleEvent:
    fields = fields | {"retracts": event_id, "reason": reason}
    return event_of(f"{kind}_corrected", name_of(event_id, "corrected"), ts, voice, now, fields)
