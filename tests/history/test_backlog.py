import random

import pytest
from pytest import approx

from state_schemas.codec import Decoder
from state_schemas.history import Filed
from state_schemas.record import replace
from tests.story import DAY, HOUR, Replay, Trip, assert_promises, circle, ms, seconds
from udfs.device import crossings
from udfs.history import chapters, upload


def delayed(trip, start, end, at, order="newest first"):
    """The fixes dated in (start, end] arrive from `at` on, a hundred a second."""
    trip.fixes = [replace(fix) for fix in trip.fixes]
    late = [fix for fix in trip.fixes if ms(start) < fix.ts <= ms(end)]
    if order != "oldest first":
        late = late[::-1] if order == "newest first" else random.Random(0).sample(late, len(late))
    for n, fix in enumerate(late):
        fix.received_at = ms(at + n / 100)
    return trip


def errand(then_s=100):
    """Out from a stop to the depot and back, from 20 s to 440 s."""
    return Trip().park(600).drive(0).park(0, seconds=300).drive(600).park(600, seconds=then_s)


def assert_as_on_time(replay, trip, fences):
    on_time = Replay(trip, fences, until=2 * DAY)
    assert_promises(replay.events)
    assert (replay.kinds, replay.times) == (on_time.kinds, approx(on_time.times, abs=1))


@pytest.mark.parametrize("order", ["newest first", "oldest first", "shuffled"])
def test_a_missed_visit_appears_all_at_once(order):
    replay = Replay(delayed(errand(), 20, 440, at=460, order=order), [circle(dwell_s=60)])
    assert (replay.kinds, replay.times) == (["enter", "dwell", "exit"], approx([70, 130, 390], abs=0.02))
    assert len({event.issued_at for event in replay.events}) == 1
    assert (replay.tally.used, replay.stream("rejected")) == (540, [])


def test_a_visit_that_was_only_inferred_is_retracted_by_the_detour_that_was_driven():
    trip = Trip().park(-500).drive(0, 400).drive(500, 0).park(500, seconds=60)
    replay = Replay(delayed(trip, 20, 150, at=170), [circle(150)])
    assert [event.type[9:] for event in replay.events] == [
        "enter",
        "exit",
        "exit_corrected",
        "enter_corrected",
    ]
    assert {(c.reason, c.issued_at) for c in replay.stream("corrections")} == {
        ("backlog", replay.events[-1].issued_at)
    }


def test_an_absence_splits_a_visit_and_moves_its_dwell():
    def trip():
        return Trip().park(0).drive(600).drive(0).park(0, seconds=400)

    fences = [circle(dwell_s=200)]
    replay = Replay(delayed(trip(), 20, 140, at=300), fences)
    assert replay.kinds == ["enter:initial", "exit", "enter", "dwell"]
    assert_as_on_time(replay, trip(), fences)
    assert replay.standing[0] is replay.events[0]


def test_a_resent_upload_changes_nothing():
    once = Replay(delayed(errand(), 20, 440, at=460), [circle()])
    trip = delayed(errand(), 20, 440, at=460)
    trip.fixes += delayed(errand(), 20, 440, at=900).fixes[20:440]
    twice = Replay(trip, [circle()])
    assert (twice.events, twice.tally.repeated) == (once.events, 420)


def test_a_first_upload_newest_first_is_judged_from_its_start():
    assert_as_on_time(Replay(delayed(errand(), 0, 540, at=540), [circle()]), errand(), [circle()])


def test_a_more_accurate_fix_replaces_one_that_was_judged():
    trip = Trip().fix(2100).drive(300, every=60).fix(0, after=60, accuracy_m=40.0)
    trip.fix(300, after=0, late=30, accuracy_m=5.0).park(300, seconds=180, every=60)
    replay = Replay(trip, [circle(200)])
    assert (len(replay.events), replay.kinds) == (2, [])


def long_after(fences, trip_of):
    """The upload comes when the gap has long since left the ring."""
    replay = Replay(delayed(trip_of(), 20, 440, at=2 * HOUR), fences, until=2 * DAY)
    assert_as_on_time(replay, trip_of(), fences)
    assert replay.stream("rejected") == []
    return replay


def test_a_backlog_hours_later_finds_its_gap_in_the_journal():
    assert long_after([circle()], lambda: errand(then_s=2 * HOUR)).kinds == ["enter", "exit"]


@pytest.mark.parametrize("stay_s", [1000, 2.1 * HOUR], ids=["since ended", "still open"])
def test_a_backlog_moves_the_start_and_dwell_of_a_visit_whose_fixes_are_gone(stay_s):
    def trip():
        return Trip().park(600).drive(0).park(0, seconds=stay_s).drive(600).park(600, seconds=2 * HOUR)

    replay = long_after([circle(dwell_s=700)], trip)
    assert replay.times[:2] == approx([70, 770], abs=0.02)
    assert replay.standing[-1].duration_s == approx(stay_s + 20, abs=0.05)


def test_a_backlog_over_a_day_old_is_rejected():
    replay = Replay(delayed(errand(), 20, 440, at=DAY + 500), [circle()], until=2 * DAY)
    assert ([r.reason for r in replay.stream("rejected")], replay.events) == (["late"] * 420, [])


def test_a_straggler_for_a_stretch_that_is_no_longer_kept_is_rejected():
    replay = Replay(delayed(Trip().park(0, seconds=HOUR), 500, 501, at=HOUR), [])
    assert [r.reason for r in replay.stream("rejected")] == ["late"]


@pytest.mark.uncompiled
def test_what_overflows_an_upload_or_the_journal_is_rejected(monkeypatch):
    monkeypatch.setattr(upload, "MAX_UPLOAD_FIXES", 400)
    replay = Replay(delayed(errand(), 20, 440, at=460), [circle()])
    assert [r.reason for r in replay.stream("rejected")] == ["too_many"] * 20
    monkeypatch.setattr(chapters, "JOURNAL_BYTES", 100)
    replay = Replay(delayed(errand(then_s=HOUR), 20, 440, at=HOUR), [circle()])
    assert (len(replay.stream("rejected")), replay.events) == (420, [])


def test_the_ring_stays_within_its_size_and_a_steady_device_leaves_no_journal_after_a_day():
    trip = Trip().park(0, seconds=DAY + 4 * HOUR, every=10)
    replay = Replay(trip, [circle()], until=trip.t)
    ring = Decoder(list[Filed])(replay.pages[-1])
    assert sum(len(replay.pages[filed.page]) for filed in ring) == pytest.approx(64 * 1024, rel=0.15)
    assert len(replay.pages) == len(ring) + 1


def test_a_backlog_at_the_very_end_of_a_file_is_judged():
    trip = delayed(errand(then_s=20), 20, 440, at=460)
    replay = Replay(trip, [circle()], until=464.19)
    assert (replay.kinds, seconds(replay.events[0].issued_at) > 464.19) == (["enter", "exit"], True)


def test_a_backlog_corrects_a_confirmation_even_where_the_estimate_was_right():
    trip, town = Trip().fix(-3050).drive(-2100, speed=25), circle(2000)
    for n in range(1, 19):
        trip.fix(-2100 + 25 * n if n < 8 else -1925 + (n - 7) * 44)
    trip.fix(-1400).drive(0, speed=25).park(0)
    [on_time] = Replay(trip, [town]).times
    guess, confirmed, corrected, enter = Replay(delayed(trip, 39, 57, at=200), [town]).events
    assert abs(seconds(guess.ts) - on_time) < 1 < abs(seconds(confirmed.ts) - on_time)
    assert (corrected.retracts, seconds(enter.ts)) == (guess.id, on_time)


@pytest.mark.uncompiled
def test_a_long_backlog_in_parts_is_judged_in_a_few_lots_and_ends_as_if_on_time(monkeypatch):
    judged, rejudge = [], crossings.rejudge
    monkeypatch.setattr(crossings, "rejudge", lambda *given: judged.append(1) or rejudge(*given))
    trip = Trip().park(600).drive(0).park(0, seconds=5000).drive(600).park(600)
    on_time = Replay(trip, [circle()]).visits
    for n, fix in enumerate(reversed(trip.fixes[20:-20])):
        fix.received_at = ms(trip.t + 10 + n // 100 * 10)
    assert Replay(trip, [circle()]).visits == on_time
    assert len(judged) < 15, "it came in 52 parts"
