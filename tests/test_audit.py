"""What `replay` makes of two sets of results."""

import pytest

from job.kafka.config_log import Entry
from state_schemas.config import Fence, Link, Listing, Valve
from steadfence.audit.archived_config import write_entries
from steadfence.audit.compare import differences
from steadfence.audit.forgotten import excused, forgets_behind_gaps
from steadfence.run.config import from_archive
from steadfence.tables import visits_of
from steadfence.what_if import changes, redrawn
from tests.story import HOUR, Replay, Trip, circle, ms
from udfs.config.messages import encode_config, fence_message, forget_message, link_message, listing_message

A, B = {"id": "a", "issued_at": "3", "ts": "1"}, {"id": "b", "issued_at": "6", "ts": "2"}


@pytest.mark.parametrize(
    ("published", "kinds"),
    [
        ([B, A], []),
        ([A, B, {"id": "before", "issued_at": "4"}, {"id": "after", "issued_at": "9"}], []),
        ([A], ["missing"]),
        ([A, B, {"id": "c", "issued_at": "5"}], ["extra"]),
        ([A, B, B], ["repeated"]),
        ([A | {"ts": "0"}, B], ["altered"]),
        ([A, B, B | {"issued_at": "9"}], ["altered"]),
    ],
)
def test_every_kind_of_difference_is_found_and_nothing_outside_the_replay(published, kinds):
    assert [found.kind for found in differences("events", [A, B], published, "5", "8")] == kinds


def test_an_altered_record_is_told_by_its_fields():
    [found] = differences("events", [A], [A | {"ts": "0"}], "5", "8")
    assert str(found) == "events 'a': production has ts '0' where the replay has '1'"


def test_other_fences_take_the_place_of_every_later_version_of_their_ids_alone():
    known = [Fence("yard", "old", 10), Fence("yard", "scheduled", 300), Fence("gate", "old", 400)]
    new = [Fence("yard", "pushed", 200), Fence("gate", "pushed", 250), Valve(1, 260)]
    assert redrawn(known, new, [Fence("yard", "tried")], since=100) == [
        *new[1:],
        Fence("yard", "tried", 100),
        Fence("yard", "tried", 300),
    ]
    assert redrawn(known, new, [Fence("yard", "tried", 500)], since=100) == [
        *new,
        Fence("yard", "tried", 500),
    ]
    assert redrawn(known, new, [], since=100) == new


def test_visits_are_matched_by_time_although_their_ids_part_ways():
    trip = Trip().park(400).drive(70).park(70).drive(400).drive(0).park(0).drive(400).drive(1000).park(1000)

    def visits(radius_m):
        fences = [circle(radius_m), circle(x=1000, name="yard")]
        return visits_of(Replay(trip, fences).events, ms(4 * HOUR))

    assert [(one.change, one.fence_id) for one in changes(visits(100), visits(50))] == [
        ("removed", "depot"),
        ("changed", "depot"),
    ]
    assert [one.change for one in changes(visits(50), visits(100))] == ["added", "changed"]
    assert list(changes(visits(100), visits(100))) == []


def test_another_shape_for_one_person_s_home_leaves_other_homes_alone():
    hers, his = (Fence("home", "pushed", 200, owner=owner) for owner in ("ann", "bob"))
    tried = Fence("home", "tried", 100, owner="ann")
    assert redrawn([], [hers, his], [tried], since=100) == [his, tried]
    trip = Trip(person_id="ann").park(150)
    was, would_be = (
        visits_of(
            Replay(trip, [circle(radius_m, name="home", owner="ann"), circle(300, name="home")]).events,
            ms(HOUR),
        )
        for radius_m in (100, 200)
    )
    assert [(one.change, one.fence_id, one.owner) for one in changes(was, would_be)] == [
        ("added", "home", "ann")
    ]


def log_with_a_forget():
    messages = [
        *(fence_message("home", [circle(name="home", owner=owner)]) for owner in ("ann", "bob")),
        listing_message(Listing("phone", "Her phone", person_id="ann")),
        link_message(Link("ann", "bob")),
        forget_message("person", "ann"),
    ]
    entries = [Entry("config", n, ms(n), encode_config(one), b"%d" % n) for n, one in enumerate(messages)]
    return [*entries, *(Entry("config", 5 + n, ms(9), b"{}", b"%d" % n) for n in (0, 2, 3))]


def test_an_archive_drops_what_was_a_forgotten_person_s(tmp_path):
    write_entries(log_with_a_forget(), path := tmp_path / "config.jsonl")
    place, forget = from_archive(path).records
    assert (place.owner, forget.id) == ("bob", "ann")


def test_differences_are_put_down_to_a_forget_only_once_its_records_are_gone_and_only_if_theirs():
    log = log_with_a_forget()
    assert forgets_behind_gaps(log, 0) == []
    assert forgets_behind_gaps(log[1:], 5) == []
    forgets = forgets_behind_gaps(log[1:], 0)
    published = [
        A | {"id": "1-home", "device_id": "phone", "person_id": "ann", "owner": "ann"},
        A | {"id": "2-renumbered", "device_id": "phone"},
        A | {"id": "3-friend", "person_id": "bob", "friend_id": "ann"},
        A | {"id": "4-his", "device_id": "van", "person_id": "bob"},
        *[A | {"id": "5-twice", "device_id": "phone", "person_id": "ann"}] * 2,
    ]
    found = excused(list(differences("events", [], published, "0", "8")), forgets)
    assert [one.kind for one in found] == [*["forgotten"] * 3, "extra", "extra"]
    assert "since forgotten" in str(found[0])
