"""One stay of one device in one fence. Times are epoch milliseconds."""

from typing import Any, Literal

from msgspec import Struct

from state_schemas.config import fence_key
from state_schemas.outputs import Cause

Status = Literal["open", "revisable", "final", "handed_over"]
"""The last is only in what one person is shown, of a visit that went on after the device had left their hands."""


class Edge(Struct, frozen=True, gc=False):
    """The ENTER, DWELL or EXIT that stands, with its confirmation's times if it has one."""

    event_id: str
    ts: int
    earliest: int
    latest: int
    decided_at: int
    cause: Cause
    provisional: bool
    """It rests on estimates, and is not yet confirmed."""


class Visit(Struct, kw_only=True, gc=False):
    visit_id: str
    device_id: str
    person_id: str | None
    fence_id: str
    fence_version: str
    metadata: dict[str, Any]
    """This and the version are as at the arrival. Visits share the dictionary, so do not change it."""
    enter: Edge | None
    """None if the ENTER was published before the events that were given."""
    dwell: Edge | None
    exit: Edge | None
    arrival: int | None
    """With no ENTER, it is as an EXIT's or DWELL's `duration_s` states it, and None if there is neither."""
    starts_at: int
    """The arrival or, if that is unknown, the earliest time that one of the visit's events names."""
    ends_at: int
    """The departure or, while the visit is open, the end of the data."""
    status: Status
    corrections: int
    """How many of its events were withdrawn."""
    owner: str | None = None
    device_name: str | None = None

    @property
    def fence_key(self) -> str:
        return fence_key(self.fence_id, self.owner)

    @property
    def departure(self) -> int | None:
        return self.exit.ts if self.exit else None

    @property
    def length_s(self) -> float | None:
        """So far, if it is open."""
        return None if self.arrival is None else (self.ends_at - self.arrival) / 1000

    @property
    def provisional(self) -> bool:
        return any(edge and edge.provisional for edge in (self.enter, self.exit))
