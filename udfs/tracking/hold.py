"""The reorder hold: fixes wait here for any earlier-dated ones that are still in transit."""

from heapq import heappop, heappush
from math import inf

from state_schemas.fixes import Fix


def _receipt_order(fix: Fix) -> tuple[int, int, float, float, float]:
    return fix.received_at, fix.ts, fix.accuracy_m or inf, fix.lat, fix.lon


class Hold:
    """Releases the same fixes in the same order, however the records that carried them were cut or mixed."""

    def __init__(self, fixes: list[Fix]) -> None:
        self._fixes = sorted(fixes, key=_receipt_order)
        self._released = [False] * len(fixes)
        self._head = self._seen = 0
        self._by_ts: list[tuple[int, int]] = []

    def first(self) -> Fix | None:
        """The fix that has waited longest."""
        return self._fixes[self._head] if self._head < len(self._fixes) else None

    def has_dated_by(self, ts: int, now: int) -> bool:
        self._see(now)
        return bool(self._by_ts) and self._by_ts[0][0] <= ts

    def due(self) -> list[Fix]:
        """The fixes that were received at the same moment as the first."""
        fixes, stop = self._fixes, self._head + 1
        while stop < len(fixes) and fixes[stop].received_at == fixes[self._head].received_at:
            stop += 1
        return [fixes[place] for place in range(self._head, stop) if not self._released[place]]

    def release(self, until_ts: int, now: int) -> list[Fix]:
        """Lets go of those that are due, and of any received by `now` and dated by `until_ts`."""
        self._see(now)
        fixes, released, by_ts = self._fixes, self._released, self._by_ts
        received_at, taken = fixes[self._head].received_at, []
        while by_ts and by_ts[0][0] <= until_ts:
            if not released[place := heappop(by_ts)[1]]:
                released[place] = True
                taken.append(fixes[place])
        while self._head < len(fixes) and (
            released[self._head] or fixes[self._head].received_at == received_at
        ):
            if not released[self._head]:
                released[self._head] = True
                taken.append(fixes[self._head])
            self._head += 1
        return taken

    def remaining(self) -> list[Fix]:
        return [fix for fix, released in zip(self._fixes, self._released, strict=True) if not released]

    def _see(self, now: int) -> None:
        fixes, by_ts = self._fixes, self._by_ts
        while self._seen < len(fixes) and fixes[self._seen].received_at <= now:
            heappush(by_ts, (fixes[self._seen].ts, self._seen))
            self._seen += 1
        while by_ts and self._released[by_ts[0][1]]:
            heappop(by_ts)
