"""The config that belongs to one person or one device, on its way through OWNER and as it is kept."""

from typing import Any

from msgspec import Struct

from state_schemas.config import Appointment, Fence, Forget, Link, Listing
from state_schemas.times import BEGINNING_OF_TIME, NEVER


class Tenure(Struct, array_like=True, gc=False):
    """From `since`, a device is this person's, or nobody's."""

    since: int
    person_id: str | None
    named_on: int = NEVER
    """The start of the last day on which a fix named this person. NEVER if the roster named them."""


class Claim(Struct, array_like=True, frozen=True, tag="claim", gc=False):
    """The device may be this owner's, so it needs their places."""

    device_id: str
    at: int
    lasts: bool = False
    """True if the claim comes from config, so that fixes do not have to renew it."""


class Expected(Struct, array_like=True, frozen=True, tag="expected", gc=False):
    """From `starts_at`, the fence has `expected_hours` for the device."""

    device_id: str
    fence_key: str
    starts_at: int


class Holding(Struct, array_like=True, tag="holding"):
    """One owner's places, links and forgets, or a change to them.

    A copy is updated by applying the changes in order.
    """

    owner: str
    places: list[Fence] = []
    """Every version that may still be needed."""
    linked: dict[int, int] = {}
    """The periods in which the owner had links, as a map from start to end."""
    forgotten: list[int] = []
    claimed_at: int = BEGINNING_OF_TIME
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
    """The times at which the device itself was forgotten."""
    stands_in: bool = False
    """State format 2 treated a device with no person as a person with the same id. This is set if the device had links
    or places in that way, so that it keeps them."""
    taken_back_at: int = BEGINNING_OF_TIME
    """When the roster took the device from a person whom its fixes had named. It is kept here once that row is dropped.
    """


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
    """The `seq` of the current overdue event, or 0 if there is none."""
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
