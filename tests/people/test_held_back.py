"""What a person was last told does not stay wrong."""

import random

import pytest

from state_schemas.codec import encode
from state_schemas.config import Forget
from state_schemas.outputs import Alert, Rejected
from state_schemas.people import Cooldowns, Inbox, Notice, PageIndex, Sent
from state_schemas.times import NEVER
from tests.people.stages import OneKey, People
from tests.story import DAY, HOUR, Trip, circle, ms, removal, seconds
from udfs.people.cooldown import Cooldown
from udfs.storage.paged_map import PagedMap


def errand(**who):
    """It arrives, leaves, and is back for good within the hour."""
    return Trip(**who).park(300).drive(0).park(0).drive(300).park(300, seconds=600, every=10).drive(0).park(0)


def test_the_alert_goes_when_the_cooldown_ends():
    people = People([errand()], [circle()])
    first, _, again = people.stream("alerts")
    back = people.stream("events")[-1]
    assert (again.type, again.event_id, again.ts) == ("geofence_enter", back.id, back.ts)
    assert seconds(again.issued_at) == seconds(first.issued_at) + HOUR


def test_nothing_goes_if_the_last_alert_is_right_again():
    assert People([errand().drive(300).park(300)], [circle()]).alerts == ["enter", "exit"]


def test_two_devices_of_a_person_are_owed_one_alert():
    trips = [errand(device_id=name, person_id="ann") for name in ("phone", "watch")]
    assert People(trips, [circle()]).alerts == ["enter", "exit", "enter"]


def test_a_device_left_inside_does_not_undo_a_later_exit():
    phone = Trip("phone", person_id="ann").park(300).drive(0).park(0, seconds=300).drive(300).park(300)
    watch = Trip("watch", person_id="ann").wait(5).park(300).drive(0).park(0)
    assert People([phone, watch], [circle()]).alerts == ["enter", "exit"]


@pytest.mark.parametrize("edit", [removal(at=HOUR / 2), circle(x=5000, at=HOUR / 2)])
def test_an_edit_that_ends_the_visit_ends_the_debt(edit):
    assert People([errand()], [circle(), edit]).alerts == ["enter", "exit"]


@pytest.mark.parametrize("who", [("device", "van"), ("person", "ann")])
def test_no_alert_names_someone_who_was_forgotten(who):
    trip = Trip(person_id="ann").park(0).drive(300).park(300).drive(0).park(0).drive(300).park(300)
    assert People([trip], [circle()]).alerts == ["exit", "enter", "exit"]
    assert People([trip], [circle()], [Forget(*who, ms(HOUR / 2))]).alerts == ["exit", "enter"]


@pytest.mark.parametrize("seed", range(3))
def test_neither_the_order_of_arrival_nor_the_watermark_changes_it(seed):
    trips = [errand(device_id=name, person_id="ann") for name in ("phone", "watch")]
    fences = [circle(), circle(50, name="inner"), removal(at=1000, name="inner")]
    assert People(trips, fences, seed=seed).stream("alerts") == People(trips, fences).stream("alerts")


def notice(at, kind, ts=None, retracts=None, about="depot"):
    """Its event is named after `at`."""
    kind = f"geofence_{kind}" + "_corrected" * (retracts is not None)
    happened, withdrawn = ms(at if ts is None else ts), None if retracts is None else str(retracts)
    return Notice(ms(at), "van", ("van", at), about, kind, str(at), happened, HOUR * 1000, withdrawn, {})


def told(*notices, inbox=None):
    ordered = OneKey("cooldown", Cooldown, "van", inbox=inbox)
    products = ordered.advance(NEVER, list(notices))
    alerts = [one for one in products if isinstance(one, Alert)]
    assert not any(isinstance(one, Rejected) for one in products)
    assert ordered.is_empty
    return [(one.type.removeprefix("geofence_"), seconds(one.issued_at)) for one in alerts]


VISIT = notice(0, "enter"), notice(100, "exit")


@pytest.mark.parametrize(
    ("notices", "alerts"),
    [
        ([notice(200, "enter"), notice(300, "enter", retracts=200)], []),
        ([notice(200, "enter"), notice(300, "exit", retracts=100)], [("exit_corrected", 300)]),
        ([notice(200, "enter"), notice(300, "exit"), notice(400, "exit", retracts=300)], [("enter", HOUR)]),
        ([notice(200, "enter"), notice(300, "exit"), notice(5000, "exit", retracts=300)], [("enter", 5000)]),
        (
            [notice(200, "enter"), notice(5000, "enter", retracts=200)],
            [("enter", HOUR), ("enter_corrected", 5000)],
        ),
        ([notice(200, "enter"), notice(300, "exit", ts=200)], []),
        ([notice(200, "enter"), notice(3650, "exit")], [("enter", HOUR), ("exit", HOUR + 100)]),
        ([notice(9000, "enter", ts=5)], []),
        ([notice(9000, "enter", ts=200)], [("enter", 9000)]),
        ([notice(200, "dwell"), notice(300, "dwell")], [("dwell", 200)]),
    ],
    ids=[
        "the held one is retracted",
        "the last told is retracted",
        "a held exit is retracted",
        "and after the cooldown",
        "retracted once it has gone",
        "a visit of no length",
        "each type waits for its own cooldown",
        "a late copy of what was told",
        "late news that is held by the device's clock",
        "a dwell has no side",
    ],
)
def test_after_a_visit_that_was_told(notices, alerts):
    assert told(*VISIT, *notices) == [("enter", 0), ("exit", 100), *alerts]


def test_cooldowns_that_were_stored_as_lists_carry_on():
    sent = [Sent(one.at, one.about, one.kind, one.event_id, one.ts, ms(DAY)) for one in VISIT]
    stored = Inbox(state=encode(Cooldowns(sent, [(ms(0), "depot", "geofence_enter"), (ms(0), "gone", "x")])))
    assert told(notice(200, "enter"), notice(4000, "exit", retracts=100), inbox=stored) == [
        ("enter", HOUR),
        ("exit_corrected", 4000),
    ]


def bytes_for_each_notice(fences):
    job = OneKey("cooldown", Cooldown, "van")
    for n in range(fences):
        job.advance(ms(n), [notice(n, "enter", about=f"fence-{n * 7919 % fences}")])
        job.restore()
    return job.store.moved_bytes / fences


def test_a_notice_touches_little_more_among_ten_times_the_fences():
    assert bytes_for_each_notice(5000) < 1.5 * bytes_for_each_notice(500)


def test_a_paged_map_is_a_sorted_dict():
    rng, plain, index, pages = random.Random(1), {}, PageIndex(), {}
    for step in range(300):
        paged = PagedMap(index, pages)
        for _ in range(20):
            key = str(rng.randrange(1500))
            assert paged.get(key) == plain.get(key)
            if rng.random() < (0.9 if step < 100 else 0.1):
                paged.put(key, plain.setdefault(key, rng.randbytes(2)))
            elif plain:
                del plain[key := key if key in plain else min(plain)]
                paged.remove(key)
            assert paged.first() == min(plain, default=None)
        paged.save()
        assert (PagedMap(index, pages).all_keys(), sorted(pages)) == (sorted(plain), sorted(index.numbers))
    assert index.made > 8
