"""Validated config records, as they are broadcast and kept in broadcast state."""

from typing import Any, Literal

from msgspec import Struct

from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME

LEAD_MS = 2000
"""Live, a record takes effect this long after it was logged. Fixes then never wait for the config topic."""

Box = tuple[float, float, float, float]
"""West, south, east and north in degrees, with west <= east and both within ±180."""


class Part(Struct, array_like=True, frozen=True):
    """A piece of a fence, valid, in degrees of longitude and latitude."""

    kind: Literal["area", "circle", "corridor"]
    wkb: bytes
    reach_m: float = 0
    """A circle's radius, or half of a corridor's width."""


Kind = Literal["device", "person"]
"""The two kinds of id. Device 42 and person 42 have nothing to do with each other."""

AlertKind = Literal["enter", "exit", "dwell", "overdue", "speeding", "crowded", "approaching", "at_risk"]


class Terms(Struct, array_like=True, frozen=True, omit_defaults=True):
    """When a fence counts, and who hears of it. Hours are in OpenStreetMap's syntax, in the zone `tz`."""

    tz: str | None = None
    hours: str | None = None
    free_s: float = 0
    alert_on: frozenset[AlertKind] | None = None
    alert_hours: str | None = None
    notify: frozenset[str] | None = None
    expected_hours: str | None = None
    speed_limit_kmh: float | None = None
    max_inside: int | None = None
    warn_s: float | None = None


NO_TERMS = Terms()


def fence_key(fence_id: str, owner: str | None) -> str:
    """The key that identifies a fence inside the job.

    Two owners may use the same id, so a private place's key includes its owner: Ann's "home" is " 3:annhome". The
    leading space keeps it apart from shared ids, which never begin with one.
    """
    return fence_id if owner is None else f" {len(owner)}:{owner}{fence_id}"


def fence_id_in(key: str) -> str:
    return key if (owner := owner_in(key)) is None else key.partition(":")[2][len(owner) :]


def owner_in(key: str) -> str | None:
    length, _, rest = key.partition(":")
    return rest[: int(length)] if key.startswith(" ") else None


class Fence(Struct, array_like=True, tag="fence"):
    """One version of a fence. With no parts, it is the fence's removal."""

    id: str
    version: str
    """A digest of all but `starts_at`: the same fence has the same version wherever it came from."""
    starts_at: int = BEGINNING_OF_TIME
    parts: list[Part] = []
    boxes: list[Box] = []
    """Together they cover every point inside."""
    overrides: dict[str, Any] = {}
    """The fields of `Rules` that this fence sets."""
    devices: frozenset[str] | None = None
    groups: frozenset[str] | None = None
    """It applies to the devices, groups and people that are listed, or to everyone if all three are None."""
    metadata: dict[str, Any] = {}
    accuracy_limited: bool = False
    """Whether the fence was found too narrow for GPS accuracy when it was pushed. Only a metric depends on this."""
    people: frozenset[str] | None = None
    owner: str | None = None
    """A private place applies to its owner's devices alone. It is keyed, never broadcast."""
    terms: Terms = NO_TERMS

    @property
    def key(self) -> str:
        return fence_key(self.id, self.owner)

    @property
    def is_for_everyone(self) -> bool:
        return self.devices is None and self.groups is None and self.people is None

    @property
    def is_for_nobody(self) -> bool:
        return not (self.is_for_everyone or self.devices or self.groups or self.people)


class Retune(Struct, array_like=True, tag="settings"):
    """Job-wide settings, in force from `starts_at`."""

    settings: Settings
    starts_at: int = BEGINNING_OF_TIME


class Forget(Struct, array_like=True, tag="forget"):
    """Close the visits of a device, or of all a person's devices, and erase their state."""

    kind: Kind
    id: str
    starts_at: int
    held: list[tuple[str, int]] | None = None
    """The `device_digest` of each device that the roster gave to the person, and when. The forget erases those roster
    rows, so a reader of old fixes needs this list to tell which fixes were the person's."""


class Breaker(Struct, array_like=True, tag="breaker"):
    """While it is open, synthetic fixes trigger nothing and go to `dead_letter`."""

    open: bool
    reason: str = ""
    starts_at: int = BEGINNING_OF_TIME


class Valve(Struct, array_like=True, tag="valve"):
    """The least step between synthetic fixes. 0 leaves it to the settings."""

    step_s: float
    starts_at: int = BEGINNING_OF_TIME


class Roads(Struct, array_like=True, tag="roads"):
    """The whole road network, as the WKB of a MultiLineString. Empty bytes take it away."""

    wkb: bytes
    starts_at: int = BEGINNING_OF_TIME


class Link(Struct, array_like=True, frozen=True, tag="link"):
    """Two people who may be told of each other, with `a` < `b`. Links are keyed, never broadcast."""

    a: str
    b: str
    near_m: float = 5000
    far_m: float = 6000
    cooldown_s: float = 3600
    moved_s: float = 60
    """The least time between two `friend_moved`."""
    removed: bool = False
    starts_at: int = BEGINNING_OF_TIME
    order: int = 0
    """Its place in the log, which settles a tie."""
    told: str | None = None
    """For a one-way link, the person who is told about the other. None if both are told."""


class Invitation(Struct, array_like=True, frozen=True, tag="invitation"):
    """A link that one of its two people has asked for.

    It stays in the log until the other answers. The job ignores it.
    """

    link: Link
    by: str
    starts_at: int = BEGINNING_OF_TIME
    order: int = 0


class Pause(Struct, array_like=True, frozen=True, tag="pause"):
    """While a person is paused, nobody else is told anything about them."""

    person_id: str
    paused: bool = True
    starts_at: int = BEGINNING_OF_TIME
    order: int = 0


class Listing(Struct, array_like=True, frozen=True, tag="listing"):
    """A device's row in the roster. It supplies what the device's fixes do not carry."""

    device_id: str
    name: str | None = None
    groups: frozenset[str] = frozenset()
    person_id: str | None = None
    metadata: dict[str, Any] = {}
    removed: bool = False
    starts_at: int = BEGINNING_OF_TIME
    order: int = 0
    stands_in: bool = False
    """If set, links, `owner` and `people` may use the device's id as a person's id while the device has no person. Only
    a run on files sets this, because only it can check that no person has the same id."""
    max_stop_s: float | None = None
    silent_s: float | None = None
    """`max_stop_s` and `silent_s` override the job's settings for this device."""


class Appointment(Struct, array_like=True, frozen=True, tag="appointment"):
    """The device should be inside the fence at some time from `opens_at` to `due_at`. The job knows it by its
    device and its id, so to give it to another device, remove it from the first."""

    id: str
    device_id: str
    fence_id: str = ""
    """A private place of the device's person, or else a shared fence."""
    opens_at: int = 0
    due_at: int = 0
    removed: bool = False
    starts_at: int = BEGINNING_OF_TIME
    order: int = 0
    metadata: dict[str, Any] = {}


class Linked(Struct, array_like=True, tag="linked"):
    """Someone whose id falls in this bucket had a link before format 2. Only restored state holds these."""

    bucket: int
    starts_at: int = BEGINNING_OF_TIME


class Clock(Struct, array_like=True, tag="clock"):
    """No config record that follows this one starts at or before `complete_until`."""

    complete_until: int


Edit = Fence | Retune | Forget | Breaker | Valve | Roads | Linked
Config = Edit | Clock
Row = Link | Listing | Appointment
Keyed = Row | Invitation | Pause
"""These are too many to broadcast, as are private places."""
Logged = Edit | Keyed
