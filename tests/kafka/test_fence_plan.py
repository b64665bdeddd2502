import json
import random

from job.kafka.config_log import Entry
from state_schemas.config import LEAD_MS
from state_schemas.settings import Settings
from state_schemas.times import DAY_MS, from_iso, to_iso
from steadfence.editing.plan import Schedule
from steadfence.editing.report import push_lines
from steadfence.readers.fences import FenceFile, read_fences
from tests.kafka.circles import circle
from udfs.config.messages import encode_config, fence_message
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
            self.records.append(Entry("config", len(self.records), self.now, encode_config(step.message)))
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


def test_a_scheduled_version_that_changes_nothing_yet_ends_one_that_is_put_before_it():
    depot = Depot()
    depot.push({0: 100})
    depot.push({2: 100})
    assert depot.said == [f"schedule   depot from {to_iso(day(2))}: the same as before then"]
    depot.push({1: 500})
    assert depot.radii() == [100, 500, 100, 100, 100]


def test_a_removal_that_is_pushed_before_its_fence_holds():
    depot = Depot()
    depot.push({3: None})
    depot.push({1: 100})
    assert depot.radii() == [None, 100, 100, None, None]


def logged(*features):
    payloads = (encode_config(fence_message(feature["id"], [feature])) for feature in features)
    return [Entry("config", offset, DAY_0 - DAY_MS, payload) for offset, payload in enumerate(payloads)]


def test_records_of_other_writers_all_count_and_one_that_cancels_is_known_by_what_it_does():
    now, later = circle("depot", 100), circle("depot", 100, effective_at=to_iso(day(2)))
    for between, radii in (
        ([], [100, 500, 100]),
        ([circle("depot", 300, effective_at=to_iso(day(2)))], [100, 500, 500]),
    ):
        depot = Depot()
        depot.records = logged(now, *between, later)
        depot.push({1: 500})
        assert depot.radii(range(3)) == radii


def test_fences_that_the_first_release_numbered_keep_their_numbers_and_no_other_file_takes_them(tmp_path):
    def steps(*radii, **properties):
        (tmp_path / "f.json").write_text(json.dumps([circle(None, radius, **properties) for radius in radii]))
        found = read_fences(tmp_path / "f.json")
        schedule = Schedule(logged(circle("1", 100), circle("2", 200)), DAY_0, Settings())
        schedule.keep_numbers(found)
        return [(step.key[:7], bool(step.before)) for step in schedule.push(found, prune=False)]

    assert steps(100, 200) == steps(200, 100) == []
    assert steps(200, devices=[]) == [("2", True)]
    assert steps(300) == [("f.json:", False)]


def test_any_run_of_edits_matches_a_plain_table_of_what_was_asked_for():
    chance = random.Random(3)
    for _ in range(100):
        depot, asked = Depot(), {0: None}
        for _ in range(6):
            if chance.random() < 0.25:
                first = chance.randrange(5)
                asked = {n: radius_m for n, radius_m in asked.items() if n < first} | {first: None}
                depot.remove(first)
            else:
                radii = {n: chance.choice([100, 200, 300, None]) for n in chance.sample(range(5), 2)}
                prune = chance.random() < 0.3
                asked = {n: radius_m for n, radius_m in asked.items() if n < min(radii) or not prune} | radii
                depot.push(radii, prune)
                assert depot.push(radii, prune) == 0
            assert depot.radii() == [asked[max(n for n in asked if n <= today)] for today in range(5)]
