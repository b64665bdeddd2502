"""PROXIMITY: the state machine of two linked people. Every transition is in this file.

    apart ──── below near_m ────► near ──┐ the rounded distance changes: `friend_moved`
      ▲                            │ ◄───┘
      └── above far_m, expired or unlinked

Both people's news of one instant is taken before the pair is reviewed.
"""

from collections.abc import Iterator
from math import hypot
from typing import ClassVar, Literal

from state_schemas.codec import Decoder
from state_schemas.config import Link
from state_schemas.outputs import Proximity
from state_schemas.people import Friendship, Notice, Sighting
from state_schemas.times import NEVER, to_iso
from udfs.geometry.earth import distance_m
from udfs.stages.parcels import Parcel
from udfs.tracking.records import name_of

_Type = Literal["friend_nearby", "friend_moved", "friend_departed"]
_Cause = Literal["distance", "expired", "unlinked"]


class Pair:
    decode: ClassVar[Decoder[Friendship]] = Decoder(Friendship)

    def __init__(self, key: str, state: Friendship | None) -> None:
        self.state = state or Friendship()

    def is_empty(self) -> bool:
        return self.state.link is None

    def take(self, item: Link | Sighting, now: int) -> Iterator[Proximity | Parcel]:
        pair = self.state
        if isinstance(item, Sighting):
            if pair.link is None:
                return
            pair.positions.pop(item.person_id, None)
            if item.position:
                pair.positions[item.person_id] = item.position
            pair.review_at, pair.ts = now, max(pair.ts, item.ts)
        elif item.removed:
            if pair.link and pair.near:
                pair.ts = now
                yield from self._tell(pair.link, "friend_departed", "unlinked", None, now)
            self.state = Friendship()
        else:
            pair.link, pair.review_at, pair.ts = item, now, now

    def deadline(self) -> int:
        return self.state.review_at

    def expire(self, now: int) -> Iterator[Proximity | Parcel]:
        pair, link = self.state, self.state.link
        assert link
        pair.review_at = NEVER
        if len(pair.positions) < 2:
            if pair.near:
                yield from self._tell(link, "friend_departed", "expired", None, now)
            return
        one, other = pair.positions[link.a], pair.positions[link.b]
        apart_m = distance_m(one.lat, one.lon, other.lat, other.lon)
        # The band absorbs ordinary error. Vague positions must clear it by what it cannot.
        doubt_m = max(0, 2 * hypot(one.sigma_m, other.sigma_m) - (link.far_m - link.near_m) / 2)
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

    def _tell(
        self, link: Link, kind: _Type, cause: _Cause, rounded_m: int | None, now: int
    ) -> Iterator[Proximity | Parcel]:
        pair = self.state
        pair.near, pair.told_m, pair.told_at = kind != "friend_departed", rounded_m or 0, now
        for person_id, friend_id in ((link.a, link.b), (link.b, link.a)):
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
            if kind == "friend_nearby":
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
                )
                yield Parcel("cooldown", person_id, notice)
