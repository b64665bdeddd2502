"""One stay of one device in one fence. Times are epoch milliseconds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

from msgspec import Struct

from state_schemas.config import Appointment, fence_key
from state_schemas.outputs import Cause
from udfs.crossing.motion import MISSED_INTERVALS

RECENT_FIXES = 6
_LEAST_SILENCE_MS = 300_000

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
    doubtful: bool = False
    """Its time is a guess at where a silence was spent."""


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
    distance_m: int | None = None
    is_rejudged: bool = False
    appointment: Appointment | None = None
    """The one that it was for. `appointments.assign` sets it."""
    last_heard: int | None = None
    overdue_at: int | None = None
    """When the silence since `last_heard` became unusual for the device. `hear` sets both, if the visit is open."""

    def hear(self, times: Sequence[int]) -> None:
        """Takes the times of the device's fixes, in order. The last `RECENT_FIXES` of them are enough."""
        if self.status == "open":
            recent = [int(ts) for ts in times[-RECENT_FIXES:]]
            # The second longest, since one outage is no habit.
            longest = sorted(later - earlier for earlier, later in pairwise(recent))[-2:]
            usual_ms = round(MISSED_INTERVALS * longest[0]) if len(longest) > 1 else 0
            self.last_heard = recent[-1] if recent else None
            self.overdue_at = (self.last_heard or self.starts_at) + max(usual_ms, _LEAST_SILENCE_MS)

    @property
    def sure_span(self) -> tuple[int, int]:
        """The part that rests on no guess. Only its two ends can, since the fixes between them are inside."""
        start, end, enter, leaving = self.starts_at, self.ends_at, self.enter, self.exit
        if enter and enter.doubtful:
            start = min(enter.latest, end)
        if leaving and leaving.doubtful:
            end = leaving.earliest
        elif self.overdue_at is not None:
            end = min(self.overdue_at, end)
        return start, max(start, end)

    @property
    def late_s(self) -> float | None:
        """0 if it was in time."""
        return max(self.starts_at - self.appointment.due_at, 0) / 1000 if self.appointment else None

    def sure_within(self, start: int, end: int) -> tuple[int, int]:
        since, until = self.sure_span
        return max(start, since), max(min(end, until), start, since)

    def doubtful_s(self, start: int, end: int) -> float:
        """Of a stretch of the visit."""
        since, until = self.sure_within(start, end)
        return (end - start - (until - since)) / 1000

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
