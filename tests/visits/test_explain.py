import random
from zoneinfo import ZoneInfo

import pytest

from state_schemas.config import Forget
from state_schemas.settings import Settings
from state_schemas.times import from_iso
from steadfence.explain.account import Account
from steadfence.explain.case import case_of
from steadfence.explain.check import SAME, SAME_THEN, check_words
from steadfence.explain.picture import picture_of
from steadfence.tables.fold import kind_of
from tests.device import wander
from tests.story import DAY, HOUR, Trip, box, circle, ms, polygon, removal
from tests.visits.folders import results, steadfence
from tests.visits.stories import TOWN, delayed, detour, errand, through_a_tunnel
from udfs.naming import rounded

UTC = ZoneInfo("UTC")


def told(folder, place=0, **options):
    """The account of one event's visit, with its lines joined."""
    case = case_of(folder, list(folder.events())[place].id)
    return " ".join(" ".join(Account(case, UTC, **options).lines()).split())


def assert_agrees(folder):
    """Each standing arrival and departure is reproduced, and its evidence is in the table, fix by fix."""
    for visit_id in {event.visit_id for event in folder.events()}:
        case = case_of(folder, visit_id)
        assert Account(case, UTC).rows and picture_of(case)
        withdrawn = {event.retracts for event in case.events}
        for event in case.events:
            stands = not (event.retracts or event.provisional or (event.confirms or event.id) in withdrawn)
            if not stands or kind_of(event) == "dwell":
                continue
            if any(later.reason == "stray" and later.seq > event.seq for later in case.events):
                assert check_words(case, event, UTC).startswith((SAME, SAME_THEN))
                continue
            assert check_words(case, event, UTC) == SAME
            evidence = event.evidence
            cast = [b for b in case.ballots if b.fix.ts <= from_iso(event.decided_at) and b.reading]
            # An ENTER that waited for its minimum stay is decided after its last vote.
            waited = case.catalog.drawn_at(event.fence_id, case.start).fence.overrides.get("min_stay_s")
            if evidence.settled_by == "votes" and not (waited and kind_of(event) == "enter"):
                cast = [b for b in cast if b.vote != "jump"]
                votes, reading = evidence.votes.lstrip("0"), cast[-1].reading
                assert "".join("01"[b.vote == kind_of(event)] for b in cast[-len(votes) :]) == votes
                threshold_m = reading.enter_m if kind_of(event) == "enter" else reading.exit_m
                assert [*map(rounded, (cast[-1].depth_m, threshold_m, reading.sigma_m)), cast[-1].votes] == [
                    evidence.depth_m,
                    evidence.threshold_m,
                    evidence.sigma_m,
                    evidence.votes,
                ]


@pytest.mark.parametrize("seed", range(30))
def test_depths_bands_and_votes_agree_with_the_events_own_evidence(tmp_path, seed):
    rng = random.Random(seed)
    assert_agrees(results(tmp_path, [wander.trip(rng, untidy=False)], wander.fences(rng)))


def test_they_agree_long_after_the_first_fix_with_a_fast_clock_resends_and_a_group_named_once(tmp_path):
    rng, trip = random.Random(0), Trip(accuracy_m=1.0).fix(600, group="vans")
    for x in [600] * 700 + [*range(600, 0, -5), *range(0, 600, 5)]:
        trip.fix(rng.gauss(x, 2), rng.gauss(0, 2), late=-200)
    trip.fixes[0].received_at -= 200_000
    trip.fixes += trip.fixes[::7]
    folder = results(tmp_path, [trip], [circle(groups=["vans"])])
    assert [event.evidence.sigma_m > 3 for event in folder.events()] == [True, True]
    assert_agrees(folder)


def test_a_stop_just_inside_and_the_strays_in_it_are_told_as_such(tmp_path):
    trip = Trip(scatter_m=1).fix(200).drive(92, speed=5).park(92, seconds=400)
    trip.park(1500, seconds=120, every=30, scatter_m=0).park(92, every=30, seconds=90).drive(300)
    folder = results(tmp_path, [trip], [circle()])
    assert_agrees(folder)
    account = told(folder)
    assert "The rule that decided: a device that has stopped" in account
    assert "a leap that the device never made" in account


def test_they_agree_across_forgetting_and_eviction(tmp_path):
    trip = Trip().park(0).wait(100).park(0).drive(300).wait(8 * DAY).park(0)
    folder = results(tmp_path, [trip], [circle()], 9 * DAY, config=[Forget("device", "van", ms(60))])
    assert [event.cause for event in folder.events()] == [
        "initial",
        "forgotten",
        "initial",
        "crossing",
        "initial",
    ]
    assert_agrees(folder)


def test_an_altered_event_is_not_vouched_for(tmp_path):
    folder = results(tmp_path, [errand()], [circle()])
    path = tmp_path / "events.jsonl"
    path.write_text(path.read_text().replace('"ts":"2024-05-06T08:06:3', '"ts":"2024-05-06T08:07:3'))
    assert told(folder).count(SAME) == 1
    assert "as the table does, puts it at 2024-05-06 08:06:30 UTC" in told(folder)


def test_an_event_that_stood_through_a_backlog_is_checked_against_what_had_come(tmp_path):
    words = told(results(tmp_path, [delayed(errand(), 72, 73, at=200)], [circle()]))
    assert SAME_THEN in words and "came 2 min 7 s late" in words


def test_quiet_fixes_are_one_row_and_odd_ones_are_named(tmp_path):
    trip = Trip().park(0, seconds=100).fix(900).park(0).fix(0, accuracy_m=900.0).park(0).wait(59).park(0)
    folder = results(tmp_path, [trip.drive(300)], [circle()])
    words = told(folder)
    assert "97 fixes over 1 min 36 s, inside" in words and "no clear fix for 1 min" in words
    assert "-800.0 -16.4 to +16.4 8.0 an impossible jump" in words
    every = told(folder, every_fix=True)
    assert "fixes over" not in every and every.count("too vague") == 1


def test_corrections_are_told(tmp_path):
    words = told(results(tmp_path / "a", [through_a_tunnel()], [TOWN]), place=1)
    assert "an estimate of its path put the arrival" in words and "Real fixes confirmed the arrival" in words
    words = told(results(tmp_path / "b", [detour()], [circle(150)]))
    assert "This visit was withdrawn" in words and words.count("fixes that came late showed otherwise") == 2


def test_a_visit_that_was_issued_again_points_to_its_successor(tmp_path):
    trip = delayed(Trip().park(600).wait(100).drive(0).park(0, seconds=100), 20, 185, at=260)
    folder = results(tmp_path, [trip], [circle()])
    assert f"Visit {list(folder.events())[-1].visit_id}, from 2024-05-06 08:02:50 UTC, stands in" in told(
        folder
    )


def test_the_fence_is_as_it_was_then(tmp_path):
    square = polygon(box(-90, -90, 90, 90), at=100, confirm_n=2)
    words = told(results(tmp_path, [errand()], [circle(), square, removal(200), circle(777, at=HOUR)]))
    assert "was a circle of radius 100 m" in words and "777 m" not in words
    assert "an area with 4 corners" in words and "a crossing stands with 3 votes" in words
    assert "At 2024-05-06 08:03:20 UTC the fence was removed" in words


def test_what_the_data_lacks_is_said(tmp_path):
    words = told(results(tmp_path / "a", [errand()], [circle()], since=ms(200)))
    assert "own event is before the data" in words and "do not reach back" in words
    assert SAME in words and "votes to enter" not in words and "unobserved" not in words
    folder = results(tmp_path / "b", [errand()], [circle()], since=ms(73))
    assert "lacks what is needed" in told(folder)
    folder.inputs.save([], folder.ends_at)
    assert "is not in the data" in told(type(folder)(folder.path))
    late = results(
        tmp_path / "c", [delayed(errand(), 100, 200, at=HOUR)], [circle()], settings=Settings(backlog_s=9)
    )
    assert "100 fixes of this time came too late" in told(late)


def test_the_command_takes_either_id_and_prints_names_as_text(tmp_path, capsys):
    enter, leaving = results(tmp_path, [errand()], [circle(name="a\x1b[2J")]).events()
    outcomes = {
        steadfence(capsys, "explain", one, tmp_path, "--tz=Asia/Tokyo")
        for one in (leaving.id, enter.visit_id)
    }
    [(code, printed, _)] = outcomes
    assert code == 0 and "van at a\\x1b[2J" in printed and "17:01:10 JST" in printed
    code, _, said = steadfence(capsys, "explain", enter.id[:8], tmp_path, "--html", tmp_path / "v.html")
    assert (code, "No event or visit" in said, (tmp_path / "v.html").exists()) == (1, True, False)
