import random
from itertools import pairwise

import pytest

from job.live_settings import WatchSettings
from state_schemas.config import Breaker
from steadfence.watch.decisions import Governor, Levels


def fleet(moving=100, fallback=0, lost=0, pressure=0.0):
    return Levels(moving, fallback, lost, pressure)


def play(*spells, settings=None, **state):
    """Each spell is (seconds, reading). Gives the second of each change, and the new state or step."""
    governor = Governor(settings or WatchSettings(), **state)
    readings = [reading for seconds, reading in spells for _ in range(seconds)]
    return [
        (second, ("open" if record.open else "closed") if isinstance(record, Breaker) else record.step_s)
        for second, reading in enumerate(readings)
        for record, _ in governor.decide(reading, second)
    ]


@pytest.mark.parametrize(
    ("reading", "opens"),
    [
        (fleet(100, fallback=31), True),
        (fleet(100, fallback=30), False),
        (fleet(20, fallback=7), True),
        (fleet(20, fallback=6), False),
        (fleet(19, fallback=19), False),
        (fleet(100, lost=90), False),
        (fleet(0), False),
    ],
)
def test_the_breaker_opens_over_30_percent_of_at_least_20(reading, opens):
    assert play((100, reading)) == ([(0, "open")] if opens else [])


def test_an_outage_that_outlasts_the_estimates_keeps_it_open():
    assert play((120, fleet(fallback=60)), (600, fleet(lost=60)), (60, fleet(lost=2))) == [
        (0, "open"),
        (750, "closed"),
    ]


def test_a_share_that_wavers_about_either_threshold_moves_it_once():
    wavering = [(5, fleet(fallback=count)) for count in [31, 29] * 20 + [16, 14] * 20]
    assert play(*wavering) == [(0, "open")]


def test_each_outage_waits_out_its_own_recovery():
    outage = [(1, fleet(fallback=50)), (31, fleet())]
    assert play(*outage * 2) == [(0, "open"), (31, "closed"), (32, "open"), (63, "closed")]


@pytest.mark.parametrize(
    ("left", "closes"), [(fleet(0), True), (fleet(4, lost=1), True), (fleet(9, lost=9), False)]
)
def test_a_fleet_that_has_gone_home_is_judged_as_one_of_20(left, closes):
    assert play((100, left), breaker_open=True) == ([(30, "closed")] if closes else [])


def test_time_without_a_reading_is_neither_recovery_nor_calm():
    story = (25, fleet()), (500, None), (61, fleet())
    assert play(*story, breaker_open=True, step_s=1) == [(555, "closed"), (585, 0)]


def test_the_step_widens_to_2_s_under_pressure_and_narrows_in_the_calm():
    assert play((100, fleet(pressure=0.9)), (300, fleet())) == [(10, 1), (21, 2), (160, 1), (221, 0)]


def test_bursts_do_not_widen_it_and_middling_pressure_does_not_narrow_it():
    assert play(*[(8, fleet(pressure=1)), (2, fleet())] * 50) == []
    assert play((1000, fleet(pressure=0.3)), step_s=1) == []


def test_a_step_that_was_set_by_hand_is_taken_up():
    assert play((30, fleet(pressure=1)), (61, fleet()), step_s=5) == [(90, 2)]


def test_max_step_0_turns_the_valve_off():
    assert play((100, fleet(pressure=1)), settings=WatchSettings(max_step_s=0)) == []


def test_a_load_that_only_the_wider_step_can_bear_is_tried_ever_more_rarely():
    governor, narrowed = Governor(WatchSettings()), []
    for second in range(4000):
        decisions = governor.decide(fleet(pressure=0.9 if governor.step_s < 1 else 0), second)
        narrowed += [second for record, _ in decisions if record.step_s == 0]
    assert [later - earlier - 12 for earlier, later in pairwise(narrowed)] == [120, 240, 480, 960, 960, 960]

    # Pressure after a long peace is a new trouble.
    spells = [(11, fleet(pressure=1)), (61, fleet()), (11, fleet(pressure=1)), (2000, fleet())]
    assert play(*spells, *spells[:2])[-2:] == [(2093, 1), (2154, 0)]


@pytest.mark.parametrize("seed", range(20))
def test_whatever_is_read_every_decision_is_a_change(seed):
    chance, spells = random.Random(seed), []
    for _ in range(150):
        moving = chance.randrange(60)
        dark = round(moving * chance.random() ** 3)
        reading = fleet(moving, dark, chance.randint(0, moving - dark) // 8, chance.choice([0, 0, 0.3, 1]))
        spells.append((chance.randrange(90), reading if chance.random() < 0.9 else None))
    changes = [change for _, change in play(*spells)]
    states = ["closed", *(change for change in changes if isinstance(change, str))]
    steps = [0, *(change for change in changes if not isinstance(change, str))]
    assert min(len(states), len(steps)) > 2
    assert all(before != after for before, after in pairwise(states))
    assert all(abs(after - before) == 1 and 0 <= after <= 2 for before, after in pairwise(steps))


@pytest.mark.parametrize(
    ("reading", "state", "is_idle"),
    [
        (fleet(19), {}, True),
        (fleet(20), {}, False),
        (fleet(0, pressure=0.1), {}, False),
        (fleet(0), {"breaker_open": True}, False),
        (fleet(0), {"step_s": 1}, False),
    ],
)
def test_it_is_idle_only_while_no_decision_can_be_near(reading, state, is_idle):
    assert Governor(WatchSettings(), **state).is_idle(reading) == is_idle
