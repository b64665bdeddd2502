"""How much of a visit lies within its fence's hours, and how much of that is billed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from state_schemas.config import Fence
from steadfence.tables.visit import Visit
from udfs.fences.hours import Span, hours_of
from udfs.fences.versions import Versions


class Bill(NamedTuple):
    in_hours_s: float
    billable_s: float


class Billing:
    """Each moment goes by the hours that were then in force. The free time is that of the arrival."""

    def __init__(self, config: Iterable[object], visits: Iterable[Visit]) -> None:
        keys = {visit.fence_key for visit in visits}
        self._versions = defaultdict[str, Versions](Versions)
        self._known: set[tuple[str, str]] = set()
        self.has_terms = False
        for fence in config:
            if isinstance(fence, Fence) and fence.key in keys:
                self._versions[fence.key].add(fence)
                self._known.add((fence.key, fence.version))
                self.has_terms |= bool(fence.terms.hours or fence.terms.free_s)

    def knows(self, visit: Visit) -> bool:
        """A forgotten person's places are erased, and their terms with them."""
        return (visit.fence_key, visit.fence_version) in self._known

    def of(self, visit: Visit, start: int, end: int) -> Bill | None:
        """For a stretch of the visit. Free time is used up first, so the stretches add up to the whole.

        Neither doubtful time, nor that before an appointment opens, is billed or uses up free time.
        """
        if visit.arrival is None or not self.knows(visit):
            return None
        opens_at = visit.appointment.opens_at if visit.appointment else visit.arrival
        before, within = (
            visit.sure_within(max(since, opens_at), max(until, opens_at))
            for since, until in ((visit.arrival, start), (start, end))
        )
        in_hours_ms, before_ms, sure_ms = (
            sum(stop - since for since, stop in self.spans(visit, *stretch))
            for stretch in ((start, end), before, within)
        )
        free_ms = max(round(self.free_s(visit) * 1000) - before_ms, 0)
        return Bill(in_hours_ms / 1000, max(sure_ms - free_ms, 0) / 1000)

    def free_s(self, visit: Visit) -> float:
        return self._versions[visit.fence_key].drawn_at(visit.starts_at).fence.terms.free_s

    def spans(self, visit: Visit, start: int, end: int) -> Iterator[Span]:
        """The times within the hours, in order. One may begin where another ends."""
        versions = self._versions[visit.fence_key]
        while start < end:
            fence, stop = versions.drawn_at(start).fence, min(versions.next_start(start), end)
            hours = hours_of(fence, fence.terms.hours)
            yield from hours.spans(start, stop) if hours else [(start, stop)]
            start = stop
