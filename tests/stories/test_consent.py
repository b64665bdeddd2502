"""A private place tells another person only while they may be told."""

import pytest

from state_schemas.config import Forget, Link, Pause
from steadfence.editing.consent import agreed
from tests.people.stages import People
from tests.stories.test_family import home, phone
from tests.stories.test_haulage import arriving
from tests.story import HOUR, circle, ms

LINK = Link("ann", "bob")
CLINIC = home("ann", notify=["bob"], cooldown_s=0)
ENDINGS = {
    "the link ends": [Link("ann", "bob", removed=True, starts_at=ms(500))],
    "the link turns one-way": [Link("ann", "bob", told="ann", starts_at=ms(500))],
    "she pauses": [Pause("ann", starts_at=ms(500))],
    "he is forgotten, and a stranger gets his id": [Forget("person", "bob", ms(500))],
}


def visiting(stay_s=900, **leaving):
    return (
        arriving(100, phone("ann"))
        .park(0, seconds=stay_s, every=10)
        .drive(900, **leaving)
        .park(900, **leaving)
    )


def heard(people):
    return [
        (alert.type.removeprefix("geofence_"), alert.to) for alert in people.stream("alerts", owner="ann")
    ]


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("ending", ENDINGS)
def test_he_is_told_nothing_from_the_moment_that_consent_ends(ending, seed):
    assert heard(People([visiting()], [CLINIC], [LINK], seed=seed)) == [("enter", "bob"), ("exit", "bob")]
    assert heard(People([visiting()], [CLINIC], [LINK, *ENDINGS[ending]], seed=seed)) == [("enter", "bob")]


@pytest.mark.parametrize("ending", ENDINGS)
def test_nor_is_he_sent_what_a_cooldown_had_held_back(ending):
    trip, place = visiting(stay_s=20).drive(0).park(0), home("ann", notify=["bob"])
    assert len(heard(People([trip], [place], [LINK]))) == 3
    assert len(heard(People([trip], [place], [LINK, *ENDINGS[ending]]))) == 2


def test_with_no_link_only_she_is_told_but_a_shared_fence_needs_none():
    fences = [home("ann", notify=["ann", "bob"]), circle(notify=["dispatch"])]
    assert [alert.to for alert in People([arriving(100, phone("ann"))], fences).stream("alerts")] == [
        "ann",
        "dispatch",
    ]


def test_what_happened_in_a_pause_is_not_told_afterwards():
    trip = visiting(late=1000).wait(1500).drive(0).park(0)
    pause = [Pause("ann", starts_at=ms(500)), Pause("ann", False, ms(1500))]
    people = People([trip], [CLINIC, circle(notify=["bob"], cooldown_s=0)], [LINK, *pause])
    assert [event.type for event in people.stream("events", fence_id="depot")].count("geofence_exit") == 1
    assert people.alerts == ["enter"] * 4


def test_a_pause_hides_her_from_her_friends_until_it_ends():
    trips = [phone(name).park(0, seconds=HOUR, every=30) for name in ("ann", "bob")]
    people = People(
        trips, config=[LINK, Pause("ann", starts_at=ms(500)), Pause("ann", False, ms(900))], until=HOUR
    )
    assert people.told("bob") == ["nearby", "departed:expired", "nearby"]
    assert [event.issued_at[11:19] for event in people.stream("proximity", person_id="bob")][1:] == [
        "08:08:20",
        "08:15:00",
    ]


def test_forgetting_her_leaves_neither_her_pause_nor_her_consent():
    config = [LINK, Pause("ann", starts_at=ms(500)), Forget("person", "ann", ms(HOUR))]
    assert [key for _, key in People([visiting()], [CLINIC], config, until=None).left] == ["bob"]


def test_two_invitations_agree_on_the_less_telling_of_each_term():
    hers, his = Link("ann", "bob", 300, 900, 60, 10, told="ann"), Link("ann", "bob", 500, 600, 30, 20)
    assert agreed(hers, his) == agreed(his, hers) == Link("ann", "bob", 300, 600, 60, 20, told="ann")
    assert agreed(hers, Link("ann", "bob", told="bob")) is None
