"""A fault in the logic, made here on purpose, sets aside what met it and nothing more."""

import random

import pytest

from state_schemas.codec import UnknownFormatError
from tests.story import HOUR, Replay, Trip, assert_promises, circle
from udfs.crossing import rest
from udfs.crossing.pair import Machine
from udfs.device import crossings
from udfs.naming import INTERNAL_ERROR
from udfs.storage.pages import StoreError

pytestmark = pytest.mark.uncompiled

POISON = 7.7


def poison(monkeypatch, error=ZeroDivisionError):
    """Following a fix with that accuracy fails, after the state has been changed."""
    holds = rest.holds

    def failing(here, fix, sigma_m):
        if fix.accuracy_m == POISON:
            raise error
        return holds(here, fix, sigma_m)

    monkeypatch.setattr(rest, "holds", failing)


def fails(*_):
    raise KeyError


def at_any_watermarks(trip, fences):
    rng, prompt = random.Random(1), Replay(trip, fences, faulty=True)
    for horizons in (lambda at: 0, lambda at: at - rng.choice([1, 900, 20_000])):
        assert Replay(trip, fences, horizons=horizons, faulty=True).outputs == prompt.outputs
    assert_promises(prompt.events)
    assert {rejected.reason for rejected in prompt.stream("rejected")} == {INTERNAL_ERROR}
    return prompt


def test_the_fix_is_rejected_whole_and_the_rest_go_on_as_if_it_had_not_come(monkeypatch):
    poison(monkeypatch)
    trip = Trip().park(300).drive(80).fix(70, accuracy_m=POISON).drive(-300).park(-300, seconds=90)
    replay = at_any_watermarks(trip, [circle()])
    [rejected] = replay.stream("rejected")
    assert ("ZeroDivisionError" in rejected.detail, '"accuracy_m":7.7' in rejected.record) == (True, True)
    assert replay.tally.used == len(trip.fixes) - 1
    trip.fixes = [fix for fix in trip.fixes if fix.accuracy_m != POISON]
    assert replay.events == Replay(trip, [circle()]).events


def test_a_backlog_that_fails_is_rejected_and_leaves_what_was_published(monkeypatch):
    monkeypatch.setattr(crossings, "rejudge", fails)
    trip = Trip().park(300).drive(0, late=500).park(0, seconds=100)
    replay = at_any_watermarks(trip, [circle()])
    assert (len(replay.stream("rejected")), replay.kinds) == (30, ["enter"])


@pytest.mark.parametrize("method", ["_dwell", "_stay_deadline"])
def test_a_deadline_that_fails_never_loops_and_the_device_goes_on(monkeypatch, method):
    monkeypatch.setattr(Machine, method, fails)
    trip = Trip().park(0).wait(HOUR).park(5000, seconds=30)
    replay = at_any_watermarks(trip, [circle(dwell_s=60), circle(x=5000, name="next", confirm_n=1)])
    assert ("next", "geofence_enter") in {(event.fence_id, event.type) for event in replay.standing}


def test_a_device_whose_every_fix_fails_starts_afresh_with_its_visits_closed(monkeypatch):
    poison(monkeypatch)
    trip = Trip().park(0, seconds=200).park(0, seconds=3, accuracy_m=POISON).park(0)
    replay = at_any_watermarks(trip, [circle()])
    assert (replay.kinds, replay.pages) == (["enter:initial", "exit:forgotten", "enter:initial"], {})


@pytest.mark.parametrize("error", [StoreError, UnknownFormatError, MemoryError])
def test_a_failure_of_the_machine_still_stops_the_job(monkeypatch, error):
    poison(monkeypatch, error)
    with pytest.raises(error):
        Replay(Trip().park(0).fix(0, accuracy_m=POISON), [circle()], faulty=True)


def test_other_tests_do_not_get_past_such_a_rejection(monkeypatch):
    poison(monkeypatch)
    with pytest.raises(AssertionError):
        Replay(Trip().park(0).fix(0, accuracy_m=POISON), [circle()])
