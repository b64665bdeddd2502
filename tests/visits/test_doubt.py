"""Time that rests on a guess, as `visits` and `explain` give it."""

from itertools import pairwise

from pytest import approx

from state_schemas.times import BEGINNING_OF_TIME, NEVER
from steadfence.explain.check import SAME
from tests.story import HOUR, Trip, circle, ms
from tests.visits.folders import results
from tests.visits.test_explain import told
from tests.visits.test_terms import rows


def sleeps(wakes_m):
    """It is seen inside for an hour, and next eight hours later."""
    return Trip().fix(0, after=0).park(0, seconds=HOUR, every=60).wait(8 * HOUR).park(wakes_m)


def test_a_departure_that_is_a_guess_is_billed_up_to_the_last_fix(tmp_path):
    folder = results(tmp_path, [sleeps(31_000)], [circle(free_s=600)], until=10 * HOUR)
    [row] = rows(folder)
    assert row["length_s"] > 7 * HOUR
    assert (row["doubtful_s"], row["billable_s"]) == (approx(row["length_s"] - HOUR), HOUR - 600)
    words = told(folder)
    assert "waited where it was last seen" in words and "it had stopped when it fell silent" in words
    assert "This is a guess" in words and "of it is doubtful, and is not billable" in words and SAME in words


def test_a_sleep_that_ends_just_down_the_road_is_billed_whole(tmp_path):
    folder = results(tmp_path, [sleeps(400)], [circle()], until=10 * HOUR)
    [row] = rows(folder)
    assert (row["doubtful_s"], row["billable_s"]) == (0, row["length_s"])
    assert "little doubt" in told(folder) and "doubtful" not in told(folder)


def test_an_arrival_that_is_a_guess_is_billed_from_the_first_fix(tmp_path):
    trip = Trip(speed_mps=20.0).fix(-30_000, after=0).drive(-24_000, speed=20, every=60).wait(8 * HOUR - 360)
    trip.park(0, seconds=HOUR + 60, every=60, speed_mps=0.0).drive(900)
    [row] = rows(results(tmp_path, [trip], [circle()], until=10 * HOUR))
    assert (row["doubtful_s"], row["billable_s"]) == (
        approx(8 * HOUR - 1495, abs=5),
        approx(HOUR + 10, abs=1),
    )


def test_an_open_visit_is_doubtful_past_the_devices_usual_silence(tmp_path):
    trips = [Trip(f"every {every}").park(0, seconds=6 * HOUR, every=every) for every in (60, HOUR)]
    folder = results(tmp_path, trips, [circle()], until=12 * HOUR)
    assert [row["doubtful_s"] for row in rows(folder)] == [6 * HOUR - 300, 3.5 * HOUR]
    assert "The fixes show at least 5 h 59 min." in told(folder)


def test_periods_that_meet_share_out_the_doubt_and_the_bill(tmp_path):
    folder = results(tmp_path, [sleeps(31_000)], [circle(free_s=2400)], until=10 * HOUR)
    cuts = BEGINNING_OF_TIME, ms(1800), ms(2 * HOUR), NEVER
    parts = [rows(folder, since, until, True)[0] for since, until in pairwise(cuts)]
    assert [part["billable_s"] for part in parts] == [0, 1200, 0]
    assert [part["doubtful_s"] for part in parts] == approx([0, HOUR, rows(folder)[0]["doubtful_s"] - HOUR])
