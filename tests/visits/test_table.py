from itertools import pairwise

import pytest
from pytest import approx

from state_schemas.settings import Settings
from state_schemas.times import from_iso
from steadfence.tables.gaps import Gaps
from steadfence.tables.judged import by_device
from steadfence.tables.period import Period
from steadfence.tables.table import Table
from tests.story import HOUR, Replay, Trip, circle, ms
from tests.visits.folders import results
from tests.visits.stories import delayed, errand, hostile


def rows(folder, *period):
    table = Table(folder, Period(*period))
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows()]


def stay(every=1):
    return (
        Trip().park(600, every=every, seconds=10 * every).drive(0, every=every).park(0, 0, 10 * every, every)
    )


def leave(trip, every=1):
    return trip.park(0, 0, 10 * every, every).drive(600, every=every).park(600, 0, 10 * every, every)


@pytest.mark.parametrize(
    ("trip", "unobserved_s"),
    [
        (leave(stay()), 0),
        (leave(stay().wait(99)), 100),
        (leave(stay().park(0, seconds=99, accuracy_m=900.0)), 100),
        (leave(stay(30), 30), 0),
        (leave(stay(30).wait(90), 30), 120),
        (delayed(errand(), 100, 200, at=600), 0),
    ],
    ids=["steady", "silent", "vague", "slow", "slow and silent", "filled by a backlog"],
)
def test_seconds_unobserved(tmp_path, trip, unobserved_s):
    [row] = rows(results(tmp_path, [trip], [circle()]))
    assert row["unobserved_s"] == unobserved_s


def test_a_rejected_backlog_observes_nothing(tmp_path):
    trip = delayed(errand(), 100, 200, at=HOUR)
    [row] = rows(results(tmp_path, [trip], [circle()], 6 * HOUR, Settings(backlog_s=60)))
    assert (row["unobserved_s"], row["status"]) == (101, "final")


@pytest.mark.parametrize(("until_h", "unobserved_h"), [(9, 0), (20, 12)])
def test_a_phone_that_wakes_hourly_is_unobserved_only_once_it_stops(tmp_path, until_h, unobserved_h):
    trip = Trip().park(0, seconds=8 * HOUR, every=HOUR)
    [row] = rows(results(tmp_path, [trip], [circle()], until=until_h * HOUR))
    assert (row["status"], row["unobserved_s"]) == ("open", unobserved_h * HOUR)


@pytest.mark.parametrize("every", [120, 900, HOUR])
@pytest.mark.parametrize(
    ("pings", "unobserved"),
    [
        ([1] * 8, 0),
        ([1, 1], 0),
        ([0.4, 1.02, 0.97, 1, 0.7], 0),
        ([1, 1, 2, 1, 1], 0),
        ([0.7, 1.3, 1, 0.6, 1.5, 0.8, 1.2], 0),
        ([1, 1, 1, 6, 1, 1, 1], 6),
        ([8], 8),
    ],
    ids=["steady", "twice", "cut short", "one missed", "uneven", "a hole", "no habit"],
)
def test_a_truck_that_slows_its_reports_when_parked(tmp_path, every, pings, unobserved):
    trip = stay(10)
    for share in pings:
        trip.fix(0, after=share * every)
    [row] = rows(results(tmp_path, [leave(trip, 10)], [circle()], until=12 * HOUR))
    assert row["unobserved_s"] == unobserved * every


def test_a_heartbeat_known_from_one_stop_serves_for_a_shorter_one_and_hides_no_outage(tmp_path):
    trip = leave(stay(10).park(0, seconds=HOUR, every=900), 10)
    leave(trip.drive(0, every=10).fix(0, after=900), 10)
    leave(trip.drive(0, every=10).fix(0, after=200), 10)
    assert [row["unobserved_s"] for row in rows(results(tmp_path, [trip], [circle()]))] == [0, 0, 200]


def test_a_fast_clock_is_set_back_as_the_events_are(tmp_path):
    trip = leave(stay().wait(99))
    for fix in trip.fixes:
        fix.ts += 200_000
    assert rows(results(tmp_path, [trip], [circle()]))[0]["unobserved_s"] == 100


def test_gaps_are_where_the_signal_degrades(tmp_path):
    trip = Trip()
    for every, silent_s in [(10, 14), (10, 16), (2, 3), (2, 4), (1, 1), (1, 2), (1, 60)]:
        trip.drive(trip.x + 100 * every, every=every).wait(silent_s).fix(
            trip.x + 10 * (silent_s + every), after=every
        )
    folder = results(tmp_path, [trip], [circle()], until=trip.t)
    [(_, fixes)] = by_device(folder, ["van"])
    spans = Gaps(fixes, folder).spans
    signals = Replay(trip, [circle()], until=trip.t).stream("signal")
    missed = [from_iso(one.ts) for one in signals if (one.state, one.reason) == ("degraded", "gap")]
    assert len(missed) == len(spans) > 3
    assert all(start < at <= end for at, (start, end) in zip(missed, spans, strict=True))


def test_what_lies_before_the_data_is_said_and_not_guessed(tmp_path):
    [row] = rows(results(tmp_path, [errand()], [circle()], since=ms(200)))
    assert (row["length_s"], row["arrival_earliest"], row["unobserved_s"]) == (
        approx(320, abs=0.1),
        None,
        None,
    )
    assert "ENTER is before the data" in row["note"] and "fixes begin before" in row["note"]


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_periods_that_meet_count_every_second_once(tmp_path, seed, split):
    trip, fences, _ = hostile(seed)
    folder = results(tmp_path, [trip], fences)
    whole = rows(folder)
    # Edges fall on arrivals and departures too.
    times = {row[name] for row in whole[:3] for name in ("arrival", "departure") if row[name]}
    edges = sorted({ms(-HOUR), ms(100), ms(400), ms(5 * HOUR), *times})
    parts = [row for start, end in pairwise(edges) for row in rows(folder, start, end, split)]
    assert {row["visit_id"] for row in parts} == {row["visit_id"] for row in whole}
    assert split or parts == whole
    for column in ("length_s", "unobserved_s"):
        assert sum(row[column] for row in parts) == approx(sum(row[column] for row in whole))


def test_very_many_kinds_of_metadata_share_one_column(tmp_path):
    [row] = rows(results(tmp_path, [errand()], [circle(**{f"k{n}": n for n in range(101)})]))
    assert '"k100":100' in row["metadata"]
