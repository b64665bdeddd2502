import random

from job.config_report import push_lines
from job.fence_plan import Schedule
from job.readers.fences import FenceFile
from state_schemas.config import LEAD_MS
from state_schemas.settings import Settings
from state_schemas.times import DAY_MS, from_iso, to_iso
from tests.kafka.circles import circle
from udfs.config_messages import decode_config, encode_config
from udfs.fences.parse import parse_fence

DAY_0 = from_iso("2030-01-01")


def day(number):
    return DAY_0 + number * DAY_MS


class Depot:
    """One fence's log. A version is known by its radius, and None is no fence."""

    def __init__(self):
        self.records, self.now = [], DAY_0

    def schedule(self):
        return Schedule(self.records, self.now + LEAD_MS, Settings())

    def push(self, radii, prune=False):
        found = FenceFile()
        for number, radius_m in radii.items():
            features = [circle("depot", radius_m, Effective_At=to_iso(day(number)), removed=not radius_m)]
            found.fences.append(parse_fence("depot", features))
            found.features.append(features)
        steps = self.schedule().push(found, prune)
        self.said = list(push_lines(steps, self.schedule(), {"depot"}))[:-1]
        return self.log(steps)

    def remove(self, number=0):
        return self.log(self.schedule().remove("depot", day(number)))

    def log(self, steps):
        for step in steps:
            self.records += decode_config(encode_config(step.message), self.now, "")
        self.now += 1000
        return len(steps)

    def radii(self, days=range(5)):
        schedule = self.schedule()
        fences = (schedule.at("depot", day(number) + DAY_MS // 2) for number in days)
        return [fence and fence.parts[0].reach_m for fence in fences]


def test_of_a_files_history_only_the_present_and_the_future_are_pushed_and_only_once():
    depot, history = Depot(), {3: 400, -1: 200, -2: 100, 2: 300, 4: None}
    assert depot.push(history) == 4
    assert depot.radii() == [200, 200, 300, 400, None]
    assert depot.push(history) == 0
    depot.now = day(3) + 1
    assert depot.push(history) == 0


def test_a_scheduled_version_outlives_a_push_unless_it_is_pruned():
    depot = Depot()
    depot.push({0: 100, 2: 300})
    depot.push({0: 200})
    assert depot.said == ["change     depot: shape", f"keep       depot: its version from {to_iso(day(2))}"]
    assert depot.radii() == [200, 200, 300, 300, 300]
    depot.push({0: 200}, prune=True)
    assert depot.said == [f"cancel     depot: its version from {to_iso(day(2))}"]
    assert depot.radii() == [200] * 5


def test_a_cancelled_version_does_not_remove_the_fence_that_is_pushed_afterwards():
    depot = Depot()
    depot.push({0: 100, 2: 300})
    depot.remove()
    assert depot.radii() == [None] * 5
    depot.push({0: 200})
    assert depot.said == ["add        depot"]
    assert depot.radii() == [200] * 5


def test_any_run_of_edits_matches_a_plain_list_of_days():
    chance = random.Random(3)
    for _ in range(60):
        depot, days = Depot(), [None] * 5
        for _ in range(6):
            if chance.random() < 0.25:
                first = chance.randrange(5)
                days[first:] = [None] * (5 - first)
                depot.remove(first)
            else:
                radii = {n: chance.choice([100, 200, 300, None]) for n in chance.sample(range(5), 2)}
                prune = chance.random() < 0.3
                kept = {} if prune else {n: days[n] for n in range(1, 5) if days[n] != days[n - 1]}
                for number, radius_m in sorted((kept | radii).items()):
                    if number >= min(radii):
                        days[number:] = [radius_m] * (5 - number)
                depot.push(radii, prune)
                assert depot.push(radii, prune) == 0
            assert depot.radii() == days
