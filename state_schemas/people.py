"""What passes between the stages after TRACK, and what they keep. `at` is on the receipt clock."""

from typing import Any

from msgspec import Struct

from state_schemas.config import Forget, Link
from state_schemas.times import ALWAYS, NEVER


class Position(Struct, array_like=True, frozen=True, tag="position", gc=False):
    """A real, plausible fix of a linked person's device."""

    at: int
    person_id: str
    device_id: str
    ts: int
    lat: float
    lon: float
    sigma_m: float
    expires_at: int
    """Equal to `at` for a device that is forgotten."""


class Sighting(Struct, array_like=True, frozen=True, tag="sighting", gc=False):
    """Where a person is, for one of their links. With no position, nobody knows any more."""

    at: int
    person_id: str
    order: int
    ts: int
    position: Position | None


class Notice(Struct, array_like=True, frozen=True, tag="notice"):
    """An event that deserves an alert, or the retraction of one that may have had one."""

    at: int
    subject: str
    """The person, or else the device."""
    order: tuple[str, int]
    about: str
    """The fence or the friend."""
    kind: str
    event_id: str
    ts: int
    cooldown_ms: int
    retracts: str | None
    fields: dict[str, Any]
    """The rest of the `Alert`."""


Item = Position | Sighting | Notice | Link | Forget


class Carried(Struct, array_like=True, gc=False):
    """One of a person's devices."""

    position: Position
    rests_at: Position
    strayed: bool = False
    """The last fix was far from there. One such fix may be noise."""
    moved_ts: int = ALWAYS


class Person(Struct, array_like=True):
    friends: dict[str, float] = {}
    """Each with the link's entry distance."""
    devices: dict[str, Carried] = {}
    carrier: str | None = None
    """The device that the person is taken to have with them."""
    position: Position | None = None
    told: Position | None = None
    told_at: int = ALWAYS
    sightings: int = 0


class Friendship(Struct, array_like=True):
    link: Link | None = None
    positions: dict[str, Position] = {}
    near: bool = False
    told_m: int = 0
    told_at: int = ALWAYS
    review_at: int = NEVER
    ts: int = ALWAYS


class Sent(Struct, array_like=True, frozen=True, gc=False):
    at: int
    about: str
    kind: str
    event_id: str
    ts: int
    kept_until: int


class Cooldowns(Struct, array_like=True):
    sent: list[Sent] = []
    wanted: list[tuple[int, str, str]] = []
    """The last hour's notices, as their time, `about` and `kind`. Only a metric depends on them."""


class Inbox(Struct, array_like=True):
    """One key of a stage: the items that wait for the watermark, and the logic's own encoded state."""

    wake_at: int = NEVER
    now: int = ALWAYS
    waiting: list[Item] = []
    spilled: list[tuple[int, int]] = []
    """The first time and the page number of each run of items that is kept apart."""
    next_page: int = 0
    state: bytes = b""
