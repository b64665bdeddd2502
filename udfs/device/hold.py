"""The reorder hold: fixes wait here for any earlier-dated ones that are still in transit."""

from bisect import bisect_right
from heapq import heappop, heappush
from itertools import pairwise
from math import inf
from operator import attrgetter

from state_schemas.fixes import Fix
from state_schemas.times import ALWAYS, NEVER

MAX_HELD_FIXES = 200_000
"""Two days at 1 Hz, in one upload."""

_received_at = attrgetter("received_at")


def _receipt_order(fix: Fix) -> tuple[int, int, float, float, float]:
    return fix.received_at, fix.ts, fix.accuracy_m or inf, fix.lat, fix.lon


def _disorder(fixes: list[Fix]) -> list[int]:
    """The places of those that are not later, on both clocks, than the one before."""
    return [
        place
        for place, (before, fix) in enumerate(pairwise(fixes), 1)
        if fix.ts <= before.ts or fix.received_at <= before.received_at
    ]


class Hold:
    """Releases the same fixes in the same order, however the records that carried them were cut or mixed."""

    def __init__(self, fixes: list[Fix]) -> None:
        self._fixes, self._disorder = fixes, _disorder(fixes) if len(fixes) > 1 else []
        if self._disorder:
            self._fixes = sorted(fixes, key=_receipt_order)
            self._disorder = _disorder(self._fixes)
        self._early: set[int] = set()
        """Places past the head that were released before their time."""
        self._head = self._seen = 0
        self._by_ts: list[tuple[int, int]] = []

    def first(self) -> Fix | None:
        """The fix that has waited longest."""
        return self._fixes[self._head] if self._head < len(self._fixes) else None

    def has_dated_by(self, ts: int, now: int) -> bool:
        """Of those received by `now`, which may be later than the next release: so it marks none as seen."""
        self._see(ALWAYS)
        if self._by_ts and self._by_ts[0][0] <= ts:
            return True
        stop = bisect_right(self._fixes, now, self._seen, max(self._room(), self._seen), key=_received_at)
        return any(self._fixes[place].ts <= ts for place in range(self._seen, stop))

    def due(self) -> list[Fix]:
        """The fixes that were received at the same moment as the first."""
        return [self._fixes[place] for place in self._due()]

    def release(self, until_ts: int, now: int) -> list[Fix]:
        """Lets go of those that are due, and of any received by `now` and dated by `until_ts`."""
        self._see(now)
        due, by_ts, early, taken = self._due(), self._by_ts, self._early, []
        while by_ts and by_ts[0][0] <= until_ts:
            if (place := heappop(by_ts)[1]) >= self._head and place not in early:
                early.add(place)
                taken.append(place)
        taken += [place for place in due if place not in early]
        early.update(due)
        while self._head in early:
            early.remove(self._head)
            self._head += 1
        return [self._fixes[place] for place in taken]

    def orderly(self, horizon: int, now: int, hold_ms: int, most: int) -> list[Fix]:
        """The first few, as far as each is sure to be released by `horizon` and on its own."""
        fixes, head, disorder = self._fixes, self._head, self._disorder
        horizon = min(horizon, self.overflows_at() - 1)
        if disorder and disorder[-1] > head:
            horizon = min(horizon, fixes[disorder[bisect_right(disorder, head)]].received_at - 1)
        if self._early or now > horizon:
            return []
        stop = bisect_right(fixes, horizon - hold_ms, head, min(head + most, len(fixes)), key=_received_at)
        return fixes[head:stop]

    def drop(self, count: int) -> None:
        """Lets go of some that were `orderly`."""
        self._head += count

    def overflows_at(self) -> int:
        """When the first fix that has no room was received."""
        place = self._head + len(self._early) + MAX_HELD_FIXES
        return self._fixes[place].received_at if place < len(self._fixes) else NEVER

    def remaining(self) -> list[Fix]:
        if not self._early:
            return self._fixes[self._head :]
        return [
            self._fixes[place] for place in range(self._head, len(self._fixes)) if place not in self._early
        ]

    def _due(self) -> list[int]:
        fixes, head = self._fixes, self._head
        stop = bisect_right(fixes, fixes[head].received_at, head, key=_received_at)
        return [place for place in range(head, stop) if place not in self._early]

    def _room(self) -> int:
        return min(len(self._fixes), self._head + len(self._early) + MAX_HELD_FIXES)

    def _see(self, now: int) -> None:
        fixes, by_ts, head = self._fixes, self._by_ts, self._head
        seen, room = max(self._seen, head), self._room()
        while seen < room and fixes[seen].received_at <= now:
            heappush(by_ts, (fixes[seen].ts, seen))
            seen += 1
        self._seen = seen
        while by_ts and (by_ts[0][1] < head or by_ts[0][1] in self._early):
            heappop(by_ts)
