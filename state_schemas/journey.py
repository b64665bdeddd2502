"""A device's stops, the distance between them, and its spells of speeding."""

from typing import Literal

from state_schemas.record import Record
from state_schemas.times import BEGINNING_OF_TIME, NEVER

MarkKind = Literal["stop_began", "stop_ended", "device_stopped", "geofence_speeding"]


class Mark(Record):
    """Something that the judge found, other than a crossing. Each is whole in itself, so it can be withdrawn alone."""

    kind: MarkKind
    ts: int
    since: int
    """When its stop began, or its spell."""
    lat: float
    lon: float
    person_id: str | None
    fence_keys: list[str] = []
    amount: float | None = None
    """A stop's metres from the stop before, if there was one. A spell's peak in km/h."""
    sure_from: int = BEGINNING_OF_TIME
    sure_until: int = NEVER
    """Before `sure_from` and after `sure_until`, it is only a guess that the device was at the stop."""
    undo: bool = False
    """It withdraws the earlier mark that is otherwise the same."""
    seq: int = 0
    """The `seq` of its output record, once it is published."""


class Spell(Record):
    """Fixes in a row that are inside one fence, and over its speed limit."""

    since: int
    lat: float
    lon: float
    last_kmh: float
    peak_kmh: float = 0.0
    """The highest speed that two fixes in a row have shown. It is 0 until there are two."""
    is_told: bool = False


class Journey(Record):
    came_at: int = NEVER
    """When the device came to the spot where it is. NEVER before its first fix."""
    sure_from: int = BEGINNING_OF_TIME
    lat: float = 0.0
    lon: float = 0.0
    """The point up to which its distance is counted."""
    odometer_m: float = 0.0
    left_stop_m: float | None = None
    """The odometer as it left its last stop."""
    stop: Mark | None = None
    """The `stop_began` mark of the current stop, if there is one."""
    stop_fences: list[str] = []
    long_stop: Mark | None = None
    is_long: bool = False
    """The stop has lasted `max_stop_s`, whether or not it is in a fence."""
    spells: dict[str, Spell] = {}
    timed_until: int = BEGINNING_OF_TIME
    """Its latest deadline that has been met."""
