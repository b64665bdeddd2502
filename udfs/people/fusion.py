"""FUSE: one position for a person, from the device that they have with them, told to each of their links."""

from collections.abc import Iterator

from state_schemas.codec import Decoder
from state_schemas.config import Forget, Link, Pause
from state_schemas.people import Carried, PageIndex, Person, Position, Sighting
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.device.addressed import Addressed, pair_key
from udfs.geometry.earth import distance_m
from udfs.people.friends import Friends
from udfs.people.ordering import Logic
from udfs.storage.pages import Pages

_SAME_PLACE_M = 200
_STILL_MS = 300_000
"""The carrier is the device that the person is taken to have with them. If it has not moved for this long, a device
that has moved takes its place."""
_QUIET_MS = 60_000
_MISSED_LEGS = 2.5
"""A moving carrier that reports seldom keeps its role for this many of its intervals, so as not to lose it between
fixes."""
_LONG_LEG_MS, _LONG_LEG_M = 300_000, 2000
"""A move normally takes two fixes to confirm. After a leg this long, one is enough, because the next may be hours away.
"""
_KEPT_MS = 12 * 3_600_000
"""How long a device is remembered after its position expires.

This shows whether it has moved when it wakes. It also keeps a silent carrier in its role, so that the person's position
becomes unknown instead of jumping to a phone that was left at home.
"""
_TELL_EVERY_MS = 10_000
_AGEING_MPS = 1


def _apart_m(one: Position, other: Position) -> float:
    return distance_m(one.lat, one.lon, other.lat, other.lon)


def _same_place(one: Position, other: Position) -> bool:
    return _apart_m(one, other) <= _SAME_PLACE_M + 3 * max(one.sigma_m, other.sigma_m)


def _is_long_leg(start: Position, end: Position) -> bool:
    far_m = _LONG_LEG_M + 3 * max(start.sigma_m, end.sigma_m)
    return end.ts - start.ts >= _LONG_LEG_MS and _apart_m(start, end) > far_m


def _gives_way_at(carrier: Carried) -> int:
    """The time after which a move by another device makes that device the carrier."""
    position = carrier.position
    due = position.ts + round(_MISSED_LEGS * carrier.leg_ms) if carrier.leg_ms else BEGINNING_OF_TIME
    return max(min(carrier.moved_ts + _STILL_MS, position.ts + _QUIET_MS), min(due, position.expires_at))


_decode_state = Decoder[Person](Person)


class Fusion(Logic):
    def __init__(self, key: str, state: bytes, pages: Pages) -> None:
        self.person_id, self.state = key, _decode_state(state) if state else Person()
        self.state.index = self.state.index or PageIndex()
        self._friends = Friends(self.state.index, pages)
        while self.state.friends:
            friend_id, near_m = self.state.friends.popitem()
            self._friends.put(friend_id, near_m)

    def is_empty(self) -> bool:
        return not (self._friends or self.state.devices or self.state.paused)

    def save(self) -> object:
        self._friends.save()
        return self.state

    def take(self, item: Position | Link | Forget | Pause, now: int) -> Iterator[Addressed]:
        person = self.state
        if isinstance(item, Position):
            self._note(item)
            yield from self.expire(now)
            if item.expires_at == item.at:
                for friend_id in self._friends.ids():
                    yield self._sighting(friend_id, now, BEGINNING_OF_TIME, forgotten=True)
        elif isinstance(item, Pause):
            person.paused = item.paused
            yield from self.expire(now)
        elif isinstance(item, Forget):
            for friend_id in self._friends.ids():
                a, b = sorted((self.person_id, friend_id))
                yield Addressed(
                    "proximity", pair_key(a, b), Link(a, b, removed=True, starts_at=now, order=NEVER)
                )
            self._friends.clear()
            self.state = Person(sightings=person.sightings, index=person.index)
        else:
            friend_id = item.b if item.a == self.person_id else item.a
            if item.a == self.person_id:
                yield Addressed("proximity", pair_key(item.a, item.b), item)
            if item.removed:
                self._friends.remove(friend_id)
            else:
                self._friends.put(friend_id, item.near_m)
                if person.position:
                    yield self._sighting(friend_id, now, person.position.ts)

    def deadline(self) -> int:
        person = self.state
        due = NEVER
        for device_id in person.devices:
            due = min(due, self._dropped_at(device_id))
        if person.position:
            due = min(due, person.position.expires_at)
        return min(due, person.told_at + _TELL_EVERY_MS) if self._is_news() else due

    def expire(self, now: int) -> Iterator[Addressed]:
        person, before = self.state, self.state.position
        for device_id in [device_id for device_id in person.devices if self._dropped_at(device_id) <= now]:
            del person.devices[device_id]
        chosen = self._choose(now)
        person.position = position = None if person.paused else chosen
        if not self._is_news() or self._can_wait(now):
            return
        person.told, person.told_at = position, now
        ts = position.ts if position else before.ts + now - before.at if before else now
        for friend_id in self._friends.ids():
            yield self._sighting(friend_id, now, ts)

    def _can_wait(self, now: int) -> bool:
        """Whether the update can be delayed, because the move is under 1% of the smallest `near_m` of any link."""
        person = self.state
        if not (person.position and person.told) or now >= person.told_at + _TELL_EVERY_MS:
            return False
        return _apart_m(person.position, person.told) < self._friends.least_near_m() / 100

    def _is_news(self) -> bool:
        position, told = self.state.position, self.state.told
        if position and told:
            return (position.lat, position.lon, position.sigma_m) != (told.lat, told.lon, told.sigma_m)
        return position is not told

    def _sighting(self, friend_id: str, now: int, ts: int, forgotten: bool = False) -> Addressed:
        self.state.sightings += 1
        sighting = Sighting(now, self.person_id, self.state.sightings, ts, self.state.position, forgotten)
        return Addressed("proximity", pair_key(self.person_id, friend_id), sighting)

    def _note(self, position: Position) -> None:
        devices = self.state.devices
        if position.expires_at == position.at:
            if (known := devices.get(position.device_id)) and known.position.ts <= position.ts:
                del devices[position.device_id]
            return
        device = devices.setdefault(position.device_id, Carried(position, position))
        strayed = not _same_place(position, device.rests_at)
        before = device.position
        device.leg_ms = 0 if _same_place(position, before) else position.ts - before.ts
        if strayed and (device.strayed or _is_long_leg(before, position)):
            device.rests_at, device.moved_ts, strayed = position, position.ts, False
        elif not strayed and position.sigma_m < device.rests_at.sigma_m / 2:
            device.rests_at = position
        device.position, device.strayed = position, strayed

    def _dropped_at(self, device_id: str) -> int:
        return self.state.devices[device_id].position.expires_at + (_KEPT_MS if self._friends else 0)

    def _choose(self, now: int) -> Position | None:
        """The freshest and sharpest of the devices that are where the carrier is."""
        person = self.state
        if len(person.devices) == 1:
            for device_id, only in person.devices.items():
                if only.position.expires_at > now:
                    person.carrier = device_id
                    return only.position
        return self._choose_among_several(now)

    def _choose_among_several(self, now: int) -> Position | None:
        person = self.state
        fresh = [device for _, device in sorted(person.devices.items()) if device.position.expires_at > now]
        carrier = person.devices.get(person.carrier or "")
        mover = max(fresh, key=lambda device: (device.moved_ts, -device.position.sigma_m), default=None)
        if carrier and carrier.moved_ts == BEGINNING_OF_TIME and carrier.position.expires_at <= now:
            carrier = None
        if mover and (not carrier or mover.moved_ts > _gives_way_at(carrier)):
            carrier = mover
        person.carrier = carrier.position.device_id if carrier else None
        beside = [
            device.position for device in fresh if carrier and _same_place(device.position, carrier.position)
        ]
        return min(beside, key=lambda one: one.sigma_m - one.ts / 1000 * _AGEING_MPS, default=None)
