import random

import pytest

from job.kafka.config_keys import key_filter, new_key
from job.kafka.config_log import Entry
from job.kafka.erasure import erased_offsets
from job.kafka.logged_config import decoded
from state_schemas.config import Appointment, Link, Listing
from state_schemas.settings import Settings
from steadfence.editing.plan import Schedule
from steadfence.editing.standing import Standing
from tests.kafka.circles import circle
from udfs.config import messages as say


def logged(messages):
    return [Entry("config", n, 1000 * n, say.encode_config(one)) for n, one in enumerate(messages)]


def home(owner, **more):
    return say.fence_message("home", [circle("home", owner=owner, **more)])


def test_only_what_was_theirs_before_the_forget_is_erased():
    log = [
        (True, home("ann")),
        (False, home("bob")),
        (False, home("ann") | {"format": 1}),  # where `owner` is metadata
        (True, say.link_message(Link("ann", "bob"))),
        (False, say.link_message(Link("bob", "cy"))),
        (True, say.listing_message(Listing("phone", person_id="ann"))),
        (False, say.listing_message(Listing("phone", person_id="bob"))),
        (True, say.listing_message(Listing("van", person_id="bob"))),
        (True, say.appointment_message(Appointment("1", "van", "dock", 0, 1))),
        (False, say.appointment_message(Appointment("2", "ann", "dock", 0, 1))),
        (False, say.forget_message("person", "ann")),
        (False, say.forget_message("device", "van")),
        (False, home("ann")),
    ]
    assert erased_offsets(logged(one for _, one in log)) == {n for n, (gone, _) in enumerate(log) if gone}


@pytest.mark.parametrize("seed", range(3))
def test_erasure_leaves_the_same_in_force(seed):
    rng, people, vans = random.Random(seed), ["ann", "bob", "cy"], ["ann", "van"]

    def edit():
        person, van, removed = rng.choice(people), rng.choice(vans), rng.random() < 0.2
        return rng.choice(
            [
                home(person, removed=removed),
                say.link_message(Link(*sorted(rng.sample(people, 2)), removed=removed)),
                *[say.listing_message(Listing(van, person_id=rng.choice([person, None]), removed=removed))]
                * 3,
                say.appointment_message(Appointment("1", van, "dock", 0, 1, removed=removed)),
                say.forget_message("person", person),
                say.forget_message("device", van),
            ]
        )

    def in_force(entries):
        return vars(Standing(list(decoded(entries)))), Schedule(entries, 10**6, Settings()).ids()

    for _ in range(60):
        entries = logged(edit() for _ in range(10))
        erased = erased_offsets(entries)
        kept = [entry for entry in entries if entry.offset not in erased]
        assert in_force(kept) == in_force(entries)
        assert erased_offsets(kept) == set()


def test_a_key_tells_whose_place_it_is_without_naming_them():
    wanted = key_filter(["fence"], ["ann@example.org"])
    keys = [new_key("fence", "ann@example.org"), new_key("fence"), "place:bob", "link:7"]
    assert all(wanted(key.encode()) for key in keys) and "ann" not in keys[0]
    assert not any(wanted(key.encode()) for key in (new_key("fence", "bob"), new_key("link")))
