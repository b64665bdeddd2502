"""Which geofence events deserve an alert."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict

from state_schemas.config import Fence, fence_key, owner_in
from state_schemas.outputs import RULE_TYPES, Event, Overdue, RuleCorrection, RuleEvent
from state_schemas.people import Consent, Notice
from state_schemas.record import replace
from state_schemas.settings import Rules
from state_schemas.times import NEVER, from_iso
from udfs.custody import subject_of
from udfs.device.addressed import Addressed, pair_key
from udfs.fences.hours import hours_of

POLL_MS = 45_000
"""Live, a device that is not asleep looks for edits at least this often."""

TRANSITIONS = ("geofence_enter", "geofence_exit")
DEVICE_FORGOTTEN = "device_forgotten"

_USUAL_COOLDOWN_S = 3600
_COPIED = ("person_id", "device_id", "device_name", "fence_id", "owner", "metadata")


def notice_of(event: Event, fence: Fence, rules: Rules, now: int) -> Notice | None:
    """The notice for an event, or None if COOLDOWN does not need one.

    A provisional event alerts only once it is confirmed. Events caused by a first fix or by an edit never alert.
    """
    by_edit = event.cause not in ("crossing", "pass_through")
    silent = by_edit or not _is_wanted(event, fence)
    if event.provisional or event.cause == "initial" or (silent and not event.type.startswith(TRANSITIONS)):
        return None
    cooldown_s = rules.cooldown_s
    if cooldown_s is None:
        cooldown_s = 0 if rules.policy == "safety" else _USUAL_COOLDOWN_S
    # A silent device may see an edit up to `POLL_MS` late. Date the notice that much later, so that COOLDOWN has not
    # already passed its time.
    at = now + POLL_MS if by_edit else now
    notice = _notice(event, fence.key, recipients(fence), at, (event.device_id, event.seq), {})
    return replace(
        notice, event_id=event.confirms or event.id, cooldown_ms=round(cooldown_s * 1000), silent=silent
    )


def overdue_notice(event: Overdue, fence: Fence, now: int) -> Notice | None:
    """The notice for an overdue event. It has no cooldown, because each such event is about a different window."""
    if not _is_wanted(event, fence):
        return None
    order, fields = (event.device_id, event.seq), {"appointment_id": event.appointment_id}
    return _notice(event, fence.key, recipients(fence), now, order, fields)


def alerted_types(fence: Fence, ts: int) -> list[str]:
    """The types of rule event on which the fence alerts at that time."""
    return [
        kind
        for kind in RULE_TYPES
        if kind.startswith("geofence_") and _alerts_on(fence, kind.removeprefix("geofence_"), ts)
    ]


def recipients(fence: Fence) -> list[str] | None:
    return sorted(fence.terms.notify) if fence.terms.notify else None


def rule_outputs(
    event: RuleEvent, alerts: list[str], to: list[str] | None, at: int, order: tuple[str, int]
) -> list[object]:
    """The event, with its correction record and its notice if it needs them. Rule events have no cooldown."""
    outputs: list[object] = [event, RuleCorrection(**asdict(event))] if event.retracts else [event]
    if event.retracts or event.type in alerts:
        about = (
            fence_key(event.fence_id, event.owner)
            if event.fence_id
            else event.type.removesuffix("_corrected")
        )
        fields = {name: getattr(event, name) for name in ("appointment_id", "peak_kmh", "inside", "eta")}
        outputs += addressed(_notice(event, about, to, at, order, fields))
    return outputs


def _alerts_on(fence: Fence, kind: str, ts: int) -> bool:
    terms, hours = fence.terms, hours_of(fence, fence.terms.alert_hours)
    return (
        (terms.alert_on is None or kind in terms.alert_on)
        and terms.notify != frozenset()
        and (hours is None or hours.is_open(ts))
    )


def _is_wanted(event: Event | Overdue, fence: Fence) -> bool:
    """Whether the fence alerts on this event. A withdrawal always passes, so that it reaches whoever had the alert."""
    return bool(event.retracts) or _alerts_on(fence, event.type.split("_")[1], from_iso(event.ts))


def _notice(
    event: Event | Overdue | RuleEvent,
    about: str,
    to: list[str] | None,
    at: int,
    order: tuple[str, int],
    fields: dict[str, Any],
) -> Notice:
    kind, subject = subject_of(event.owner or event.person_id, event.device_id)
    return Notice(
        at=at,
        subject=subject,
        subject_kind=kind,
        order=order,
        about=about,
        kind=event.type.removesuffix("_confirmed"),
        event_id=event.id,
        ts=from_iso(event.ts),
        cooldown_ms=0,
        retracts=event.retracts,
        fields={name: getattr(event, name) for name in _COPIED} | fields,
        to=to,
    )


def addressed(notice: Notice) -> Iterator[Addressed]:
    """Addresses a notice to COOLDOWN.

    Others may be told of a private place only with consent. So for each other recipient, PROXIMITY is also asked
    whether their link allows it.
    """
    if owner_in(notice.about) and not (notice.silent or notice.retracts):
        for to in notice.to or ():
            if to != notice.subject:
                yield Addressed(
                    "proximity", pair_key(notice.subject, to), Consent(notice.at, notice.subject, to)
                )
    yield Addressed("cooldown", notice.subject, notice)


def device_forgotten(person_id: str, device_id: str, at: int) -> Notice:
    """A notice that has COOLDOWN drop the held-back alerts that name this device."""
    return Notice(at, person_id, (device_id, NEVER), device_id, DEVICE_FORGOTTEN, "", at, 0, None, {}, True)
