"""PROXIMITY: the state machine of two linked people. Every transition is in this file.

    apart ──── below near_m ────► near ──┐ the rounded distance changes: `friend_moved`
      ▲                            │ ◄───┘
      └── above far_m, expired or unlinked

A pair that expired while near, and is back where it was, is near again but no new arrival: nobody is alerted.
Both people's news of one instant is taken before the pair is reviewed.
"""

from collections.abc import Iterator
from typing import Literal

from state_schemas.codec import Decoder
from state_schemas.config import Link
from state_schemas.outputs import Proximity
from state_schemas.people import Consent, Friendship, Notice, Position, Sighting
from state_schemas.record import replace
from state_schemas.times import DAY_MS, NEVER, to_iso
from udfs.device.addressed import Addressed
from udfs.geometry.earth import SHORTEST_DEGREE_M, distance_m, hypot
from udfs.naming import name_of
from udfs.people.ordering import Logic
from udfs.storage.pages import Pages

_Type = Literal["friend_nearby", "friend_moved", "friend_departed"]
_Cause = Literal["distance", "expired", "unlinked"]

_SAME_PLACE_M = 200
_LAST_SEEN_MS = 7 * DAY_MS


def _apart_m(one: Position, other: Position) -> float:
    return distance_m(one.lat, one.lon, other.lat, other.lon)


def _least_apart_m(one: Position, other: Position) -> float:
    return _apart_m(one, other) - 2 * hypot(one.sigma_m, other.sigma_m)


def tells(link: Link | None, person_id: str) -> bool:
    """Whether this one of the two may be told of the other."""
    return link is not None and not link.removed and link.told in (None, person_id)


_decode_state = Decoder[Friendship](Friendship)


class Nearness(Logic):
    def __init__(self, key: str, state: bytes, pages: Pages) -> None:
        self.state = _decode_state(state) if state else Friendship()

    def is_empty(self) -> bool:
        return self.state.link is None

    def save(self) -> object:
        return self.state

    def take(self, item: Link | Sighting | Consent, now: int) -> list[object]:
        if isinstance(item, Sighting):
            if self.state.link is not None:
                self._sight(item, now)
            return []
        if isinstance(item, Consent):
            return [
                Addressed("cooldown", item.person_id, replace(item, is_given=tells(self.state.link, item.to)))
            ]
        return list(self._relink(item, now))

    def _sight(self, sighting: Sighting, now: int) -> None:
        pair, person_id, position = self.state, sighting.person_id, sighting.position
        if sighting.forgotten:
            pair.last_seen.pop(person_id, None)
        if position is not None:
            pair.positions[person_id] = position
        elif (
            (before := pair.positions.pop(person_id, None))
            and not sighting.forgotten
            and (pair.near or pair.last_seen)
        ):
            pair.last_seen.setdefault(person_id, before)
        pair.review_at, pair.ts = now, max(pair.ts, sighting.ts)

    def _relink(self, item: Link, now: int) -> Iterator[Proximity | Addressed]:
        pair = self.state
        if pair.link:
            for person_id, to in ((item.a, item.b), (item.b, item.a)):
                if not tells(item, to):
                    yield Addressed("cooldown", person_id, Consent(now, person_id, to, is_given=False))
        if item.removed:
            if pair.link and pair.near:
                pair.ts = now
                yield from self._tell(pair.link, "friend_departed", "unlinked", None, now)
            self.state = Friendship()
        else:
            if pair.link and pair.near and pair.link.told != item.told:
                # The link's direction changed. Send a departure, or someone who is no longer told would see the friend
                # as near for ever.
                pair.ts = now
                yield from self._tell(pair.link, "friend_departed", "unlinked", None, now)
            pair.link, pair.review_at, pair.ts = item, now, now

    def deadline(self) -> int:
        pair = self.state
        due = pair.review_at
        for seen in pair.last_seen.values():
            due = min(due, seen.expires_at + _LAST_SEEN_MS)
        return due

    def expire(self, now: int) -> Iterator[Proximity | Addressed]:
        pair, link = self.state, self.state.link
        assert link
        pair.review_at = NEVER
        if pair.last_seen and not self._is_unchanged(link, now):
            pair.last_seen = {}
        if len(pair.positions) < 2:
            if pair.near:
                yield from self._tell(link, "friend_departed", "expired", None, now)
            return
        one, other = pair.positions[link.a], pair.positions[link.b]
        if not pair.near and abs(one.lat - other.lat) * SHORTEST_DEGREE_M > link.near_m:
            return
        apart_m = _apart_m(one, other)
        # The gap between `near_m` and `far_m` absorbs ordinary error. Vague positions must pass the threshold by the
        # excess.
        doubt_m = max(0.0, 2 * hypot(one.sigma_m, other.sigma_m) - (link.far_m - link.near_m) / 2)
        step_m = 100 if link.near_m >= 1000 else 10
        rounded_m = max(round(apart_m / step_m), 1) * step_m
        if not pair.near:
            if apart_m + doubt_m < link.near_m:
                yield from self._tell(link, "friend_nearby", "distance", rounded_m, now)
        elif apart_m - doubt_m > link.far_m:
            yield from self._tell(link, "friend_departed", "distance", rounded_m, now)
        elif abs(apart_m - pair.told_m) >= step_m and rounded_m != pair.told_m:
            if now < (due := pair.told_at + round(link.moved_s * 1000)):
                pair.review_at = due
            else:
                yield from self._tell(link, "friend_moved", "distance", rounded_m, now)

    def _is_unchanged(self, link: Link, now: int) -> bool:
        """Whether the two may still be together where they were when a position expired.

        That holds if the person who expired is still unseen or is back at the same place, and the other is not far from
        it.
        """
        # Allow a generous distance, because a sleeping phone wakes only after it has moved some way.
        same_place_m = max(_SAME_PLACE_M, link.far_m - link.near_m)
        return all(
            now < seen.expires_at + _LAST_SEEN_MS
            and all(
                _least_apart_m(seen, position) <= (same_place_m if whose == person_id else link.far_m)
                for whose, position in self.state.positions.items()
            )
            for person_id, seen in self.state.last_seen.items()
        )

    def _tell(
        self, link: Link, kind: _Type, cause: _Cause, rounded_m: int | None, now: int
    ) -> Iterator[Proximity | Addressed]:
        pair = self.state
        pair.near, pair.told_m, pair.told_at = kind != "friend_departed", rounded_m or 0, now
        arrives = kind == "friend_nearby" and not pair.last_seen
        if cause != "expired":
            pair.last_seen = {}
        for person_id, friend_id in ((link.a, link.b), (link.b, link.a)):
            if not tells(link, person_id):
                continue
            event_id = name_of(kind, person_id, friend_id, now)
            yield Proximity(
                id=event_id,
                type=kind,
                person_id=person_id,
                friend_id=friend_id,
                distance_m=rounded_m,
                cause=cause,
                ts=to_iso(pair.ts),
                issued_at=to_iso(now),
            )
            if arrives:
                fields = {"person_id": person_id, "friend_id": friend_id, "distance_m": rounded_m}
                cooldown_ms = round(link.cooldown_s * 1000)
                notice = Notice(
                    now,
                    person_id,
                    (friend_id, 0),
                    friend_id,
                    kind,
                    event_id,
                    pair.ts,
                    cooldown_ms,
                    None,
                    fields,
                    subject_kind="person",
                )
                yield Addressed("cooldown", person_id, notice)
