"""What passes between the stages after TRACK, and what they keep. `at` is on the receipt clock."""

from typing import Any

from msgspec import Struct

from state_schemas.config import Forget, Kind, Link, Pause
from state_schemas.sites import Approach, Crowd, SiteItem
from state_schemas.times import BEGINNING_OF_TIME, NEVER


class Habit(Struct, array_like=True, gc=False):
    """How a linked person's device reports when it is at rest."""

    person_id: str | None
    pause_ms: int = 0
    """The longest recent silence after which it was still in the same place."""
    paused_at: int = BEGINNING_OF_TIME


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
    forgotten: bool = False
    """One of their devices is gone, so no earlier position of theirs may be kept."""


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
    silent: bool = False
    """If set, the notice sends no alert. It can still cancel the need for an alert that was held back."""
    to: list[str] | None = None
    """Who is to be told, if not the subject."""
    subject_kind: Kind | None = None
    """None in what format 2 stored."""


class Consent(Struct, array_like=True, frozen=True, tag="consent", gc=False):
    """Whether `to` may be told of this person's private places. TRACK asks, and PROXIMITY answers from their link."""

    at: int
    person_id: str
    to: str
    is_given: bool = False


Item = Position | Sighting | Notice | Consent | Link | Forget | Pause | SiteItem


class Carried(Struct, array_like=True, gc=False):
    """One of a person's devices."""

    position: Position
    rests_at: Position
    strayed: bool = False
    """Whether the last fix was far from `rests_at`. One such fix may be noise, so it usually takes two to show a move.
    """
    moved_ts: int = BEGINNING_OF_TIME
    leg_ms: int = 0
    """The interval between the last two fixes if the device moved between them, and otherwise 0."""


class PageIndex(Struct, array_like=True):
    """The pages of a sorted map, in order: the first key of each, and its number."""

    firsts: list[str] = []
    numbers: list[int] = []
    made: int = 0


class Person(Struct, array_like=True):
    friends: dict[str, float] = {}
    """Only older state holds these, each with the link's entry distance. They move into the pages when it is read."""
    devices: dict[str, Carried] = {}
    carrier: str | None = None
    """The device that the person is taken to have with them."""
    position: Position | None = None
    told: Position | None = None
    told_at: int = BEGINNING_OF_TIME
    sightings: int = 0
    index: PageIndex | None = None
    """The index of the pages that hold the person's friends."""
    paused: bool = False


class Friendship(Struct, array_like=True):
    link: Link | None = None
    positions: dict[str, Position] = {}
    near: bool = False
    told_m: int = 0
    told_at: int = BEGINNING_OF_TIME
    review_at: int = NEVER
    ts: int = BEGINNING_OF_TIME
    last_seen: dict[str, Position] = {}
    """Where each was when their position expired, if they were near then and have not been seen to part since."""


class Sent(Struct, array_like=True, frozen=True, gc=False):
    at: int
    about: str
    kind: str
    event_id: str
    ts: int
    kept_until: int
    to: list[str] | None = None


class Topic(Struct, array_like=True):
    """What one person has been told of one fence or friend."""

    due: int = NEVER
    sent: list[Sent] = []
    untold: list[Notice] = []
    """Transitions that had no alert, in the order in which they happened."""
    wanted: list[tuple[int, str]] = []
    """The time and kind of the last hour's notices. Only a metric depends on them."""
    subject_kind: Kind | None = None
    """None in what format 2 stored, where a person and a device of one id shared their topics."""


class Cooldowns(Struct, array_like=True):
    sent: list[Sent] = []
    wanted: list[tuple[int, str, str]] = []
    """Only older state holds these two, for all of a person's topics. They move into the pages when it is read."""
    index: PageIndex | None = None
    paused_until: int = BEGINNING_OF_TIME
    """Others are told of nothing that happened before this. It is NEVER during a pause."""


class Site(Struct, array_like=True):
    index: PageIndex
    """The index of the pages that hold what has been reported of each appointment."""
    crowd: Crowd
    approaches: list[Approach] = []
    notices: int = 0


class Inbox(Struct, array_like=True):
    """One key of a stage: the items that wait for the watermark, and the logic's own encoded state."""

    wake_at: int = NEVER
    now: int = BEGINNING_OF_TIME
    waiting: list[Item] = []
    spilled: list[tuple[int, int]] = []
    """The first time and the page number of each run of items that is kept apart."""
    next_page: int = 0
    state: bytes = b""
    stalled: bool = False
    """The logic failed at a deadline, and is given no other until it has taken an item."""
