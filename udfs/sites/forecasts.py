"""When a device will arrive for an appointment, and the two events that follow from that."""

from statistics import median
from typing import Any

from state_schemas.outputs import Forecast, RuleEvent
from state_schemas.sites import Approach, Progress, Told, Voice
from state_schemas.times import to_iso
from udfs.naming import name_of
from udfs.sites.approaches import times_from
from udfs.sites.events import event_of, withdrawal_of

_AT_RISK, _APPROACHING = "geofence_at_risk", "geofence_approaching"
_NAMES = ("device_id", "device_name", "person_id", "fence_id", "owner")

_OWN_RANGE, _FLEET_RANGE = (0.6, 2.0), (0.78, 1.33)
"""The earliest and latest arrival, as multiples of the estimated time left. These ranges contain four in five arrivals
of the fleets in benchmarks/README.md."""
_MATTERS, _LEAST_CHANGE_MS = 0.05, 30_000
_MARGIN, _LEAST_MARGIN_MS = 0.1, 60_000
"""A forecast must pass the deadline by this share of the time left, either way, so that a warning does not flap."""


def take(
    told: Told, progress: Progress, voice: Voice, approaches: list[Approach], now: int
) -> tuple[Forecast | None, list[RuleEvent]]:
    told.due_at = progress.due_at or told.due_at
    fields: dict[str, Any] = {
        "appointment_id": progress.appointment_id,
        "by": to_iso(told.due_at),
        "appointment_metadata": progress.metadata or None,
    }
    events: list[RuleEvent] = []
    if progress.status != "expected":
        if told.at_risk and (progress.ts if progress.status == "arrived" else now) <= told.due_at:
            events.append(
                _withdrawal(
                    told, voice, now, fields, "arrived" if progress.status == "arrived" else "called_off"
                )
            )
        return _record(told, progress, voice, now, fields), events

    fleet = times_from(progress.place, progress.came_from, approaches)
    left_ms = round(median([progress.left_ms, *fleet, *fleet]))
    least, most = _FLEET_RANGE if fleet else _OWN_RANGE
    # It may have gone on unheard, or may stay where it is for a while yet.
    eta = max(progress.ts + progress.held_ms + left_ms, now)
    earliest = max((eta - left_ms if progress.is_stopped else progress.ts) + round(least * left_ms), now)
    latest = eta + round((most - 1) * left_ms) + progress.held_ms // 2 + _LEAST_CHANGE_MS
    fields["eta"], was_at_risk = to_iso(eta), told.at_risk is not None

    margin_ms = max(_MARGIN * (eta - now), _LEAST_MARGIN_MS)
    if told.at_risk and eta < told.due_at - margin_ms:
        events.append(_withdrawal(told, voice, now, fields, "caught_up"))
    elif not told.at_risk and now < told.due_at < eta - margin_ms:
        told.at_risk = _id(_AT_RISK, progress, now), now
        events.append(event_of(_AT_RISK, told.at_risk[0], now, voice, now, fields))
    is_coming = not (progress.is_stopped or progress.held_ms or told.has_approached)
    if is_coming and progress.warn_ms is not None and eta - now <= progress.warn_ms:
        told.has_approached = True
        events.append(event_of(_APPROACHING, _id(_APPROACHING, progress, now), now, voice, now, fields))

    moved_ms = max(abs(eta - told.eta), abs(latest - told.latest) // 2)
    if moved_ms < max(_MATTERS * (eta - now), _LEAST_CHANGE_MS) and was_at_risk == (told.at_risk is not None):
        return None, events
    told.eta, told.latest = eta, latest
    fields |= {"eta_earliest": to_iso(min(earliest, eta)), "eta_latest": to_iso(latest)}
    fields |= {"last_heard_at": to_iso(progress.ts), "earlier_arrivals": len(fleet)}
    return _record(told, progress, voice, now, fields), events


def _withdrawal(told: Told, voice: Voice, now: int, fields: dict[str, Any], reason: str) -> RuleEvent:
    assert told.at_risk
    (event_id, ts), told.at_risk = told.at_risk, None
    return withdrawal_of(_AT_RISK, event_id, ts, voice, now, fields, reason)


def _record(told: Told, progress: Progress, voice: Voice, now: int, fields: dict[str, Any]) -> Forecast:
    return Forecast(
        id=_id("forecast", progress, now),
        seq=progress.order[1],
        status=progress.status,
        issued_at=to_iso(now),
        at_risk=told.at_risk is not None,
        **({name: voice.names[name] for name in _NAMES} | fields),
    )


def _id(kind: str, progress: Progress, now: int) -> str:
    return name_of(kind, *progress.order, now)
