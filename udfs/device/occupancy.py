"""Tells SITE of the device's visits to fences that have a `max_inside`, and of each correction to them."""

from collections import Counter

from state_schemas.sites import COUNTED_MS, Count
from state_schemas.times import NEVER
from udfs.device.addressed import Addressed
from udfs.device.context import Context
from udfs.device.rule_events import RuleWriter
from udfs.device.stays import Stays

Counted = tuple[str, int, int]

_MOST_ENDED = 100
"""This is less than `KEPT_STAYS`, so a visit that is missing from `Stays` was withdrawn and did not just age out."""


class Occupancy:
    def __init__(self, context: Context, writer: RuleWriter, stays: Stays) -> None:
        self._context, self._writer, self._stays = context, writer, stays

    def review(self, is_over: bool) -> None:
        """Sends the difference between the visits as they stand and as they were last sent."""
        device = self._context.device
        now, sent = device.waiting.now, device.counted_visits
        if not (sent or self._context.catalog.has_most_inside()):
            return
        ended = sorted([left_at for _, _, left_at in sent if left_at < NEVER])
        since = max([now - COUNTED_MS, *ended[-_MOST_ENDED:][: len(ended) >= _MOST_ENDED]])
        if is_over:
            wanted = [(key, came_at, min(left_at, now)) for key, came_at, left_at in sent]
        else:
            wanted = [(key, visit.enter.ts, NEVER) for key, visit in device.published.visits.items()]
            wanted += [(stay.fence_key, stay.entered_at, stay.left_at) for stay in self._stays.ended]
            was_open = {(key, came_at) for key, came_at, left_at in sent if left_at == NEVER}
            wanted = [
                one
                for one in wanted
                if (one[2] > since or one[:2] in was_open)
                and self._limit(one[0], min(one[2] - 1, now)) is not None
            ]
            sent = [one for one in sent if one[2] > since]
        changes = _changes(wanted)
        changes.subtract(_changes(sent))
        for (key, ts, change), times in sorted(changes.items(), key=lambda one: (one[1] > 0, one[0])):
            if times:
                self._send(key, ts, change, times < 0)
        device.counted_visits = sorted(wanted)

    def _limit(self, key: str, at: int) -> int | None:
        version = self._context.catalog.at(key, at)
        return version.fence.terms.max_inside if version else None

    def _send(self, key: str, ts: int, change: int, undo: bool) -> None:
        context, writer = self._context, self._writer
        version = context.catalog.drawn_at(key, context.device.waiting.now)
        writer.follows_edit((context.catalog.at(key, context.device.waiting.now) or version).starts_at)
        voice = writer.voice(version.fence, ts, context.custody.shown_at(ts))
        limit = version.fence.terms.max_inside
        count = Count(
            writer.sent_at(), writer.next_order(), ts, change, NEVER if limit is None else limit, voice, undo
        )
        context.out.append(Addressed("site", key, count))


def _changes(visits: list[Counted]) -> Counter[Counted]:
    changes = Counter([(key, came_at, 1) for key, came_at, _ in visits])
    changes.update([(key, left_at, -1) for key, _, left_at in visits if left_at < NEVER])
    return changes
