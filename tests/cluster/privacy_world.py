"""A small world in which devices change hands at random, with its own record of what is whose.

It acts only through the gateway's routes and socket. Its record is kept by the rules as the docs give them, and uses
none of the product's code.
"""

import json
import math
import random
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote

from websockets.exceptions import ConnectionClosed

from state_schemas.times import from_iso, to_iso
from tests.cluster.deployment import now_ms
from tests.gateway.calls import together, token_for
from tests.gateway.served import soon
from tests.story import Place, circle

OUTSIDE_M = 110
BRISK = {"radius_m": 50, "confirm_n": 1, "confirm_m": 1, "cooldown_s": 0, "provisional": False}


@dataclass(eq=False)
class Person:
    """Whoever gets the same id after a forget is another `Person`."""

    id: str
    token: str
    http: object
    socket: object
    messages: list = field(default_factory=list)
    pauses: list = field(default_factory=list)
    is_forgotten: bool = False

    def listen(self):
        with suppress(TimeoutError, ConnectionClosed):
            while True:
                self.messages.append(json.loads(self.socket.recv(0)))

    def heard(self, stream):
        return [message["data"] for message in self.messages if message["stream"] == stream]


class World:
    def __init__(self, served, seed):
        self.served, self.admin, self.rng = served, served.http, random.Random(seed)
        self.place, self.yard = Place(lon=seed), f"yard-{seed}"
        self.names = [f"{name}-{seed}" for name in ("ann", "bob", "cy")]
        self.tablet = f"tablet-{seed}"
        self.shared = [self.tablet, self.names[1]]  # One device has the id of a person.
        self.people, self.everyone = {}, []
        self.roster, self.holder = {}, {}
        """By device: whom the roster names, and whose a fix is that names nobody."""
        self.fixes = defaultdict(list)
        """By device: each fix's time, and whose it is."""
        self.links = defaultdict(list)
        """By pair of people: the periods in which they were linked."""
        self.is_inside, self.steps = defaultdict(bool, {self.tablet: True}), []

    def run(self, count):
        self.admin.put(f"/v1/fences/{self.yard}", json=self._fence(self.yard)).raise_for_status()
        together(*(lambda name=name: self._join(name) for name in self.names))
        self.tablet_of = self.people[self.names[0]]
        self.tablet_token = self.served.client(
            token_for(self.served, "device", self.tablet, person_id=self.names[0])
        )
        self.fleet = self.served.client(token_for(self.served, "fleet"))
        self.link(*self.names[:2])
        edits = [self.hand_over] * 4 + [self.link, self.link, self.pause, self.forget]
        for _ in range(count):
            for step in (self.rng.choice(edits), self.send, self.send):
                step()
                self._look_at_devices()
        return self

    def _fence(self, name, **more):
        return circle(name=name, place=self.place, **BRISK | more)

    def _join(self, name):
        token = token_for(self.served, "person", name)
        socket = self.served.subscribe(token, stream="fixes,events,corrections,alerts,proximity")
        self.people[name] = person = Person(name, token, self.served.client(token), socket)
        self.everyone.append(person)
        # The administrator may name others who have not agreed, and they must not be told.
        home = self._fence("home", owner=name, notify=self.names, secret=token[:8])
        self.admin.put("/v1/fences/home", json=home).raise_for_status()

    def _someone(self):
        return self.people[self.rng.choice(self.names)]

    # The steps

    def hand_over(self):
        device_id, person = self.rng.choice(self.shared), self.rng.choice([self._someone(), None])
        self.steps.append(("hand over", device_id, person and person.id))
        row = {"person_id": person.id} if person else {"name": "Spare"}
        is_news = self.admin.put(f"/v1/devices/{device_id}", json=row).raise_for_status().json()["changed"]
        if is_news and (person or self.roster.get(device_id)):
            self.roster[device_id] = self.holder[device_id] = person

    def link(self, *names):
        a, b = (self.people[name] for name in names or self.rng.sample(self.names, 2))
        periods, path = self.links[frozenset((a, b))], f"/v1/links/{a.id}/{b.id}"
        self.steps.append(("link or unlink", a.id, b.id))
        if periods and periods[-1][1] == math.inf:
            periods[-1][1] = _in_force(a.http.delete(path))
        else:
            a.http.put(path, json={}).raise_for_status()
            asked_at = now_ms()
            assert not b.http.put(path, json={}).json()["pending"]
            periods.append([asked_at, math.inf])

    def pause(self):
        person = self._someone()
        self.steps.append(("pause or resume", person.id))
        path = f"/v1/people/{person.id}/pause"
        if person.pauses and person.pauses[-1][1] == math.inf:
            person.pauses[-1][1] = now_ms()
            person.http.delete(path).raise_for_status()
        else:
            person.pauses.append([_in_force(person.http.put(path)), math.inf])

    def forget(self):
        person = self._someone()
        self.steps.append(("forget", person.id))
        others = [one for one in self.people.values() if one is not person]
        tracks, had = self._tracks(), [self._belongings(one) for one in others]
        at = _in_force(person.http.post("/v1/forget", json={"person_id": person.id}))
        person.is_forgotten = True
        if self.roster.get(self.tablet) is person:
            self.tablet_of = person  # Its token goes with whoever has it.
        assert self._tracks() == {one for one in tracks if self.whose(*one) is not person}
        assert all(self._belongings(one) >= before for one, before in zip(others, had, strict=True))
        for held in (self.roster, self.holder):
            held.update({device_id: None for device_id, one in held.items() if one is person})
        for device_id, listed in self.roster.items():
            self.holder[device_id] = self.holder[device_id] or listed
        for period in (
            period for pair, periods in self.links.items() if person in pair for period in periods
        ):
            period[1] = min(period[1], at)
        self._join(person.id)

    def send(self):
        device_id, person = self.rng.choice(self.shared), self._someone()
        way = self.rng.choice(["a person", "the tablet", "the fleet", "the fleet", "the fleet, naming them"])
        self.steps.append(("send", way, device_id, person.id))
        fields = {"device_id": device_id}
        if way == "a person":
            http = person.http
            device_id = device_id if self.roster.get(device_id) is person else f"{person.id}/{device_id}"
        elif way == "the tablet" and not self.tablet_of.is_forgotten:
            http, device_id, fields = self.tablet_token, self.tablet, {}
            named = self.roster.get(device_id, self.tablet_of)
            person = named or self.holder.get(device_id)
        elif way == "the fleet, naming them":
            http, fields = self.fleet, fields | {"person_id": person.id}
        else:
            http, person = self.fleet, self.holder.get(device_id)
        self.holder[device_id] = person
        was_inside = self.is_inside[device_id]
        # The tablet begins inside and stays for a turn, so that its next holder may end a visit that another began.
        self.is_inside[device_id] ^= self.rng.random() < 0.8 and not (
            was_inside and not self.fixes[device_id]
        )
        for is_inside in (was_inside, was_inside, *[self.is_inside[device_id]] * 2):
            lon, lat = self.place.lonlat(0 if is_inside else OUTSIDE_M, 0)
            time.sleep(0.3)  # The job would not believe a device that moved any faster.
            self.fixes[device_id].append((ts := now_ms(), person))
            fix = fields | {"ts": to_iso(ts), "lat": lat, "lon": lon, "accuracy_m": 3}
            answer = http.post("/v1/fixes", json=fix)
            assert answer.status_code == 202, (answer.text, self.steps)
        soon(
            lambda: (self._device(self.admin, device_id).json().get("position") or {}).get("ts") == to_iso(ts)
        )

    # What it knows, and what it is shown

    def whose(self, device_id, ts):
        """Whose the device's last fix by that time was."""
        return next((one for at, one in reversed(self.fixes[device_id]) if at <= from_iso(ts)), None)

    def may_be_told(self, reader, name, since, until):
        """Whether they were linked, with the other not paused, at some moment of that period."""
        return any(
            max(since, start) <= min(until, end)
            and not any(begin < max(since, start) and min(until, end) < over for begin, over in other.pauses)
            for other in self.everyone
            if other.id == name
            for start, end in self.links[frozenset((reader, other))]
        )

    def _device(self, http, device_id):
        return http.get(f"/v1/devices/{quote(device_id, safe='')}")

    def _look_at_devices(self):
        for person in self.people.values():
            person.listen()
            for device_id in list(self.holder):
                answer = self._device(person.http, device_id)
                assert (answer.status_code != 403) == (self.holder[device_id] is person), (
                    device_id,
                    self.steps,
                )
                if answer.is_success:
                    shown = answer.json()
                    assert not shown["position"] or self.whose(device_id, shown["position"]["ts"]) is person
                    assert all(visit["person_id"] == person.id for visit in shown["visits"])

    def _tracks(self):
        return {
            (device_id, fix["ts"])
            for device_id in list(self.fixes)
            for fix in self.admin.get(f"/v1/devices/{quote(device_id, safe='')}/track").json()["fixes"]
        }

    def _belongings(self, person):
        get = person.http.get
        return {
            *(visit["visit_id"] for visit in get("/v1/visits").json()["visits"]),
            *(place["id"] for place in get("/v1/fences").json()["features"]),
            *(row["device_id"] for row in get("/v1/devices").json()["devices"]),
        }


def _in_force(answer):
    return from_iso(answer.raise_for_status().json()["in_force_at"])
