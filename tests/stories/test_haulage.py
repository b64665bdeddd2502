"""A haulage firm: detention in a site's hours, a yard that matters at night, and who has not arrived.

The stories begin on Monday 6 May 2024 at 08:00 UTC.
"""

import pytest

from state_schemas.config import Appointment, Forget, Listing
from state_schemas.record import replace
from state_schemas.times import from_iso
from tests.device.test_weeks import logged
from tests.people.stages import People
from tests.story import DAY, HOUR, START, Live, Replay, Trip, circle, ms, removal, seconds

DAYS = {"hours": "Mo-Fr 08:00-17:00", "tz": "UTC"}
NIGHTS = {"expected_hours": "22:00-06:00", "tz": "UTC", "devices": ["van"]}


def at(stamp):
    return (from_iso(stamp) - START) / 1000


def arriving(second, trip=None):
    """It crosses the line then, and parks."""
    trip = trip or Trip()
    return trip.wait(second - 40 - trip.t).park(300).drive(0).park(0)


def job(opens, due, name="job-1", fence="depot", made=None, **more):
    made = {} if made is None else {"starts_at": ms(made)}
    return Appointment(name, "van", fence, ms(opens), ms(due), **made, **more)


def overdue(run):
    return [(event.type.removeprefix("geofence_"), seconds(event.ts)) for event in run.overdues]


def dwells(run):
    return [seconds(event.ts) for event in run.standing if event.type == "geofence_dwell"]


def test_the_detention_clock_stops_overnight_while_the_tracker_sleeps():
    # 16:00 arrives ── 17:00 closed ┄┄┄┄ 08:00 open ── 09:00 two hours
    run = Replay(arriving(8 * HOUR), [circle(dwell_s=2 * HOUR, **DAYS)], until=2 * DAY)
    assert dwells(run) == [pytest.approx(DAY + HOUR, abs=1)]
    assert run.times[0] == pytest.approx(8 * HOUR, abs=1), "hours never move an ENTER"


def test_a_visit_that_lies_wholly_outside_the_hours_has_no_dwell():
    trip = arriving(10 * HOUR).wait(5 * HOUR).park(0).drive(400)
    assert Replay(trip, [circle(dwell_s=600, **DAYS)], until=2 * DAY).kinds == ["enter", "exit"]


@pytest.mark.parametrize(
    ("arrival", "dwell"),
    [
        ("2024-10-26T22:00+01:00", "2024-10-27T05:00+00:00"),  # the night has an hour more
        ("2025-03-29T23:00+00:00", "2025-03-30T23:00+01:00"),  # an hour less, so the next night finishes it
    ],
)
def test_a_night_shift_counts_real_hours_across_a_change_of_clocks(arrival, dwell):
    site = circle(dwell_s=(8 if arrival < "2025" else 7) * HOUR, hours="22:00-06:00", tz="Europe/London")
    run = Replay(arriving(at(arrival)), [site], until=at(arrival) + 2 * DAY)
    assert dwells(run) == [pytest.approx(at(dwell), abs=1)]


def test_a_backlog_moves_the_dwell_by_the_hours_too():
    def trip(late):
        early = Trip().wait(8 * HOUR).park(300).drive(0, late=late).park(0, seconds=1800, every=30, late=late)
        return early.wait(1800).park(0)

    site = [circle(dwell_s=2 * HOUR, **DAYS)]
    on_time, late = (Replay(trip(late), site, until=2 * DAY) for late in (0, 3 * HOUR))
    assert dwells(late) == dwells(on_time) == [pytest.approx(DAY + HOUR + 40, abs=1)]


def test_the_yard_alerts_only_of_exits_at_night_and_a_day_exit_starts_no_cooldown():
    yard = circle(alert_on="exit", alert_hours="22:00-06:00", tz="UTC", notify=["guard"])
    trip = arriving(14 * HOUR - 600).drive(400).park(400)
    trip = arriving(14 * HOUR + 300, trip).drive(400).park(400)
    [alert] = People([trip], [yard], until=DAY).stream("alerts")
    assert (alert.type, alert.to, seconds(alert.ts) > 14 * HOUR) == ("geofence_exit", "guard", True)


def test_a_van_that_was_never_heard_of_is_overdue():
    people = People([Trip()], [circle()], [job(HOUR, 2 * HOUR), job(HOUR, 2 * HOUR + 60, "job-2")])
    first, second = people.stream("events")
    assert (first.type, first.appointment_id, seconds(first.ts)) == ("geofence_overdue", "job-1", 2 * HOUR)
    assert (first.last_heard_at, second.seq) == (None, first.seq + 1)
    assert [alert.appointment_id for alert in people.stream("alerts")] == ["job-1", "job-2"]


@pytest.mark.parametrize(
    ("arrives", "stays", "is_late"),
    [(1000, 600, True), (1000, 3000, False), (4000, 60, False), (1000, 4 * HOUR, False), (7300, 60, True)],
)
def test_being_inside_at_any_time_of_the_window_will_do(arrives, stays, is_late):
    trip = arriving(arrives).wait(stays).park(0).drive(400).park(400)
    run = Replay(trip, [circle()], until=DAY, config=[job(HOUR, 2 * HOUR)])
    assert overdue(run) == [("overdue", 2 * HOUR)] * is_late


def test_an_arrival_that_is_confirmed_late_withdraws_it_and_its_alert():
    people = People([arriving(2 * HOUR - 1)], [circle(alert_on="overdue")], [job(HOUR, 2 * HOUR)])
    late, _, withdrawal = people.stream("events")
    assert (withdrawal.type, withdrawal.retracts) == ("geofence_overdue_corrected", late.id)
    assert [one.id for one in people.stream("corrections")] == [withdrawal.id]
    assert people.alerts == ["overdue", "overdue_corrected"]


def test_an_arrival_in_a_backlog_withdraws_it():
    trip = (
        Trip().wait(HOUR).park(400).drive(0, late=2 * HOUR).park(0, late=2 * HOUR).drive(400, late=2 * HOUR)
    )
    run = Replay(trip.wait(600).park(400), [circle()], config=[job(HOUR, 2 * HOUR)])
    assert overdue(run) == [("overdue", 2 * HOUR), ("overdue_corrected", 2 * HOUR)]


def test_a_backlog_that_shows_the_van_had_already_left_makes_it_overdue_after_all():
    trip = arriving(100).drive(400, late=3 * HOUR).park(400, late=3 * HOUR)
    run = Replay(trip, [circle()], config=[job(HOUR, 2 * HOUR)])
    assert overdue(run) == [("overdue", 2 * HOUR)]


def test_an_appointment_that_is_made_after_the_visit_is_met_by_it():
    trip = arriving(HOUR).drive(400).park(400)
    made = [job(0, 3 * HOUR, made=2 * HOUR), job(HOUR + 600, 1.5 * HOUR, "job-2", made=2 * HOUR)]
    run = Live(trip, logged([circle()], made), 4 * HOUR, step_s=60)
    assert [event.appointment_id for event in run.overdues] == ["job-2"]


def test_a_visit_meets_a_long_window_though_the_van_is_evicted_before_its_end():
    trip = arriving(HOUR).drive(400).park(400)
    run = Live(trip, logged([circle()], [job(0, 20 * DAY, made=1)]), 30 * DAY, step_s=DAY)
    assert (run.overdues, run.stored, run.pages) == ([], None, {})


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (job(HOUR, 3 * HOUR, made=600), [("overdue", 3 * HOUR)]),
        (job(0, 0, made=600, removed=True), []),
        (job(0, 0, made=3 * HOUR, removed=True), [("overdue", 2 * HOUR)]),
        (job(HOUR, 2 * HOUR, made=3 * HOUR), [("overdue", 2 * HOUR)]),
        (Forget("device", "van", ms(600)), []),
    ],
    ids=["put off", "cancelled", "tidied away", "sent again", "forgotten"],
)
def test_dispatch_changes_an_appointment(edit, expected):
    run = Live(Trip(), logged([circle()], [job(HOUR, 2 * HOUR, made=1), edit]), 9 * DAY, step_s=HOUR // 2)
    assert (overdue(run), run.stored, run.pages) == (expected, None, {})


def test_an_appointment_whose_fence_is_gone_is_rejected_and_not_lost():
    run = Replay(Trip(), [circle(), removal(600)], config=[job(HOUR, 2 * HOUR)])
    assert (run.overdues, [one.reason for one in run.stream("rejected")]) == ([], ["bad_appointment"])


def test_a_van_that_is_not_in_the_yard_as_the_night_begins_is_overdue_each_such_night():
    # Monday in, and asleep. Tuesday and Wednesday out.
    trip = arriving(10 * HOUR).wait(14 * HOUR).park(0).drive(400).park(400)
    run = Replay(trip, [circle(**NIGHTS)], until=3 * DAY)
    assert overdue(run) == [("overdue", DAY + 14 * HOUR), ("overdue", 2 * DAY + 14 * HOUR)]
    assert run.overdues[0].appointment_id is None


def test_the_night_begins_by_the_local_clock_and_ends_with_the_rule():
    start = at("2024-10-25T12:00Z")
    fences = [circle(at=start, **NIGHTS | {"tz": "Europe/London"}), circle(at=start + 3 * DAY)]
    run = Live(Trip(), logged(fences), round(start + 12 * DAY), step_s=DAY)
    assert [event.ts[:16] for event in run.overdues] == [
        "2024-10-25T21:00",
        "2024-10-26T21:00",
        "2024-10-27T22:00",
    ]
    assert (run.stored, run.pages) == (None, {})


def test_the_roster_supplies_the_groups_and_name_that_fixes_lack():
    row = Listing("van", "Van 7", frozenset({"Reefers", "North"}), metadata={"plate": "AB 12"})
    fences = [circle(name=group, groups=[group]) for group in ("north", "reefers", "south")]
    run = Replay(arriving(100), fences, config=[row])
    assert [(e.fence_id, e.device_name, e.device_metadata) for e in run.events] == [
        (group, "Van 7", {"plate": "AB 12"}) for group in ("north", "reefers")
    ]
    its_own = Replay(arriving(100, Trip(group="south")), fences, config=[row])
    assert [event.fence_id for event in its_own.events] == ["south"]


def test_a_change_of_roster_opens_and_closes_a_sleeping_vans_visits():
    row = Listing("van", groups=frozenset({"north"}), starts_at=ms(HOUR))
    rows = [row, replace(row, removed=True, starts_at=ms(2 * HOUR))]
    run = Live(arriving(100), logged([circle(groups=["north"])], rows), 3 * HOUR, step_s=10)
    assert (run.kinds, run.times) == (["enter:fence_changed", "exit:fence_changed"], [HOUR, 2 * HOUR])
