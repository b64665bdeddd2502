"""The view's visits, as its journal's events make them."""

import msgspec

from state_schemas.outputs import Event
from state_schemas.times import NEVER
from steadfence.gateway.view.database import Connection
from steadfence.tables.fold import visits_of
from steadfence.tables.visit import Visit

decode_event = msgspec.json.Decoder(Event).decode


def events_of(view: Connection, visit_id: str) -> list[Event]:
    return [
        decode_event(data)
        for (data,) in view.execute("SELECT data FROM journal WHERE visit_id = ?", [visit_id])
    ]


def enter_of(view: Connection, visit_id: str) -> Event | None:
    return next((event for event in events_of(view, visit_id) if event.type == "geofence_enter"), None)


def fold_visit(view: Connection, visit_id: str) -> Visit | None:
    """Brings a visit's row up to date with its events."""
    visit = next(iter(visits_of(events_of(view, visit_id), NEVER)), None)
    view.execute("DELETE FROM visits WHERE visit_id = ?", [visit_id])
    if visit:
        names = [visit_id, visit.device_id, visit.person_id, visit.fence_id, visit.owner or ""]
        view.execute(
            "INSERT INTO visits VALUES (?, ?, ?, ?, ?, ?, ?)", [*names, visit.starts_at, visit.ends_at]
        )
    return visit
