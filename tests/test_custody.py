"""Whose a device is."""

import random

import pytest

from state_schemas.fixes import Fix
from state_schemas.own import Tenure
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, NEVER
from udfs.custody import NAMED_FOR_MS, Custody, handovers_in


def custody(*rows, **forgets):
    return Custody([], handovers_in(Tenure(*row) for row in rows), lambda name: forgets.get(name, ()))


def test_a_fix_that_names_nobody_goes_by_the_newer_of_the_roster_and_the_last_name():
    tablet = custody((10, "bob"))
    fixes = [(5, None), (8, "ann"), (9, None), (11, None), (12, "ann"), (13, None)]
    assert [tablet.note(*fix) for fix in fixes] == [None, "ann", "ann", "bob", "ann", "ann"]
    assert [tablet.at(time) for time in (7, 9, 10, 12)] == [None, "ann", "bob", "ann"]


@pytest.mark.parametrize(("rows", "holder"), [([(10, None)], "dan"), ([(1, "ann"), (10, None)], None)])
def test_a_row_with_no_person_takes_the_device_back_only_if_the_roster_had_given_it_out(rows, holder):
    van = custody(*rows)
    van.note(5, "dan")
    assert van.at(20) == holder


def test_nobody_is_shown_a_device_between_its_hand_over_and_its_next_fix():
    tablet = custody((0, "ann"), (10, "bob"))
    tablet.note(5, None)
    tablet.note(15, None)
    assert [tablet.shown_at(time) for time in (4, 5, 12, 15)] == [None, "ann", None, "bob"]
    assert (tablet.left("ann", 5), tablet.left("bob", 15)) == (10, NEVER)


def test_a_name_is_carried_neither_past_its_forget_nor_for_over_a_year():
    van = custody((BEGINNING_OF_TIME, "firm"), dan=[50])
    van.note(5, "dan")
    assert [van.at(49), van.at(50)] == ["dan", "firm"]
    van.note(60, "dora")
    van.note(100 * DAY_MS, "dora")
    assert [van.at(NAMED_FOR_MS + days * DAY_MS) for days in (99, 100)] == ["dora", "firm"]


@pytest.mark.parametrize(
    ("rows", "holder"),
    [([], "ann"), ([(1, "bob")], "bob"), ([(1, "bob"), (2, None)], "ann"), ([(1, "ann"), (8, None)], None)],
)
def test_a_token_never_overrules_the_roster(rows, holder):
    assert custody(*rows).of_sender("ann", since=5, time=10) == holder


@pytest.mark.parametrize("seed", range(20))
def test_it_agrees_with_a_search_of_everything_that_was_said(seed):
    rng, people = random.Random(seed), ["ann", "bob", "cy", None, None]
    rows = [(at, rng.choice(people)) for at in sorted(rng.sample(range(0, 400, 2), 12))]
    fixes = [(at, rng.choice([*people, None, None])) for at in sorted(rng.sample(range(1, 400, 2), 80))]
    said = [row for row, before in zip(rows, [(0, None), *rows], strict=False) if row[1] or before[1]]
    said = sorted(said + [fix for fix in fixes if fix[1]], key=lambda one: one[0])
    expected = [next((name for at, name in reversed(said) if at <= ts), None) for ts, _ in fixes]
    in_order, again = custody(*rows), custody(*rows)
    assert [in_order.note(*fix) for fix in fixes] == expected
    assert [in_order.at(ts) for ts, _ in fixes] == expected
    for fix in fixes[::3]:
        again.note(*fix)
    again.retell(whole := [Fix(ts, 0, 0, person_id=name) for ts, name in fixes])
    assert [fix.person_id for fix in whole] == expected
