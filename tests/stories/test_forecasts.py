"""When will it get here, and will that be in time?"""

from pytest import approx

from state_schemas.config import Appointment, Forget, Listing
from tests.people.stages import People
from tests.stories.test_dispatch import rules, told
from tests.story import DAY, HOUR, Trip, circle, ms, seconds


def booked(opens, due, device="van", name="job", **more):
    return Appointment(name, device, "depot", ms(opens), ms(due), **more)


def comes(from_m, sets_off=0, speed=12, name="van", **usual):
    trip = (
        Trip(name, scatter_m=2, **usual)
        .wait(max(sets_off - 600, 0))
        .park(-from_m, seconds=min(sets_off, 600), every=60)
    )
    return trip.fix(-from_m).drive(0, speed=speed, every=30).park(0, seconds=600, every=60)


def forecast_at(job, second, name="job"):
    return [one for one in job.stream("forecasts", appointment_id=name) if seconds(one.issued_at) <= second][
        -1
    ]


def test_a_forecast_closes_in_on_the_arrival_and_ends_with_it():
    job = People([comes(36_000)], [circle()], [booked(3000, 4000, metadata={"order": "A7"})])
    records, arrival = job.stream("forecasts"), 2992
    for lead in (1800, 900):
        said = forecast_at(job, arrival - lead)
        assert seconds(said.eta_earliest) < arrival < seconds(said.eta_latest)
        assert seconds(said.eta) == approx(arrival, abs=200 + lead / 5)
    assert (records[-1].status, records[-1].eta, records[0].appointment_metadata) == (
        "arrived",
        None,
        {"order": "A7"},
    )
    assert len(records) < 25, "a steady drive changes little"
    assert rules(job) == []


def test_it_runs_from_two_hours_before_the_slot_until_two_hours_after_it():
    job = People(
        [Trip().park(-9000, seconds=12 * HOUR, every=300)],
        [circle()],
        [booked(5 * HOUR, 6 * HOUR)],
        12 * HOUR,
    )
    first, *_, last = job.stream("forecasts")
    assert [seconds(one.issued_at) for one in (first, last)] == approx([3 * HOUR, 8 * HOUR], abs=5)
    assert last.status == "ended"


def test_a_truck_that_is_parked_170_km_from_its_slot_is_at_risk_hours_before_it():
    trip = Trip().park(-170_000, seconds=600, every=60)
    job = People([trip], [circle(notify="dispatch")], [booked(4 * HOUR, 4.5 * HOUR)], 7 * HOUR)
    [event] = told(job)
    assert (event.type, event.appointment_id) == ("geofence_at_risk", "job") and seconds(
        event.ts
    ) < 2.1 * HOUR
    assert [(alert.type[9:], alert.to) for alert in job.stream("alerts")] == [
        ("at_risk", "dispatch"),
        ("overdue", "dispatch"),
    ]
    early, late = forecast_at(job, 2.5 * HOUR), forecast_at(job, 5 * HOUR)
    assert seconds(late.eta) - seconds(early.eta) == approx(2.5 * HOUR, abs=900), "it moves on by timer"
    assert seconds(late.eta_latest) - seconds(late.eta_earliest) > seconds(early.eta_latest) - seconds(
        early.eta_earliest
    )


def test_the_warning_is_withdrawn_when_the_truck_catches_up():
    job = People([comes(60_000, speed=27)], [circle(alert_on="at_risk")], [booked(2400, 3000)])
    assert rules(job) == job.alerts == ["at_risk", "at_risk_corrected"]
    assert told(job)[1].reason == "caught_up"


def test_and_when_the_appointment_is_cancelled():
    edits = [booked(HOUR, HOUR), booked(0, 0, removed=True, starts_at=ms(900))]
    job = People([Trip().park(-170_000)], [circle()], edits)
    assert [event.reason for event in told(job)] == [None, "called_off"]
    assert job.stream("forecasts")[-1].status == "ended"


def test_the_site_hears_once_that_an_expected_truck_is_ten_minutes_away():
    trips = [comes(36_000), comes(36_000, name="unexpected")]
    [event] = told(People(trips, [circle(warn_s=600)], [booked(3000, 4000)]))
    assert (event.type, event.device_id, seconds(event.ts)) == (
        "geofence_approaching",
        "van",
        approx(2992 - 500, abs=150),
    )


def test_a_truck_that_is_parked_round_the_corner_is_not_approaching():
    job = People(
        [Trip().park(-900, seconds=4 * HOUR, every=60)], [circle(warn_s=600)], [booked(3 * HOUR, 9 * HOUR)]
    )
    assert rules(job) == []


def long_way_round(name, sets_off):
    """The site is 3 km away across a river, and the bridge is 6 km upstream."""
    trip = Trip(name, scatter_m=2).wait(sets_off).fix(-3000)
    return trip.drive(-3000, 6000, every=30).drive(0, 6000, every=30).drive(0, 0, every=30).park(0)


def test_the_time_that_the_fleet_took_before_beats_the_straight_line():
    def error_s(*earlier):
        jobs = [
            booked(4 * HOUR, 6 * HOUR),
            *(booked(0, 2 * HOUR, one.device_id, one.device_id) for one in earlier),
        ]
        said = forecast_at(
            People([*earlier, long_way_round("van", 3 * HOUR)], [circle()], jobs), 3 * HOUR + 240
        )
        return abs(seconds(said.eta) - (3 * HOUR + 1491)), said.earlier_arrivals

    assert error_s()[0] > 400
    assert error_s(long_way_round("first", 0)) == (approx(0, abs=45), 1)


def test_the_next_driver_is_not_told_how_far_off_the_last_one_left_the_truck():
    trip = Trip(person_id="dan").park(-50_000, seconds=600, every=60)
    row = Listing("van", person_id="dora", starts_at=ms(900))
    job = People([trip], [circle()], [booked(HOUR, 3 * HOUR), row])
    assert [one.status for one in job.stream("forecasts") if seconds(one.issued_at) > 900] == ["ended"]


def test_a_forgotten_truck_leaves_nothing_at_the_site():
    edits = [booked(HOUR, 3 * HOUR), Forget("device", "van", ms(900))]
    job = People([Trip().park(-50_000, seconds=600, every=60)], [circle()], edits, until=DAY)
    assert max(seconds(one.issued_at) for one in job.stream("forecasts")) < 900
    assert [stage for stage, _ in job.left if stage == "site"] == []
