"""Whose a device is at any time. The job, the gateway and the tools all ask here, so that they cannot disagree.

A fix that names a person is theirs. One that names nobody goes by whichever is newer: the last hand-over in the roster,
or the last fix that named someone. For example, a tablet's fix names Ann at 9:00, and the roster gives it to Bob at
10:00. A fix that names nobody is Ann's if it is dated 9:30, and Bob's if it is dated 10:30, whenever it arrives.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from itertools import takewhile
from operator import attrgetter

from state_schemas.config import Kind, Listing
from state_schemas.fixes import Fix
from state_schemas.own import Tenure
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, NEVER

NAMED_FOR_MS = 365 * DAY_MS
"""A person named by a fix is assumed for later unnamed fixes for this long. After that, OWNER stops sending that
person's places to the device."""
_MOST_TENURES = 500

_since = attrgetter("since")


def subject_of(person_id: str | None, device_id: str) -> tuple[Kind, str]:
    """Whom something is about: the person, or the device itself if it is nobody's."""
    return ("person", person_id) if person_id else ("device", device_id)


def recipient_of(to: str | None, person_id: str | None, device_id: str | None) -> str | None:
    """The person whom an alert is for, or None if it is addressed to a device that belongs to nobody."""
    return None if person_id is None and to == device_id else to


def device_digest(device_id: str) -> str:
    """A hash of the device's id, for records that are kept after the id itself has been erased."""
    return blake2b(device_id.encode(errors="replace"), digest_size=8).hexdigest()


def tenure_of(row: Listing) -> Tenure:
    return Tenure(row.starts_at, None if row.removed else row.person_id)


def handovers_in(rows: Iterable[Tenure]) -> list[Tenure]:
    """Of a device's rows in the roster, in order, those that give it to someone or take it from someone.

    A row that only renames a pool van says nothing of who drives it.
    """
    found: list[Tenure] = []
    for row in rows:
        if row.person_id or (found and found[-1].person_id):
            found.append(row)
    return found


class Custody:
    def __init__(
        self,
        heard: list[Tenure],
        handovers: list[Tenure] | None = None,
        forgets: Callable[[str], Iterable[int]] | None = None,
    ) -> None:
        """`heard` is what the fixes have shown so far, and `note` adds to it. `forgets` gives the times at which a
        person was forgotten."""
        self.heard, self._handovers, self._forgets = heard, handovers or [], forgets

    def at(self, time: int) -> str | None:
        """Whose a fix of that time is, if it names nobody."""
        heard, listed = _last(self.heard, time), _last(self._handovers, time)
        if heard and (not listed or listed.since <= heard.since) and self._holds(heard, time):
            return heard.person_id
        return self.listed_at(time)

    def listed_at(self, time: int) -> str | None:
        """Whose the roster says it is."""
        listed = _last(self._handovers, time)
        return listed.person_id if listed and self._holds(listed, time) else None

    def of_sender(self, person_id: str, since: int, time: int) -> str | None:
        """Whose a fix is, if it was sent with a token that was issued to `person_id` at `since`.

        The roster wins over the token if it gives the device to someone, or has taken it back since the token was
        issued.
        """
        listed = _last(self._handovers, time)
        return self.listed_at(time) if listed and (listed.person_id or listed.since > since) else person_id

    def whose(self, fix: Fix) -> str | None:
        return fix.person_id or self.at(fix.ts)

    def shown_at(self, time: int) -> str | None:
        """The person who may see what was known of the device at that time.

        Between a hand-over and the next fix, nobody may: the device belongs to the new holder, but its last position
        belongs to the old one.
        """
        heard = _last(self.heard, time)
        return heard.person_id if heard and heard.person_id == self.at(time) else None

    def note(self, ts: int, named: str | None) -> str | None:
        """Takes a fix, and says whose it is."""
        usual, last = self.at(ts), _last(self.heard, ts)
        person_id, day = named or usual, ts - ts % DAY_MS
        if person_id != usual or person_id != (last.person_id if last else None):
            insort(self.heard, Tenure(ts, person_id, day if named else NEVER), key=_since)
            del self.heard[:-_MOST_TENURES]
        elif named and last and last.named_on < day:
            last.named_on = day
        return person_id

    def hear(self, fix: Fix, newest_ts: int) -> str | None:
        """Like `note`, for a reader of the log. Such a reader cannot reorder fixes, so a late fix is not recorded."""
        ts = min(fix.ts, fix.received_at)
        is_late = fix.ts <= newest_ts or (self.heard and ts < self.heard[-1].since)
        return (fix.person_id or self.at(ts)) if is_late else self.note(ts, fix.person_id)

    def retell(self, fixes: Sequence[Fix]) -> None:
        """Takes all the fixes of a stretch of time again, in order, and writes on each whose it is."""
        heard = self.heard
        del heard[bisect_left(heard, fixes[0].ts, key=_since) : bisect_right(heard, fixes[-1].ts, key=_since)]
        for fix in fixes:
            fix.person_id = self.note(fix.ts, fix.person_id)

    def left(self, person_id: str, after: int) -> int:
        """When the device last stopped being this person's, after `after`. NEVER if it did not, or is theirs again."""
        changes = sorted(
            (one.since for one in (*self.heard, *self._handovers) if one.since > after), reverse=True
        )
        return min(takewhile(lambda at: self.at(at) != person_id, changes), default=NEVER)

    def changed_at(self) -> int:
        """The time of the latest known change of holder, including a forget of any holder."""
        starts = [one.since for one in (*self.heard[-1:], *self._handovers[-1:])]
        return max(
            [
                BEGINNING_OF_TIME,
                *starts,
                *(at for person_id in self.people() for at in self._forgotten(person_id)),
            ]
        )

    def people(self) -> set[str]:
        return {one.person_id for one in (*self.heard, *self._handovers) if one.person_id}

    def holders(self, since: int, until: int) -> set[str]:
        """The people to whom the roster gave the device during that period, and everyone in `heard`."""
        times = [since, *(one.since for one in self._handovers if since < one.since <= until)]
        return set(filter(None, [*map(self.listed_at, times), *(one.person_id for one in self.heard)]))

    def drop_before(self, time: int) -> None:
        if len(self.heard) > 1:
            del self.heard[: max(bisect_right(self.heard, time, key=_since) - 1, 0)]

    def _forgotten(self, person_id: str) -> Iterable[int]:
        return self._forgets(person_id) if self._forgets else ()

    def _holds(self, tenure: Tenure, time: int) -> bool:
        if tenure.person_id is None:
            return True
        is_forgotten = any(tenure.since < at <= time for at in self._forgotten(tenure.person_id))
        return not is_forgotten and time < tenure.named_on + NAMED_FOR_MS


def _last(tenures: list[Tenure], time: int) -> Tenure | None:
    place = (
        len(tenures) if not tenures or tenures[-1].since <= time else bisect_right(tenures, time, key=_since)
    )
    return tenures[place - 1] if place else None
