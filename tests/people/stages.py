"""Drives the stages after TRACK as Flink does."""

import random
from collections import defaultdict

from state_schemas.codec import encode
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from tests.operators import Runtime
from tests.story import HOUR, Replay, ms
from udfs.device.addressed import Addressed, addressed_of
from udfs.people.cooldown import Cooldown
from udfs.people.fusion import Fusion
from udfs.people.nearness import Nearness
from udfs.people.ordering import Stage, Wanted
from udfs.sites.site import SiteLogic

END = NEVER - 1
"""In a live job, NEVER itself would be a drain."""


class OneKey(Runtime):
    def __init__(self, stage, logic, key, ends_at=NEVER, inbox=None):
        super().__init__(lambda store: Stage(store, stage, logic, ends_at))
        self.key = key
        self.store.set_cell(key, 0, inbox and encode(inbox))

    def advance(self, horizon, items):
        return self.batch([(self.key, encode(items))], min(horizon, END))

    @property
    def is_empty(self):
        store = self.checkpoint()
        return not (store.cells or store.pages[self.key] or store.timers)


class People:
    def __init__(self, trips, fences=(), config=(), until=4 * HOUR, seed=None, faulty=False, settings=None):
        """With a seed, items arrive shuffled and the watermark then moves in random steps.

        A fault in the logic fails the test, unless it is expected to be `faulty`.
        """
        self.outputs = [o for trip in trips for o in Replay(trip, fences, until, settings, config).outputs]
        self.outputs += [p for record in config for p in addressed_of(record)]
        self.left, self.ends_at = {}, NEVER if until is None else ms(until)
        for stage, logic in (
            ("site", SiteLogic),
            ("fuse", Fusion),
            ("proximity", Nearness),
            ("cooldown", Cooldown),
        ):
            by_key = defaultdict(list)
            for output in self.outputs:
                if isinstance(output, Addressed) and output.stage == stage:
                    by_key[output.key].append(output.item)
            for key, items in sorted(by_key.items()):
                self._run(stage, logic, key, items, random.Random(seed) if seed is not None else None)
        assert faulty or self.stream("rejected", reason="internal_error") == []

    def _run(self, stage, logic, key, items, rng):
        job = OneKey(stage, logic, key, self.ends_at)
        steps = [(END, items)]
        if rng:
            steps = [(BEGINNING_OF_TIME, [item]) for item in rng.sample(items, len(items))]
            steps += [(at, []) for at in sorted(rng.sample(range(ms(0), ms(2 * HOUR)), 50))] + [(END, [])]
        for horizon, arriving in steps:
            self.outputs += job.advance(horizon, arriving)
            if rng and rng.random() < 0.3:
                job.restore()
        if not job.is_empty:
            self.left[stage, key] = job.store.cell(key, 0)

    def stream(self, name, **where):
        records = [output for output in self.outputs if getattr(output, "stream", None) == name]
        return [r for r in records if all(getattr(r, field) == value for field, value in where.items())]

    def told(self, person_id):
        """A person's proximity events but for `friend_moved`, as `nearby` or `departed:expired`."""
        events = [e for e in self.stream("proximity", person_id=person_id) if e.type != "friend_moved"]
        return [e.type.removeprefix("friend_") + f":{e.cause}" * (e.cause != "distance") for e in events]

    @property
    def alerts(self):
        return [alert.type.removeprefix("geofence_") for alert in self.stream("alerts")]

    @property
    def wanted(self):
        return [output for output in self.outputs if isinstance(output, Wanted)]
