"""What `replay` makes of two sets of results."""

import pytest

from state_schemas.config import Fence, Valve
from steadfence.audit.compare import differences
from steadfence.visits import visits_of
from steadfence.what_if import changes, redrawn
from tests.story import HOUR, Replay, Trip, circle, ms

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
