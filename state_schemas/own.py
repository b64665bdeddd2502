"""The config that belongs to one person or one device, on its way through OWNER and as it is kept."""

from typing import Any

from msgspec import Struct

from state_schemas.config import Appointment, Fence, Forget, Link, Listing
from state_schemas.times import ALWAYS, NEVER


class Tenure(Struct, array_like=True, gc=False):
    """From `since`, a device is this person's, or nobody's."""

    since: int
    person_id: str | None
    named_on: int = NEVER
    """The start of the last day on which a fix named them. NEVER if it was the roster that did."""


class Claim(Struct, array_like=True, frozen=True, tag="claim", gc=False):
    """The device may be this owner's, so it needs their places."""

    device_id: str
    at: int
    lasts: bool = False
    """It comes of config, and so needs no renewal by fixes."""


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
    lasting: set[str] = set()
    """The devices whose claims need no renewal."""


ForOwner = Claim | Fence | Link | Forget | Listing | Appointment | Expected
ForDevice = Holding | Forget | Listing | Appointment | Expected


class Own(Struct, array_like=True):
    """A device's page of its own config."""

    holdings: dict[str, Holding] = {}
    listings: list[Listing] = []
    forgotten: list[int] = []
    """When the device itself was."""
    stands_in: bool = False
    """Format 2 took a device with no person for a person of the same id. This one had links or places in that way,
    and keeps them."""
    taken_back_at: int = ALWAYS
    """When a row that has since been dropped took the device from someone whom its fixes had named."""


class Window(Struct, array_like=True):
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
    metadata: dict[str, Any] = {}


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
