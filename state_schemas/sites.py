"""What TRACK tells SITE, the stage that is keyed by fence, and what that keeps. `at` is on the receipt clock."""

from typing import Any, Literal

from msgspec import Struct

from state_schemas.times import BEGINNING_OF_TIME, DAY_MS

COUNTED_MS = DAY_MS + 3_600_000
"""For this long after it ended, a visit that is corrected is counted again. A backlog reaches back a day."""


class Voice(Struct, array_like=True, frozen=True):
    """What SITE needs to write an event about one device at its fence.

    TRACK supplies it, because SITE has no config.
    """

    names: dict[str, Any]
    """The fields of an event that say who and where."""
    seq: int
    alerts: list[str]
    """The types of event that the fence alerts on at this time."""
    to: list[str] | None


class Count(Struct, array_like=True, frozen=True, tag="count"):
    """From `ts` on, one more device is inside, or one fewer."""

    at: int
    order: tuple[str, int]
    ts: int
    change: int
    max_inside: int
    voice: Voice
    undo: bool = False


class Progress(Struct, array_like=True, frozen=True, tag="progress"):
    """Where a device is on its way to an appointment, and how long it would take by its own account."""

    at: int
    order: tuple[str, int]
    appointment_id: str
    status: Literal["expected", "arrived", "ended"]
    voice: Voice | None = None
    """None if nothing more may be said, since the device or its person is forgotten."""
    due_at: int = 0
    metadata: dict[str, Any] = {}
    ts: int = BEGINNING_OF_TIME
    """The time of the device's last fix, or of its arrival if it has arrived."""
    place: tuple[float, float] = (0.0, 0.0)
    came_from: tuple[float, float] = (0.0, 0.0)
    left_ms: int = 0
    held_ms: int = 0
    """For how long since that fix it has been stopped, or unusually silent."""
    is_stopped: bool = False
    warn_ms: int | None = None


class Approach(Struct, array_like=True, frozen=True, tag="approach"):
    """The way by which a device came. It names no device, and no time of day."""

    at: int
    order: tuple[str, int]
    way: list[tuple[int, float, float]]
    """The milliseconds that were left, and the position."""


SiteItem = Count | Progress | Approach


class Crowded(Struct, array_like=True):
    """A `geofence_crowded` event that has not been withdrawn."""

    ts: int
    id: str
    inside: int
    max_inside: int
    voice: Voice


class Crowd(Struct, array_like=True):
    before: int = 0
    """How many were inside before the first change that is kept."""
    was_crowded: bool = False
    changes: list[tuple[int, int, int, str]] = []
    """In order: the time, the change, the limit and the device."""
    voices: dict[str, Voice] = {}
    told: list[Crowded] = []


class Told(Struct, array_like=True):
    """What has been said of one appointment."""

    eta: int = BEGINNING_OF_TIME
    latest: int = BEGINNING_OF_TIME
    due_at: int = 0
    at_risk: tuple[str, int] | None = None
    """The id and time of the current `geofence_at_risk` event, if there is one."""
    has_approached: bool = False
