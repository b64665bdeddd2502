import pytest
from pytest import approx

from state_schemas.config import Forget, Retune
from state_schemas.record import replace
from state_schemas.settings import Rules, Settings
from state_schemas.times import from_iso
from tests.story import DAY, HOUR, Replay, Trip, circle, config_of, label, ms, removal
from udfs.config.in_force import in_force

SILENT_OR_NOT = pytest.mark.parametrize("seconds", [20, 200], ids=["silent", "reporting"])


@SILENT_OR_NOT
def test_removal_closes_a_visit_at_the_edit_and_cancels_its_dwell(seconds):
    replay = Replay(Trip().park(0, seconds=seconds), [circle(dwell_s=100), removal(at=60)])
    assert (replay.kinds, replay.times) == (["enter:initial", "exit:fence_removed"], [1, 60])


@SILENT_OR_NOT
def test_a_new_fence_opens_a_visit_at_the_edit(seconds):
    replay = Replay(Trip().park(0, seconds=seconds), [circle(at=60, dwell_s=30)])
    assert (replay.kinds, replay.times) == (["enter:fence_changed", "dwell"], [60, 90])


@SILENT_OR_NOT
def test_a_fence_that_shrinks_away_closes_the_visit(seconds):
    replay = Replay(Trip().park(200, seconds=seconds), [circle(300), circle(100, at=60)])
    assert (replay.kinds, replay.times) == (["enter:initial", "exit:fence_changed"], [1, 60])
    assert replay.events[0].fence_version != replay.events[1].fence_version


@pytest.mark.parametrize("radius_m", [250, 195], ids=["well inside", "within the band"])
def test_a_device_that_is_still_inside_keeps_its_visit(radius_m):
    assert Replay(Trip().park(200, seconds=200), [circle(300), circle(radius_m, at=60)]).kinds == [
        "enter:initial"
    ]


def test_taking_a_device_off_a_fence_closes_its_visit():
    replay = Replay(Trip().park(0), [circle(), circle(at=60, devices=["bus"])])
    assert replay.kinds == ["enter:initial", "exit:fence_changed"]


def test_a_path_does_not_visit_a_fence_that_was_drawn_after_it_passed():
    trip = Trip().fix(-500).fix(500, after=100)
    assert Replay(trip, [circle(at=90)]).kinds == []
    assert len(Replay(trip, [circle(at=10)]).kinds) == 2


def test_a_change_of_settings_alone_leaves_a_crossing_dated_at_the_line():
    replay = Replay(Trip().park(200).fix(0, after=100), [circle(), circle(at=110, band_m=5)])
    assert (replay.kinds, replay.times) == (["enter"], approx([70], abs=0.02))


def test_an_edit_wins_a_tie_with_a_fix():
    trip = Trip().park(300).drive(60)
    assert Replay(trip, [circle(), removal(at=trip.t)]).kinds == []


def test_job_wide_defaults_change_at_their_own_time():
    trip = Trip().park(300).drive(90).park(90, seconds=100)
    retune = Retune(Settings(defaults=Rules(band_m=5)), ms(100))
    [enter] = Replay(trip, [circle()], config=[retune]).events
    assert enter.decided_at.endswith("08:01:42.000Z")


def test_a_record_that_changes_nothing_on_arrival_still_holds_from_its_own_time():
    log = [circle(100), circle(100, at=2 * HOUR), circle(500, at=HOUR)]
    replay = Replay(Trip().park(300), [], config=in_log_order(log))
    assert replay.visits == [("depot", HOUR, 2 * HOUR)]


def test_a_removal_that_is_logged_before_its_fence_is_kept():
    replay = Replay(Trip().park(0), [], config=in_log_order([removal(at=2 * HOUR), circle(at=HOUR)]))
    assert replay.visits == [("depot", HOUR, 2 * HOUR)]


@SILENT_OR_NOT
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"dwell_s": 1000}, {"dwell_s": 10}),
        ({}, {"dwell_s": 10}),
        ({"dwell_s": 10, "hours": "20:00-21:00", "tz": "UTC"}, {"dwell_s": 10}),
    ],
    ids=["lowered", "set", "hours dropped"],
)
def test_a_dwell_that_an_edit_makes_due_is_dated_at_the_edit(seconds, before, after):
    replay = Replay(Trip().park(0, seconds=seconds), [circle(**before), circle(at=60, **after)])
    assert (replay.kinds, replay.times) == (["enter:initial", "dwell"], [1, 60])


@SILENT_OR_NOT
def test_a_dwell_that_a_new_default_makes_due_is_dated_at_the_change(seconds):
    retune = Retune(Settings(defaults=Rules(dwell_s=10)), ms(60))
    assert Replay(Trip().park(0, seconds=seconds), [circle()], config=[retune]).times == [1, 60]


@SILENT_OR_NOT
def test_no_dwell_for_a_device_that_the_same_edit_puts_outside(seconds):
    fences = [circle(300, dwell_s=1000), circle(100, at=60, dwell_s=10)]
    assert Replay(Trip().park(200, seconds=seconds), fences).kinds == ["enter:initial", "exit:fence_changed"]


def test_no_dwell_for_a_device_that_left_just_before_the_edit():
    trip = Trip().park(0).drive(300).park(300)
    [_, left_at] = Replay(trip, [circle()]).times
    assert Replay(trip, [circle(), circle(at=left_at + 0.5, dwell_s=10)]).kinds == ["enter:initial", "exit"]


def test_an_edit_of_something_else_does_not_move_a_dwell_that_was_waiting():
    trip = Trip().park(0, seconds=50).drive(103, speed=5).park(103, seconds=100)
    [_, left_at] = Replay(Trip().park(0, seconds=50).drive(300, speed=5), [circle()]).times
    dwell_s = left_at + 2
    replay = Replay(trip, [circle(dwell_s=dwell_s), circle(at=left_at + 10, dwell_s=dwell_s, colour="red")])
    assert replay.times == approx([1, 1 + dwell_s])
    assert from_iso(replay.events[1].decided_at) > ms(left_at + 10)


@SILENT_OR_NOT
def test_a_lower_minimum_stay_lets_out_a_visit_that_goes_on_but_none_that_it_ends(seconds):
    trip, before = Trip().park(200, seconds=seconds), circle(300, min_stay_s=1000)
    [enter] = Replay(trip, [before, circle(300, at=60, min_stay_s=10)]).events
    assert (from_iso(enter.ts), from_iso(enter.decided_at)) == (ms(1), ms(60))
    assert Replay(trip, [before, circle(100, at=60, min_stay_s=10)]).kinds == []


def test_a_lower_minimum_stay_does_not_revive_a_stay_that_ended_just_before_it():
    trip = Trip().park(0).drive(300).park(300)
    [_, left_at] = Replay(trip, [circle()]).times
    assert Replay(trip, [circle(min_stay_s=1000), circle(at=left_at + 0.5, min_stay_s=10)]).kinds == []


def test_a_higher_minimum_stay_leaves_an_announced_visit_alone():
    trip, retune = Trip().park(0).drive(300), Retune(Settings(defaults=Rules(min_stay_s=1000)), ms(20))
    assert Replay(trip, [circle()], config=[retune]).kinds == ["enter:initial", "exit"]
    assert Replay(trip, [circle(), circle(at=20, min_stay_s=1000)]).kinds == ["enter:initial", "exit"]


def in_log_order(fences):
    return [config_of([fence])[1] for fence in fences]


def test_versions_are_dropped_only_when_nothing_can_need_them():
    fences = [
        circle(),
        circle(200, at=0),
        circle(name="gone"),
        removal(at=0, name="gone"),
        circle(name="kept"),
    ]
    config = in_force(config_of(fences))
    assert config.prune(ms(11 * DAY)) == []
    assert sorted(fence.id for fence in config.prune(ms(13 * DAY))) == ["depot", "gone", "gone"]
    assert config.catalog.near(52, 5, 1) == {"depot", "kept"}


@pytest.mark.parametrize("forget", [("device", "van"), ("person", "region")])
def test_forgetting_closes_visits_and_leaves_nothing(forget):
    trip = Trip(person_id="region").park(0)
    replay = Replay(trip, [circle(dwell_s=100)], until=8 * DAY, config=[Forget(*forget, ms(60))])
    assert (replay.kinds, replay.times) == (["enter:initial", "exit:forgotten"], [1, 60])
    assert (replay.stored, replay.pages) == (None, {})


def test_a_forgotten_device_that_goes_on_reporting_is_a_stranger():
    replay = Replay(Trip().park(0, seconds=100), [circle()], config=[Forget("device", "van", ms(60.5))])
    assert (replay.kinds, replay.times) == (
        ["enter:initial", "exit:forgotten", "enter:initial"],
        [1, 60.5, 61],
    )


def test_forgetting_a_person_leaves_alone_a_device_that_is_theirs_only_later():
    trip = Trip().park(0, person_id="ann").wait(2 * HOUR).park(0, person_id="bob")
    assert Replay(trip, [circle()], config=[Forget("person", "bob", ms(HOUR))]).kinds == ["enter:initial"]


@pytest.mark.parametrize("forget", [("device", "van"), ("person", "region")])
@pytest.mark.parametrize("after_s", [600, 6 * DAY])
def test_a_forgotten_past_that_is_sent_again_is_not_published_again(forget, after_s):
    trip = Trip().fix(300, person_id="region").drive(0).park(0)
    resent = [replace(fix, received_at=ms(after_s), person_id=None) for fix in trip.fixes]
    trip.fixes += resent
    replay = Replay(trip, [circle()], until=7 * DAY, config=[Forget(*forget, ms(100))])
    assert [label(event) for event in replay.events] == ["enter", "exit:forgotten"]
    refused = [(one.reason, one.record, one.device_id) for one in replay.stream("rejected")]
    assert refused == [("forgotten", "", None)] * len(resent)
