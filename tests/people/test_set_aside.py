"""A fault in the logic of a stage costs one step of one key."""

import json

import pytest

from state_schemas.codec import UnknownFormatError, encode
from state_schemas.config import Link
from state_schemas.outputs import Alert, Rejected
from state_schemas.people import Inbox
from state_schemas.times import NEVER
from tests.people.stages import OneKey, People
from tests.people.test_held_back import notice
from tests.story import HOUR, ms, phone_of
from udfs.people.cooldown import Cooldown
from udfs.people.fusion import Fusion
from udfs.people.nearness import Nearness
from udfs.storage.pages import StoreError

pytestmark = pytest.mark.uncompiled

STAGES = {Fusion: "fuse", Nearness: "proximity", Cooldown: "cooldown"}
LINKS = [Link("ann", "bob"), Link("ann", "cy"), Link("di", "ed")]
VICTIMS = {
    Fusion: lambda item: getattr(item, "device_id", None) == "bob" and item.ts == ms(30),
    Nearness: lambda item: getattr(item, "person_id", None) == "bob" and item.ts == ms(30),
    Cooldown: lambda item: (item.subject, item.about) == ("ann", "bob"),
}


def friends(**options):
    trips = [phone_of(name).park(0, seconds=60, every=30) for name in ("ann", "bob", "cy", "di", "ed")]
    trips[1].park(900, seconds=120, every=30)
    return People(trips, config=LINKS, until=HOUR, **options)


def raising(logic, item):
    raise ZeroDivisionError(f"at 52.0, 5.0: {item}")


def spoil(monkeypatch, kind, fault):
    """The fault comes once the item has done all its work. With none, the item is skipped."""
    take = kind.take

    def spoiled(logic, item, now):
        if fault or not VICTIMS[kind](item):
            yield from take(logic, item, now)
        if fault and VICTIMS[kind](item):
            logic.save()
            fault(logic, item)

    monkeypatch.setattr(kind, "take", spoiled)


@pytest.mark.parametrize("seed", [None, 1, 2])
@pytest.mark.parametrize("kind", VICTIMS)
def test_an_item_that_fails_is_as_if_it_had_not_come(monkeypatch, kind, seed):
    with monkeypatch.context() as patch:
        spoil(patch, kind, None)
        without = friends()
    assert without.stream("alerts") != friends().stream("alerts")
    spoil(monkeypatch, kind, raising)
    people = friends(seed=seed, faulty=True)
    for name in ("proximity", "alerts"):
        assert people.stream(name) == without.stream(name)
    assert people.told("di")[0] == "nearby"
    [rejected] = people.stream("rejected")
    assert [rejected] == friends(faulty=True).stream("rejected")
    assert (rejected.reason, rejected.origin) == ("internal_error", STAGES[kind])


def test_the_rejection_names_the_error_and_the_stage_and_no_place(monkeypatch):
    spoil(monkeypatch, Fusion, raising)
    [rejected] = friends(faulty=True).stream("rejected")
    assert rejected.detail.startswith("ZeroDivisionError in fuse, at test_set_aside.py:")
    assert (rejected.device_id, json.loads(rejected.record)) == ("bob", {"key": "bob", "step": "position"})
    assert "52.0" not in repr(rejected)


def test_the_driver_fails_on_a_fault_that_was_not_asked_for(monkeypatch):
    spoil(monkeypatch, Fusion, raising)
    with pytest.raises(AssertionError):
        friends()


@pytest.mark.parametrize("horizons", [[NEVER], [ms(at) for at in range(0, 9000, 50)] + [NEVER]])
def test_a_deadline_that_fails_is_tried_again_only_after_an_item(monkeypatch, horizons):
    expire = Cooldown.expire
    monkeypatch.setattr(
        Cooldown, "expire", lambda logic, now: expire(logic, now) if now > ms(5000) else raising(logic, None)
    )
    ordered, products = OneKey("cooldown", Cooldown, "van"), []
    items = [notice(0, "enter"), notice(100, "exit"), notice(200, "enter"), notice(8000, "dwell")]
    for horizon in horizons:
        products += ordered.advance(horizon, items)
        items = []
    assert [json.loads(one.record)["step"] for one in products if isinstance(one, Rejected)] == ["deadline"]
    assert [one.event_id for one in products if isinstance(one, Alert)] == ["0", "100", "8000", "200"]
    assert ordered.is_empty


def test_stored_state_that_cannot_be_read_is_reported_once():
    job = OneKey("cooldown", Cooldown, "van", inbox=Inbox(now=ms(0), state=encode("no record")))
    first, second = (job.advance(ms(at), []) for at in (1, 2))
    assert ([one.reason for one in first], second) == (["internal_error"], [])


@pytest.mark.parametrize("error", [StoreError, MemoryError, UnknownFormatError])
def test_what_is_no_fault_of_the_logic_stops_the_job(monkeypatch, error):
    def fail(logic, item):
        raise error

    spoil(monkeypatch, Fusion, fail)
    with pytest.raises(error):
        friends(faulty=True)


def test_state_of_a_later_format_stops_the_job():
    with pytest.raises(UnknownFormatError):
        OneKey("cooldown", Cooldown, "van", inbox=Inbox(state=bytes([200]))).advance(0, [])
