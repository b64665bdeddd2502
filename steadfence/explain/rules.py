"""Why a rule gave an event, from what the event itself records."""

from collections.abc import Iterator
from datetime import tzinfo

from state_schemas.outputs import RuleEvent
from state_schemas.times import from_iso
from steadfence.explain.account import Telling, title_of
from steadfence.explain.spelling import lasting, to_the_second, when
from steadfence.tables.folder import Folder
from steadfence.wording import reason_words


def rule_account(folder: Folder, wanted: str, zone: tzinfo) -> Telling | None:
    """None if no rule's event has that id."""
    named = next((one for one in folder.rule_events(wanted) if wanted in (one.id, one.retracts)), None)
    if named is None:
        return None
    first_id = named.retracts or named.id
    events = {one.id: one for one in folder.rule_events(first_id) if first_id in (one.id, one.retracts)}
    telling = Telling(title_of(named), f"event {first_id}", named.owner)
    telling.summary = list(_summary(events.get(first_id, named), zone))
    for one in events.values():
        said = f"It was withdrawn: {reason_words(one.reason)}." if one.retracts else "It was told."
        telling.events.append((one.id, when(from_iso(one.issued_at), zone), said))
        telling.summary += [said] * bool(one.retracts)
    return telling


def _summary(event: RuleEvent, zone: tzinfo) -> Iterator[str]:
    def at(stamp: str | None) -> str:
        return to_the_second(from_iso(stamp or event.ts), zone)

    match event.type.removesuffix("_corrected"):
        case "geofence_speeding":
            yield f"From {at(event.ts)}, the device was over the fence's limit of {event.speed_limit_kmh:g} km/h."
            yield f"It reached {event.peak_kmh:g} km/h. A speed counts only once two fixes in a row have shown it."
        case "geofence_crowded":
            yield f"The device's arrival at {at(event.ts)} made {event.inside:,} inside."
            yield f"The fence allows {event.max_inside:,}."
        case "device_stopped":
            yield f"The device stopped outside every fence at {at(event.since)}."
            yield f"It had not been seen to leave {lasting(event.limit_s or 0)} later, which is its limit."
        case "device_silent":
            yield f"The device's last fix was of {at(event.since)}."
            yield f"No other had come {lasting(event.limit_s or 0)} later, which is its limit."
        case "geofence_approaching":
            yield f"The device was expected for appointment {event.appointment_id}."
            yield f"At {at(event.ts)}, it was forecast to arrive at {at(event.eta)}."
            yield "That was within the fence's warning time. A forecast is an estimate."
        case "geofence_at_risk":
            yield f"Appointment {event.appointment_id} was due by {at(event.by)}."
            yield f"At {at(event.ts)}, the device was forecast to arrive at {at(event.eta)}. A forecast is an estimate."
