"""One live job and the real `watch` meet a kill in mid-dropout, and then a regional outage."""

import json
import re
import time
from itertools import pairwise
from signal import SIGINT, SIGTERM
from types import SimpleNamespace

import pytest

from job.kafka.config_log import ConfigLog
from state_schemas.config import Breaker, Valve
from state_schemas.times import from_iso, to_iso
from tests.cluster.deployment import eventually, issued_by, now_ms
from tests.story import box, circle, polygon
from udfs.config.messages import BREAKER_KEY, valve_message

pytestmark = pytest.mark.cluster

SPEED_MPS, ZONE_X, TUNNEL_X = 25, 10_000, 9_950
NORTH, SOUTH = ([f"{region}-{n}" for n in range(12)] for region in ("north", "south"))

# A busy test machine must not widen the step, which a file run would know nothing of.
WATCH = "[watch]\nrefill_s = 10\nclose_after_s = 3\nwiden_after_s = 3600\nnarrow_after_s = 2"


class Traffic:
    """Vans that drive east, and report each second unless they are dark."""

    def __init__(self, job):
        self.job, self.places, self.dark = job, {}, set()

    def __call__(self, _):
        for van, place in list(self.places.items()):
            if van not in self.dark:
                self.job.send(van, *place())

    def drive(self, van, x, y):
        began = time.time()
        self.places[van] = lambda: (x + SPEED_MPS * (time.time() - began), y)

    def enter_tunnel(self, *vans):
        """They go dark just short of the zone. Returns once each has been estimated well inside it."""
        for n, van in enumerate(vans):
            self.drive(van, TUNNEL_X - 12 * SPEED_MPS, 100 * n)
        time.sleep(12)
        self.dark |= set(vans)
        until = to_iso(now_ms() + 12_000)

        def estimated():
            estimates = self.job.stream("synthetic") + self.job.stream("dead_letter")
            return {estimate["device_id"] for estimate in estimates if estimate["ts"] > until}

        eventually(lambda: estimated() >= set(vans))


@pytest.fixture(scope="module")
def day(deploy, cluster):
    job, seen = deploy("outage", tracking=WATCH), SimpleNamespace()
    traffic, log = Traffic(job), ConfigLog(job.kafka)
    job.push(circle(), polygon(box(ZONE_X, -5000, ZONE_X + 30_000, 5000), name="zone"))
    job.command("submit", "--parallelism", 2)

    with job.feeding(traffic):
        with job.watching(stop_with=SIGINT) as output:
            traffic.enter_tunnel("through", "stopped")
            cluster.kill_task_manager(0)
            seen.killed_at, before_kill = to_iso(now_ms()), len(output())
            time.sleep(3)
            traffic.places["stopped"] = lambda: (TUNNEL_X - 20, 100)
            traffic.dark.clear()
            cluster.start_task_manager()
            job.await_event("through", "enter_confirmed")
            job.await_event("stopped", "enter_corrected")
            seen.until = job.await_time()
            job.await_time()
            for n, van in enumerate(NORTH + SOUTH):
                traffic.drive(van, 0, 20_000 + 100 * n)
            seen.rerun = job.rerun_from_files()

            job.await_time()  # By now the job knows how often each van reports.
            eventually(lambda: output().endswith("Deciding again.\n"))
            traffic.dark |= set(NORTH)
            eventually(lambda: job.stream("signal", type="breaker_opened"))
        seen.first_watch = output()[before_kill:]

        log.enact([valve_message(Valve(2))])
        traffic.enter_tunnel("unseen")
        with job.watching(stop_with=SIGTERM) as output:
            seen.restored_at = to_iso(now_ms())
            traffic.dark.clear()
            eventually(lambda: job.stream("signal", type="breaker_closed"))
            eventually(lambda: "becomes the usual one" in output())
        seen.second_watch = output()
        job.await_event("unseen", "enter")
        traffic.enter_tunnel("afterwards")

    seen.job, seen.edits = job, list(log.read())
    return seen


@pytest.mark.parametrize("stream", ["events", "corrections", "synthetic", "signal"])
def test_a_kill_in_mid_dropout_changes_nothing(day, stream):
    expected = issued_by(day.until, day.rerun(stream))
    assert len(expected) >= 2
    assert issued_by(day.until, day.job.stream(stream)) == expected


@pytest.mark.parametrize(("van", "outcome"), [("through", "confirmed"), ("stopped", "corrected")])
def test_an_event_from_before_the_kill_is_resolved_after_it(day, van, outcome):
    [guess] = day.job.stream("events", device_id=van, provisional=True)
    [verdict] = day.job.stream("corrections", device_id=van)
    assert verdict["type"] == f"geofence_enter_{outcome}"
    assert guess["id"] == verdict.get("confirms", verdict.get("retracts"))
    assert guess["issued_at"] < day.killed_at < verdict["issued_at"]


def test_watch_decides_nothing_from_a_job_that_has_just_restored(day):
    assert re.search(r"only just started or restored.*Deciding again.*breaker opens", day.first_watch, re.S)


def test_an_outage_opens_and_closes_the_breaker_once_and_consumers_are_told(day):
    opened, closed = (edit for edit in day.edits if isinstance(edit, Breaker))
    assert (opened.open, closed.open) == (True, False)
    assert re.fullmatch(r"(8|9|10|11|12) of 25 moving devices are in fallback", opened.reason)
    assert to_iso(closed.starts_at) > day.restored_at
    told = [json.loads(m.value()) for m in day.job.messages("signal") if m.key() == BREAKER_KEY.encode()]
    assert [(signal["type"], signal["ts"], signal["issued_at"], signal["reason"]) for signal in told] == [
        (kind, to_iso(edit.starts_at), to_iso(edit.starts_at), edit.reason)
        for kind, edit in (("breaker_opened", opened), ("breaker_closed", closed))
    ]


def test_estimates_go_to_dead_letter_while_the_breaker_is_open_and_only_then(day):
    opened, closed = (to_iso(edit.starts_at) for edit in day.edits if isinstance(edit, Breaker))
    letters = day.job.stream("dead_letter")
    assert {letter["device_id"] for letter in letters} >= {*NORTH, "unseen"}
    assert all(opened <= letter["issued_at"] < closed for letter in letters)
    assert not [fix for fix in day.job.stream("synthetic") if opened <= fix["issued_at"] < closed]


def test_the_same_tunnel_gives_a_provisional_event_only_with_the_breaker_closed(day):
    for van, provisional in (("unseen", False), ("afterwards", True)):
        events = day.job.stream("events", device_id=van)
        assert (events[0]["type"], events[0]["provisional"]) == ("geofence_enter", provisional)
    assert len(day.job.stream("events", device_id="unseen")) == 1


def test_a_new_watch_takes_up_the_state_and_narrows_the_step(day):
    assert "The breaker is open, and the step is at least 2 s." in day.second_watch
    assert [edit.step_s for edit in day.edits if isinstance(edit, Valve)] == [2, 1, 0]


@pytest.mark.parametrize(
    ("van", "stream", "step_ms"), [("unseen", "dead_letter", 2000), ("afterwards", "synthetic", 500)]
)
def test_the_valve_sets_the_step(day, van, stream, step_ms):
    times = [from_iso(fix["ts"]) for fix in day.job.stream(stream, device_id=van)[:4]]
    assert [later - earlier for earlier, later in pairwise(times)] == [step_ms] * 3
