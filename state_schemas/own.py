"""The config that belongs to one person or one device, on its way through OWNER and as it is kept."""

from msgspec import Struct

from state_schemas.config import Appointment, Fence, Forget, Link, Listing
from state_schemas.times import ALWAYS, NEVER


class Claim(Struct, array_like=True, frozen=True, tag="claim", gc=False):
    """The device may be this owner's, so it needs their places."""

    device_id: str
    at: int


class Expected(Struct, array_like=True, frozen=True, tag="expected", gc=False):
    """From `starts_at`, the fence has `expected_hours` for the device."""

    device_id: str
    fence_key: str
    starts_at: int


class Holding(Struct, array_like=True, tag="holding"):
    """What is one owner's, or news of it. A copy is brought up to date by adding news, in order."""

    owner: str
    places: list[Fence] = []
    """Every version that may still be needed."""
    linked: dict[int, int] = {}
    """From when, and until when, they had links."""
    forgotten: list[int] = []
    claimed_at: int = ALWAYS
    """In a device's copy, when it last claimed to be theirs."""


class Owner(Struct, array_like=True):
    """One key of OWNER."""

    holding: Holding
    claims: dict[str, int] = {}
    wake_at: int = NEVER


ForOwner = Claim | Fence | Link | Forget | Listing | Appointment | Expected
ForDevice = Holding | Forget | Listing | Appointment | Expected


class Own(Struct, array_like=True):
    """A device's page of its own config."""

    holdings: dict[str, Holding] = {}
    listings: list[Listing] = []
    forgotten: list[int] = []
    """When the device itself was."""


class Window(Struct, array_like=True, gc=False):
    """The device should be inside a fence at some time from `opens_at` to `due_at`."""

    appointment_id: str | None
    fence: str
    """An appointment's fence id, or the key of a fence that has `expected_hours`."""
    opens_at: int
    due_at: int
    fence_key: str | None = None
    """Set once it is due."""
    overdue_seq: int = 0
    """Of the event that stands."""


class Agenda(Struct, array_like=True):
    """A device's page of where it is expected."""

    edits: list[Appointment | Expected | Forget] = []
    """Those that have yet to start, in order."""
    windows: list[Window] = []
    openings: dict[str, int] = {}
    """By fence, when its `expected_hours` next begin."""


class Stay(Struct, array_like=True, frozen=True, gc=False):
    """A visit that has ended."""

    fence_key: str
    entered_at: int
    left_at: int
    exit_seq: int


class Schedule(Struct, array_like=True, gc=False):
    """What a device's hot state says of its agenda."""

    due: int = NEVER
    """NEVER if it has none."""
    has_stays: bool = False
