"""An alert as one sentence."""

from datetime import tzinfo

from state_schemas.outputs import Alert
from state_schemas.times import from_iso
from steadfence.tables.period import local
from steadfence.wording import name_in

_MOST_NAME_CHARS = 120
_SENTENCES = {
    "geofence_enter": "{who} arrived at {where} at {when}",
    "geofence_exit": "{who} left {where} at {when}",
    "geofence_dwell": "{who} was still at {where} at {when}",
    "geofence_overdue": "{who} is late at {where}: it was due by {when}",
    "geofence_at_risk": "{who} may be late at {where}: it is expected at {eta}",
    "geofence_approaching": "{who} is nearly at {where}: it is expected at {eta}",
    "geofence_speeding": "{who} drove at {peak_kmh:g} km/h in {where} at {when}",
    "geofence_crowded": "{where} has held {inside} devices since {who} arrived at {when}",
    "device_stopped": "{who} had been stopped for too long at {when}",
    "device_silent": "{who} had been silent for too long at {when}",
    "friend_nearby": "{friend} was about {distance_m:,} m from {who} at {when}",
}
_WITHDRAWALS = {
    "geofence_enter": "Correction: {who} did not arrive at {where} at {when}",
    "geofence_exit": "Correction: {who} did not leave {where} at {when}",
    "geofence_overdue": "Correction: {who} was not late at {where} at {when}",
    "geofence_at_risk": "{who} is no longer at risk of being late at {where}",
}


def sentence_of(alert: Alert, zone: tzinfo, now: int) -> str:
    """For example: Truck 7 is late at Bakery: it was due by 08:00 CEST."""

    def clock(stamp: str) -> str:
        moment = local(from_iso(stamp), zone)
        day = "" if moment.date() == local(now, zone).date() else f" on {moment.day} {moment:%B}"
        return f"{moment:%H:%M %Z}{day}"

    who = alert.person_id if alert.friend_id else alert.device_name or alert.person_id or alert.device_id
    words = {
        "who": _short(who),
        "where": _short(name_in(alert.metadata) or alert.fence_id),
        "friend": _short(alert.friend_id),
        "when": clock(alert.ts),
        "eta": clock(alert.eta) if alert.eta else "an unknown time",
        "peak_kmh": alert.peak_kmh or 0,
        "inside": alert.inside or "too many",
        "distance_m": alert.distance_m or 0,
    }
    kind = alert.type.removesuffix("_corrected")
    if alert.retracts:
        return (
            _WITHDRAWALS.get(kind, "Correction: the alert about {who} of {when} no longer holds").format(
                **words
            )
            + "."
        )
    return _SENTENCES.get(kind, "There is an alert about {who} at {when}").format(**words) + "."


def _short(name: str | None) -> str:
    line = " ".join("".join(char if char.isprintable() else " " for char in name or "").split())
    return line if len(line) <= _MOST_NAME_CHARS else line[: _MOST_NAME_CHARS - 1] + "…"
