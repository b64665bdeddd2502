"""How each appointment of a period stands."""

from typing import Any, Literal, get_args

import msgspec

from state_schemas.codec import Decoder
from state_schemas.config import Appointment
from state_schemas.outputs import Forecast
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, to_iso
from steadfence.gateway.view.database import Connection
from steadfence.gateway.view.visits import Asked, first_visits, recent_settings
from steadfence.tables.period import Period

State = Literal["at_risk", "overdue", "expected", "arrived_late", "arrived"]
STATES: tuple[State, ...] = get_args(State)
"""The most pressing first."""

_decode = Decoder[Appointment](Appointment)
_IN_THE_PERIOD = """SELECT record, (SELECT name FROM roster WHERE device_id = own.device_id) FROM appointments AS own
    WHERE EXISTS (SELECT 1 FROM bookings INDEXED BY bookings_id
        WHERE device_id = own.device_id AND id = own.id AND due_at >= ? AND opens_at < ?)"""
_LATEST_FORECAST = """SELECT data FROM journal INDEXED BY journal_device
    WHERE device_id = ? AND stream = 'forecasts' AND data ->> 'appointment_id' = ? ORDER BY seq DESC LIMIT 1"""


def agenda_of(view: Connection, period: Period, now: int) -> list[dict[str, Any]]:
    """The appointments whose window reaches into the period: by state, and then by when they are due."""
    settings = recent_settings(view, now)
    booked = ((_decode(record), name) for record, name in view.execute(_IN_THE_PERIOD, period[:2]).fetchall())
    entries = [
        _entry(view, one, now, settings) | {"device_name": name}
        for one, name in booked
        if one.due_at >= period.start and one.opens_at < period.end
    ]
    return sorted(entries, key=lambda one: (STATES.index(one["state"]), one["by"], one["id"]))


def _entry(view: Connection, one: Appointment, now: int, settings: list[Settings]) -> dict[str, Any]:
    names = {"device_id": one.device_id, "fence_id": one.fence_id}
    asked = Asked(names, BEGINNING_OF_TIME, one.due_at + DAY_MS, reaching=one.opens_at)
    # A device that is there early may yet leave before the window opens. An estimate is no arrival.
    visits = first_visits(view, asked, 1, now, settings) if one.opens_at <= now else []
    visit = next((visit for visit in visits if not (visit.enter and visit.enter.provisional)), None)
    forecast = None if visit else _forecast(view, one)
    state: State
    if visit:
        state = "arrived_late" if visit.starts_at > one.due_at else "arrived"
    else:
        state = "overdue" if now > one.due_at else "at_risk" if forecast and forecast.at_risk else "expected"
    return names | {
        "id": one.id,
        "from": to_iso(one.opens_at),
        "by": to_iso(one.due_at),
        "state": state,
        "arrival": visit and to_iso(visit.starts_at),
        "visit_id": visit and visit.visit_id,
        "forecast": forecast,
    }


def _forecast(view: Connection, one: Appointment) -> Forecast | None:
    row = view.execute(_LATEST_FORECAST, [one.device_id, one.id]).fetchone()
    forecast = msgspec.json.decode(row[0], type=Forecast) if row else None
    return (
        forecast if forecast and (forecast.status, forecast.fence_id) == ("expected", one.fence_id) else None
    )
