"""A savepoint that the live job of release 0.1.0 wrote with every kind of state open. Later ones must carry on.

The job is given no fence, link or setting, and only the fixes that follow the savepoint. All else comes from there.
"""

import pytest

from job.kafka.logged_config import edits_in
from state_schemas.config import Fence
from state_schemas.times import from_iso
from steadfence.audit.archived_config import read_entries
from tests.state import fleet
from tests.state.carrying_on import reader, restore, times_of
from tests.state.fleet import EDIT_S, KEPT, SAVED_S

pytestmark = pytest.mark.flink

BEGAN_AT, _ = times_of(KEPT)


def at(stamp):
    return (from_iso(stamp) - BEGAN_AT) / 1000


def about(seconds):
    return pytest.approx(seconds, abs=1)


def told(records):
    return [(record["type"].removeprefix("geofence_"), at(record["ts"])) for record in records]


before = reader(KEPT)


@pytest.fixture(scope="module")
def after(tmp_path_factory):
    return reader(restore(KEPT, fleet.trips(), tmp_path_factory.mktemp("restored")))


def test_a_pending_vote_completes_with_the_old_crossing(after):
    assert before("events", device_id="voter") == []
    [enter] = after("events", device_id="voter")
    assert (told([enter]), enter["cause"]) == ([("enter", about(101))], "crossing")
    assert at(enter["decided_at"]) < SAVED_S + 15, "the twenty votes began again"


def test_a_silent_devices_dwell_fires(after):
    [enter], [dwell] = before("events", device_id="dweller"), after("events", device_id="dweller")
    assert (dwell["type"], dwell["visit_id"]) == ("geofence_dwell", enter["visit_id"])
    assert from_iso(dwell["ts"]) == from_iso(enter["ts"]) + 120_000


def test_an_open_dropout_ends_and_its_provisional_event_is_confirmed(after):
    [guess], [verdict] = before("events", device_id="tunneller"), after("events", device_id="tunneller")
    assert guess["provisional"]
    assert told([verdict]) == [("enter_confirmed", about(90))]
    assert (verdict["confirms"], verdict["episode_id"]) == (guess["id"], guess["episode_id"])
    changes = after("signal", episode_id=guess["episode_id"])
    assert (changes[0]["previous"], changes[-1]["state"]) == ("fallback", "active")


def test_late_fixes_land_in_the_journals_gap(after):
    assert before("events", device_id="journaller") == after("rejected") == []
    assert told(after("events", device_id="journaller")) == [("enter", about(23)), ("exit", about(33))]


def test_a_backlog_that_was_being_gathered_is_judged_after_the_saved_wait(after):
    assert before("events", device_id="uploader") == []
    events = after("events", device_id="uploader")
    assert told(events) == [("enter", about(23)), ("exit", about(33))]
    assert all(160 <= at(event["issued_at"]) < 165 for event in events)


@pytest.mark.parametrize("person", ["ann", "bob"])
def test_friends_who_were_near_part_without_meeting_again(after, person):
    assert [one["type"] for one in before("proximity", person_id=person)] == ["friend_nearby"]
    [parting] = [one for one in after("proximity", person_id=person) if one["type"] != "friend_moved"]
    assert (parting["type"], parting["cause"]) == ("friend_departed", "distance")
    assert 150 <= at(parting["ts"]) < 165


def test_a_cooldown_holds_back_the_second_visits_alerts_and_no_others(after):
    assert told(before("alerts", device_id="commuter")) == [("enter", about(41)), ("exit", about(61))]
    assert told(after("events", device_id="commuter")) == [("enter", about(141)), ("exit", about(161))]
    assert after("alerts", device_id="commuter") == []
    assert told(after("alerts", device_id="voter")) == [("enter", about(101))]


def test_a_scheduled_edit_takes_effect_as_the_config_topic_logged_it(after):
    [enter], [leave] = before("events", device_id="lodger"), after("events", device_id="lodger")
    assert (told([leave]), leave["cause"]) == ([("exit", EDIT_S)], "fence_changed")
    assert leave["visit_id"] == enter["visit_id"]
    logged = edits_in(read_entries(KEPT / "config.jsonl"))
    versions = [edit.version for edit in logged if isinstance(edit, Fence) and edit.id == "lot"]
    assert versions == [enter["fence_version"], leave["fence_version"]]


def test_numbering_goes_on_and_no_id_comes_again(after):
    events = before("events") + after("events")
    assert len({event["id"] for event in events}) == len(events)
    for device_id in {event["device_id"] for event in events}:
        numbers = [event["seq"] for event in events if event["device_id"] == device_id]
        assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
        assert numbers[0] < BEGAN_AT + SAVED_S * 1000, "it starts at the device's first fix"
