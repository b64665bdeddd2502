"""The reorder hold: fixes wait here for any earlier-dated ones that are still in transit."""

from bisect import bisect_right
from heapq import heappop, heappush
from math import inf
from operator import attrgetter

from state_schemas.device import Heard
from state_schemas.fixes import Fix
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.device.hearing import latest_believed
from udfs.device.minutes import MINUTE_MS

MAX_HELD_FIXES = 200_000
"""Two days at 1 Hz, in one upload."""

_received_at = attrgetter("received_at")


def _receipt_order(fix: Fix) -> tuple[int, int, float, float, float, str]:
    """Sorts by receipt. Fixes dated at a whole minute keep the order of their lines or offsets, because their seconds
    may have been cut off, and that order is then the only record of the track."""
    if fix.ts % MINUTE_MS == 0:
        return fix.received_at, fix.ts, len(fix.origin), 0, 0, fix.origin
    return fix.received_at, fix.ts, fix.accuracy_m or inf, fix.lat, fix.lon, ""


def _is_orderly(fixes: list[Fix]) -> bool:
    """Whether each is later than the one before on both clocks, so that each is released on its own."""
    for place in range(1, len(fixes)):
        if fixes[place].ts <= fixes[place - 1].ts or fixes[place].received_at <= fixes[place - 1].received_at:
            return False
    return True


def hold_of(fixes: list[Fix]) -> "Hold":
    return Hold(fixes) if _is_orderly(fixes) else _MixedHold(sorted(fixes, key=_receipt_order))


class Hold:
    """Releases the same fixes in the same order, however the records that carried them were cut or mixed."""

    def __init__(self, fixes: list[Fix]) -> None:
        self._fixes, self._head, self._released = fixes, 0, 0

    def first(self) -> Fix | None:
        """The fix that has waited longest."""
        return self._fixes[self._head] if self._head < len(self._fixes) else None

    def has_dated_by(self, ts: int, now: int) -> bool:
        """Whether any held fix that was received by `now` is dated at or before `ts`."""
        first = self._fixes[self._head]
        return first.ts <= ts and first.received_at <= now

    def release(self, heard: Heard, now: int) -> list[Fix]:
        """Lets go of the first, with any received at the same moment, and any received by `now` and dated earlier."""
        self._head, self._released = self._head + 1, self._released + 1
        return [self._fixes[self._head - 1]]

    def overflows_at(self) -> int:
        """When the first fix that has no room was received."""
        place = self._released + MAX_HELD_FIXES
        return self._fixes[place].received_at if place < len(self._fixes) else NEVER

    def remaining(self) -> list[Fix]:
        return self._fixes[self._head :] if self._head else self._fixes


class _MixedHold(Hold):
    def __init__(self, fixes: list[Fix]) -> None:
        super().__init__(fixes)
        self._early: set[int] = set()
        """The indexes after the head whose fixes were released early."""
        self._seen = 0
        self._by_ts: list[tuple[int, int]] = []

    def has_dated_by(self, ts: int, now: int) -> bool:
        """`now` may be later than the next release, so fixes are checked without being added to `_by_ts`."""
        self._see(BEGINNING_OF_TIME)
        if self._by_ts and self._by_ts[0][0] <= ts:
            return True
        stop = bisect_right(self._fixes, now, self._seen, max(self._room(), self._seen), key=_received_at)
        return any(self._fixes[place].ts <= ts for place in range(self._seen, stop))

    def release(self, heard: Heard, now: int) -> list[Fix]:
        self._see(now)
        fixes, by_ts, early, taken = self._fixes, self._by_ts, self._early, []
        stop = bisect_right(fixes, fixes[self._head].received_at, self._head, key=_received_at)
        due = [place for place in range(self._head, stop) if place not in early]
        until_ts = latest_believed(heard, [fixes[place] for place in due])
        while by_ts and by_ts[0][0] <= until_ts:
            if (place := heappop(by_ts)[1]) >= self._head and place not in early:
                early.add(place)
                taken.append(place)
        taken += [place for place in due if place not in early]
        early.update(due)
        while self._head in early:
            early.remove(self._head)
            self._head += 1
        self._released += len(taken)
        return [fixes[place] for place in taken]

    def remaining(self) -> list[Fix]:
        return [
            self._fixes[place] for place in range(self._head, len(self._fixes)) if place not in self._early
        ]

    def _room(self) -> int:
        return min(len(self._fixes), self._released + MAX_HELD_FIXES)

    def _see(self, now: int) -> None:
        fixes, by_ts, head = self._fixes, self._by_ts, self._head
        seen, room = max(self._seen, head), self._room()
        while seen < room and fixes[seen].received_at <= now:
            heappush(by_ts, (fixes[seen].ts, seen))
            seen += 1
        self._seen = seen
        while by_ts and (by_ts[0][1] < head or by_ts[0][1] in self._early):
            heappop(by_ts)
