"""Validated config records, as they are broadcast and kept in broadcast state."""

from typing import Any, Literal

from msgspec import Struct

from state_schemas.settings import Settings
from state_schemas.times import ALWAYS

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


class Fence(Struct, array_like=True, tag="fence"):
    """One version of a fence. With no parts, it is the fence's removal."""

    id: str
    version: str
    """A digest of all but `starts_at`: the same fence has the same version wherever it came from."""
    starts_at: int = ALWAYS
    parts: list[Part] = []
    boxes: list[Box] = []
    """Together they cover every point inside."""
    overrides: dict[str, Any] = {}
    """The fields of `Rules` that this fence sets."""
    devices: frozenset[str] | None = None
    groups: frozenset[str] | None = None
    """It applies to the devices and the groups that are listed, or to everyone if both are None."""
    metadata: dict[str, Any] = {}
    accuracy_limited: bool = False
    """As whoever pushed it found. Only a metric depends on this."""

    @property
    def is_for_everyone(self) -> bool:
        return self.devices is None and self.groups is None

    @property
    def is_for_nobody(self) -> bool:
        return not (self.is_for_everyone or self.devices or self.groups)


class Retune(Struct, array_like=True, tag="settings"):
    """Job-wide settings, in force from `starts_at`."""

    settings: Settings
    starts_at: int = ALWAYS


class Forget(Struct, array_like=True, tag="forget"):
    """Close the visits of a device, or of all a person's devices, and erase their state."""

    kind: Literal["device", "person"]
    id: str
    starts_at: int


class Breaker(Struct, array_like=True, tag="breaker"):
    """While it is open, synthetic fixes trigger nothing and go to `dead_letter`."""

    open: bool
    reason: str = ""
    starts_at: int = ALWAYS


class Valve(Struct, array_like=True, tag="valve"):
    """The least step between synthetic fixes. 0 leaves it to the settings."""

    step_s: float
    starts_at: int = ALWAYS


class Roads(Struct, array_like=True, tag="roads"):
    """The whole road network, as the WKB of a MultiLineString. Empty bytes take it away."""

    wkb: bytes
    starts_at: int = ALWAYS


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
    starts_at: int = ALWAYS
    order: int = 0
    """Its place in the log, which settles a tie."""


class Linked(Struct, array_like=True, tag="linked"):
    """Someone whose id falls in this bucket has a link, so TRACK must pass their positions on."""

    bucket: int
    starts_at: int = ALWAYS


class Clock(Struct, array_like=True, tag="clock"):
    """No config record that follows this one starts at or before `complete_until`."""

    complete_until: int


Edit = Fence | Retune | Forget | Breaker | Valve | Roads | Linked
Config = Edit | Clock
