"""Tracks and fences in metres east and north of one origin, and a driver that stands where Flink does."""

import math
import random
from collections import defaultdict
from itertools import groupby

import pyproj

from state_schemas.codec import Decoder, encode
from state_schemas.config import LEAD_MS, Clock, Forget, Retune
from state_schemas.device import Device, Slot
from state_schemas.fixes import Delivery, Fix
from state_schemas.outputs import Event, Overdue
from state_schemas.own import Claim
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, NEVER, from_iso, to_iso
from tests.operators import Runtime
from udfs.device.addressed import Addressed
from udfs.device.context import Tally
from udfs.device.operator import DEVICE, Tracker
from udfs.device.scheduler import Scheduler
from udfs.device.watcher import Watcher
from udfs.fences.parse import parse_fence
from udfs.naming import INTERNAL_ERROR
from udfs.people.owner import CLAIM_EVERY_MS, for_owners, is_broadcast
from udfs.people.owners import Owners
from udfs.storage.pages import Draft

START = from_iso("2024-05-06T08:00:00Z")
HOUR = 3600
DAY = 24 * HOUR


def ms(seconds):
    return START + round(seconds * 1000)


def seconds(stamp):
    return (from_iso(stamp) - START) / 1000


class Place:
    def __init__(self, lat=52.0, lon=5.0):
        self._projection = pyproj.Proj(proj="aeqd", lat_0=lat, lon_0=lon, ellps="WGS84")

    def lonlat(self, x, y):
        return list(self._projection(x, y, inverse=True))


HOME = Place()


def feature(name, kind, coordinates, at=None, **properties):
    if at is not None:
        properties["effective_at"] = to_iso(ms(at))
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "id": name, "geometry": geometry, "properties": properties}


def circle(radius_m=100, x=0, y=0, name="depot", place=HOME, **properties):
    return feature(name, "Point", place.lonlat(x, y), radius_m=radius_m, **properties)


def polygon(*rings, name="depot", place=HOME, **properties):
    closed = [[place.lonlat(*corner) for corner in [*ring, ring[0]]] for ring in rings]
    return feature(name, "Polygon", closed, **properties)


def box(west, south, east, north):
    return [(west, south), (east, south), (east, north), (west, north)]


def removal(at, name="depot"):
    return circle(name=name, at=at, removed=True)


class Trip:
    """One device's fixes. Each step starts where and when the one before it ended."""

    def __init__(self, device_id="van", place=HOME, seed=0, **usual):
        """With `scatter_m`, here or in a step, each fix is off by that σ."""
        self._noise = random.Random(seed)
        self.device_id, self.place, self.usual = device_id, place, {"accuracy_m": 8.0} | usual
        self.t = self.x = self.y = 0.0
        self.fixes = []

    def fix(self, x, y=0, after=1, late=0, **fields):
        self.t, self.x, self.y = self.t + after, x, y
        given = {"ts": ms(self.t), "received_at": ms(self.t + late)} | self.usual | fields
        scatter_m = given.pop("scatter_m", 0)
        lon, lat = self.place.lonlat(self._noise.gauss(x, scatter_m), self._noise.gauss(y, scatter_m))
        self.fixes.append(Fix(lat=lat, lon=lon, **given))
        return self

    def park(self, x, y=0, seconds=20, every=1, **fields):
        for _ in range(round(seconds / every)):
            self.fix(x, y, every, **fields)
        return self

    def drive(self, x, y=0, speed=10, every=1, **fields):
        x0, y0 = self.x, self.y
        steps = math.ceil(math.hypot(x - x0, y - y0) / speed / every)
        for n in range(1, steps + 1):
            self.fix(x0 + (x - x0) * n / steps, y0 + (y - y0) * n / steps, every, **fields)
        return self

    def wait(self, seconds):
        self.t += seconds
        return self


def phone_of(name, **usual):
    """A person's one device, which has their id. That makes it no more theirs than any other id would."""
    return Trip(name, **{"person_id": name} | usual)


def config_of(fences, settings=None):
    records = [parse_fence(fence["id"], [fence]).fence for fence in fences]
    return [Retune(settings or Settings()), *sorted(records, key=lambda record: record.starts_at)]


class Counting(Watcher):
    turns = 0

    def did(self, outputs, slot, now, is_gone):
        self.turns += 1

    def behind_watermark(self, count):
        raise AssertionError("a fix came behind the watermark")


class Driver:
    """OWNER and TRACK, for one device."""

    def __init__(self, device_id, ends_at, faulty=False):
        self.device_id, self.ends_at, self._faulty = device_id, ends_at, faulty
        self.outputs, self.tally, self._claimed, self._watcher = [], Tally(), set(), Counting()
        self.overdue = []
        """What came out only after the watermark had passed its time."""
        self._owners = Runtime(lambda store: Owners(store, list(store.shared.values()), ends_at))
        self.track = Runtime(self._tracker)

    def _tracker(self, store):
        tracker = Tracker(store, list(store.shared.values()), self._watcher, self.ends_at)
        tracker.tally = self.tally
        return tracker

    def restore(self):
        """As after a crash: all that is not stored is gone."""
        self._owners.restore()
        self.track.restore()

    def drop_caches(self):
        """As an upgrade may."""
        if self.stored:
            device = Decoder(Slot)(self.stored).device
            device.track.clearing = None
            self.track.store.set_cell(self.device_id, DEVICE, encode(Slot(device)))
        self.restore()

    def configure(self, records):
        for record in filter(is_broadcast, records):
            self.track.operator.take_shared(encode(record))
        for record in records:
            if isinstance(record, Forget) and record.kind == "device":
                self._owners.operator.take_shared(encode(record))
            self._to_owners([(key, encode([own])) for key, own in for_owners(record, START)])

    def _to_owners(self, records, watermark=BEGINNING_OF_TIME):
        for product in self._owners.batch(records, watermark if self.ends_at == NEVER else BEGINNING_OF_TIME):
            if not isinstance(product, Delivery):
                self.outputs.append(product)
            elif product.device_id == self.device_id:
                self._note(self.track.batch([(self.device_id, encode(product))]))

    def claim(self, fixes):
        for fix in fixes:
            if (
                fix.person_id
                and (claim := (fix.person_id, fix.received_at // CLAIM_EVERY_MS)) not in self._claimed
            ):
                self._claimed.add(claim)
                self._to_owners([(claim[0], encode([Claim(self.device_id, fix.received_at)]))])

    def deliver(self, fixes):
        self.claim(fixes)
        self._note(self.track.batch([(self.device_id, encode(Delivery(self.device_id, fixes)))]))

    def pass_time(self, horizon):
        passed, had = self.track.watermark, len(self.outputs)
        self._to_owners([], horizon)
        self._note(self.track.batch([], horizon))
        self.overdue += [
            output
            for output in self.outputs[had:]
            if (output.item.at if isinstance(output, Addressed) else from_iso(output.issued_at)) <= passed
        ]

    def _note(self, outputs):
        self.outputs += outputs
        assert self._faulty or not [one for one in outputs if getattr(one, "reason", "") == INTERNAL_ERROR]

    # What a checkpoint holds

    @property
    def stored(self):
        return self.track.checkpoint().cell(self.device_id, DEVICE)

    @property
    def pages(self):
        return self.track.checkpoint().pages[self.device_id]

    @property
    def wake_at(self):
        return self.track.checkpoint().timers.get(self.device_id, NEVER)

    @property
    def broadcast(self):
        return self.track.store.shared

    @property
    def owners(self):
        return {key: value for (key, _), value in self._owners.checkpoint().cells.items()}

    @property
    def wakes(self):
        return self._watcher.turns

    # What came out

    def stream(self, name):
        return [output for output in self.outputs if getattr(output, "stream", None) == name]

    @property
    def events(self):
        return [event for event in self.stream("events") if isinstance(event, Event)]

    @property
    def overdues(self):
        return [event for event in self.stream("events") if isinstance(event, Overdue)]

    @property
    def standing(self):
        return standing(self.events)

    @property
    def kinds(self):
        """The standing events, as `enter`, or `exit:fence_removed` where it was no plain crossing."""
        return [label(event) for event in self.standing]

    @property
    def visits(self):
        """Each standing visit's fence, arrival and departure, in order of arrival."""
        found = {}
        for event in self.standing:
            if event.type != "geofence_dwell":
                found.setdefault(event.visit_id, [event.fence_id]).append(seconds(event.ts))
        return [(*visit, math.inf)[:3] for visit in found.values()]

    @property
    def times(self):
        return [seconds(event.ts) for event in self.standing]


class Replay(Driver):
    """As a run on files, where all config is known from the start."""

    def __init__(self, trip, fences, until=4 * HOUR, settings=None, config=(), horizons=None, faulty=False):
        """`horizons(received_at)` is the watermark when a record arrives: by default, just behind it."""
        super().__init__(trip.device_id, NEVER if until is None else ms(until), faulty)
        self.configure([*config_of(fences, settings), *config, Clock(NEVER)])
        self.claim(trip.fixes)
        for received_at, fixes in deliveries(trip):
            self.pass_time(horizons(received_at) if horizons else received_at - 1)
            self.deliver(fixes)
        # A live job has no end, so it is given long enough for all that is due.
        self.pass_time(NEVER - 1 if until else ms(trip.t + 30 * DAY))


class Live(Driver):
    """As the live job: it learns of each config record only when that is logged, polls, prunes and restores."""

    def __init__(self, trip, log, until, step_s, restore_every=0):
        """`log` holds the time and the record of each edit. The watermark moves after every `step_s` of input."""
        super().__init__(trip.device_id, NEVER)
        logged = sorted([*log, *deliveries(trip)], key=lambda entry: entry[0], reverse=True)
        for step, horizon in enumerate([*range(ms(0), ms(until), step_s * 1000), ms(until)], 1):
            while logged and logged[-1][0] <= horizon:
                _, record = logged.pop()
                self.deliver(record) if isinstance(record, list) else self.configure([record])
            self.configure([Clock(horizon + LEAD_MS - 1)])
            self.pass_time(horizon)
            if restore_every and step % restore_every == 0:
                self.restore()


def scheduler_for(config, ends_at=NEVER):
    """One device's, with no operator around it."""
    scheduler = Scheduler(config, ends_at)
    scheduler.turn_to("van", Device(), Draft({}), config)
    return scheduler


def deliveries(trip):
    in_order = sorted(trip.fixes, key=lambda fix: fix.received_at)
    return [(at, list(fixes)) for at, fixes in groupby(in_order, lambda fix: fix.received_at)]


def label(event):
    kind = event.type.removeprefix("geofence_")
    return kind if kind == "dwell" or event.cause == "crossing" else f"{kind}:{event.cause}"


def standing(events):
    retracted = {event.retracts for event in events}
    kept = [event for event in events if not (event.id in retracted or event.retracts or event.confirms)]
    return sorted(kept, key=lambda event: (event.ts, event.seq))


def assert_promises(events):
    """What holds of any device's events."""
    assert len({event.id for event in events}) == len(events)
    retracted = [event.retracts for event in events if event.retracts]
    assert len(set(retracted)) == len(retracted)
    assert set(retracted) <= {event.id for event in events}
    confirmed = [event.confirms for event in events if event.confirms]
    assert len(set(confirmed)) == len(confirmed)
    for event in events:
        if event.provisional:
            first, *later = [e for e in events if event.id in (e.confirms, e.retracts)]
            # Only a backlog or a later fix's evidence may overturn what was confirmed.
            assert all(
                first.confirms and e.reason in ("backlog", "left_earlier", "min_stay", "stray") for e in later
            )
    assert all(event.ts <= event.issued_at for event in events)
    assert [event.issued_at for event in events] == sorted(event.issued_at for event in events)
    assert all((event.duration_s or 0) >= 0 for event in events)
    open_visits = defaultdict(lambda: None)
    for event in standing(events):
        enter = open_visits[event.owner, event.fence_id]
        assert (enter is None) == (event.type == "geofence_enter"), event
        assert enter is None or enter.visit_id == event.visit_id
        if event.type != "geofence_dwell":
            open_visits[event.owner, event.fence_id] = None if enter else event
