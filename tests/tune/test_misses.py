"""What `tune` says and advises when the settings miss what happened."""

import pytest

from state_schemas.record import replace
from state_schemas.settings import Rules, Settings
from steadfence.tune.judging import not_withdrawn
from steadfence.tune.scores import Score
from steadfence.tune.wording import lines
from tests.story import Trip, circle
from tests.tune.fleets import advice_on, findings, simulated


def passes(count=1):
    """Through the edge of a fence of 200 m, at most 40 m inside it, without stopping."""
    trip = Trip().fix(-600, 160)
    for n in range(count):
        trip.drive(600 * (-1) ** n, 160 + n / 100)
    return trip


def text(advice):
    return "\n".join(lines(advice))


def test_settings_that_miss_nothing_are_kept():
    advice = advice_on([passes()], [circle(200)])
    assert (advice.before["as_set"].clear_crossings, advice.misses) == (2, [])
    assert "Keep your settings." in text(advice)


@pytest.mark.parametrize(
    ("own", "change"),
    [
        ({"band_m": 90}, {"band_m": None}),
        ({"confirm_n": 30, "confirm_m": 32}, {"confirm_n": 3, "confirm_m": 5}),
    ],
)
def test_damping_that_misses_visits_is_lightened(own, change):
    advice = advice_on([passes(2)], [circle(200, pass_through=False, **own)])
    assert advice.fences == {"depot": change}
    assert (advice.before["as_set"].missed, advice.after["as_set"].missed) == (4, 0)
    assert "the missed crossings from 4 to 0" in text(advice)
    assert "Keep your settings" not in text(advice)


def test_misses_that_no_change_mends_are_listed_and_the_settings_are_not_called_good():
    trip = Trip(accuracy_m=3).fix(-600, 186).drive(600, 186)
    advice = advice_on([trip], [circle(200)], Settings(Rules(band_m=10, policy="billing")))
    assert (advice.verdict, advice.before["as_set"].missed) == ("no_flapping", 2)
    assert advice.fences == {}
    assert "depot: 2 of 2 clear crossings" in text(advice)
    assert "Keep your settings" not in text(advice)


def test_a_visit_under_the_minimum_stay_is_not_missed():
    advice = advice_on([passes()], [circle(200, min_stay_s=300)])
    assert (advice.before["as_set"].transitions, advice.misses) == (0, [])


def test_a_crossing_that_the_end_of_the_data_leaves_undecided_is_not_missed():
    trip = Trip().fix(-600).drive(-165)
    now = advice_on([trip], [circle(200, confirm_n=10, confirm_m=10)]).before["as_set"]
    assert (now.transitions, now.missed) == (0, 0)


def test_a_withdrawn_entry_drops_its_visit():
    enter, leave, again, last = findings(0, 10, 20, 30)
    assert not_withdrawn([enter, leave, again, replace(last, kind="enter", undo=True)]) == {
        "depot": [enter, leave]
    }


def test_fewer_flaps_do_not_excuse_lost_hours_and_a_few_seconds_are_no_reason_for_a_change():
    assert Score(lost_s=590).faults_over(Score(lost_s=610)) == 0
    assert Score(lost_s=3600).is_worse_than(Score(flaps=100))


def test_on_a_fleet_that_stays_the_advice_loses_nothing_and_fits_what_is_missed():
    kinds = ("sleeper", "mover", "indoor", "stale")
    tracks, fences = simulated(
        devices=8, seconds=7200, stay_s=2400, kinds=kinds, intervals_s=(30,), edge_share=0
    )
    advice = advice_on(tracks, fences)
    before, after = advice.before["as_set"], advice.after["as_set"]
    assert before.stayed_s > 8 * 3600
    assert (advice.settings, advice.accuracy_limited) == ({}, [])
    assert after.missed <= before.missed
    assert after.lost_s < before.lost_s + 600
    assert not ("Keep your settings" in text(advice) and (before.missed or before.lost_s > 3600))
