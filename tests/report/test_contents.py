import duckdb
import pytest
from pytest import approx

from state_schemas.config import Appointment
from steadfence.report.contents import contents_of
from steadfence.report.counts import FenceCounts
from steadfence.report.limits import Limits
from steadfence.report.run import Run
from tests.report.folders import FENCES, NASTY, fleet, write_results
from tests.story import Place, Trip, circle, ms, removal


@pytest.fixture
def contents(tmp_path):
    def of(trips=None, drawn=FENCES, with_raw=True, **limits):
        write_results(tmp_path, fleet() if trips is None else trips, drawn, with_raw)
        return contents_of(Run(tmp_path, duckdb.connect()), Limits(**limits))

    return of


def bars(chart):
    return [
        {label: n for label, n in zip(chart.labels, one.counts, strict=True) if n} for one in chart.series
    ]


def devices(contents):
    return {device.id: device for device in contents.drawing.devices}


def test_flapping_shows_in_plain_containment_and_not_in_ours(contents):
    found = contents()
    assert bars(found.flapping) == [{"0": 2, "1–2": 1}, {"0": 1, "1–2": 1, "50–99": 1}]
    assert found.totals == {
        "Devices": 3,
        "Fences": 2,
        "Visits": 1,
        "Enters and exits": 2,
        "By plain containment": 62,
        "Corrections": 1,
    }
    assert found.notes == []


def test_delay_is_of_the_same_crossings_and_leaves_out_first_sight_and_what_was_withdrawn(contents):
    # At 10 m/s the next fix is half a second past the line, and the third beyond the band 4 s after it.
    assert bars(contents([*fleet(), Trip("home").park(0)]).delay) == [{"2–5": 2}, {"0–1": 2}]


def test_a_run_without_raw_makes_no_claim_for_plain_containment(contents):
    found = contents(with_raw=False)
    assert len(found.flapping.series) == len(found.delay.series) == 1
    assert "By plain containment" not in found.totals


def test_a_withdrawn_enter_is_marked_once_and_is_no_visit(contents):
    tunnel = devices(contents())["tunnel"]
    assert [(mark.kind, mark.status, mark.reason) for mark in tunnel.events] == [
        ("enter", "corrected", "recovered")
    ]
    assert tunnel.visits == []
    assert len(tunnel.estimates) == 1


def test_a_visit_runs_from_line_to_line_and_an_open_one_has_no_end(contents):
    found = devices(contents([*fleet(), Trip("home").park(0)]))
    assert [(visit.arrival.t, visit.departure.t) for visit in found[NASTY].visits] == [
        approx((20.5, 100.5), abs=0.1)
    ]
    assert [(visit.arrival.t, visit.departure) for visit in found["home"].visits] == [(0, None)]


@pytest.mark.parametrize(
    ("limit", "note", "drawn", "left"),
    [
        (
            {"devices": 2},
            "2 busiest of 3 devices",
            lambda d: [one.id for one in d.devices],
            ["parked", NASTY],
        ),
        ({"events": 1}, "1 busiest of 3 devices", lambda d: [one.id for one in d.devices], ["parked"]),
        ({"events_per_device": 1}, "first 1 events", lambda d: len(d.devices[1].events), 1),
        ({"fixes": 100}, "One fix in 3", lambda d: len(d.devices[0].track) // 3, 20),
        ({"estimates": 1}, "One estimate in", lambda d: len(d.devices[2].estimates[0]) // 3, 2),
        ({"raw": 31}, "One in 2 of plain", lambda d: sum(len(one.raw) for one in d.devices), 31),
        ({"pairs": 1}, "1 busiest pairs", lambda d: [len(one.counts) for one in d.devices], [1, 0, 0]),
        (
            {"fences": 1},
            "1 most visited of 2",
            lambda d: [d.fences[one.fence].id for one in d.places],
            [NASTY],
        ),
        (
            {"corners": 10},
            "1 most visited of 2",
            lambda d: [d.fences[one.fence].id for one in d.places],
            [NASTY],
        ),
    ],
)
def test_past_a_limit_less_is_drawn_it_is_said_and_the_figures_stay_whole(contents, limit, note, drawn, left):
    whole, cut = contents(), contents(**limit)
    assert drawn(cut.drawing) == left
    assert note in cut.notes[0]
    assert (cut.totals, cut.flapping, cut.delay) == (whole.totals, whole.flapping, whole.delay)
    assert FenceCounts(NASTY, 1, 2, 62, None, 60) in cut.drawing.fences


def test_only_the_versions_in_force_during_the_run_are_drawn(contents):
    versions = [circle(50, at=-900), circle(60, at=-5), circle(70, at=101), removal(201), circle(80, at=9000)]
    drawn = contents([Trip().park(900)], versions).drawing.places
    assert [(place.since, place.until) for place in drawn] == [(None, 100), (100, 200)]


def test_the_antimeridian_parts_neither_a_track_nor_its_fence(contents):
    fiji = Place(-17, 180)
    drawing = contents([Trip(place=fiji).fix(-500).drive(600)], [circle(place=fiji)]).drawing
    (van,), (fence,) = drawing.devices, drawing.places
    first, *steps = van.track[2::3]
    lons = [first / 1e6, *(mark.lon for mark in van.events), *(lon for _, lon in fence.outline[0][0])]
    assert max(steps) < 100
    assert max(lons) - min(lons) < 0.01


def test_homes_are_told_apart_by_their_owners_and_overdue_devices_are_listed(tmp_path):
    homes = [circle(name="home", owner="ann"), circle(x=50, name="home", owner="bob"), circle(x=900)]
    trips = [Trip(name, person_id=name).park(20) for name in ("ann", "bob")] + [Trip("ghost")]
    booked = [Appointment(NASTY, "ghost", "depot", ms(0), ms(60))]
    write_results(tmp_path, trips, homes, config=booked)
    found = contents_of(Run(tmp_path, duckdb.connect()), Limits())
    drawn = {fence.id: fence.visits for fence in found.drawing.fences}
    assert drawn == {"home (ann)": 1, "home (bob)": 1, "depot": 0}
    assert (found.totals["Fences"], found.totals["Overdue"]) == (3, 1)
    assert [(row.due, row.device) for row in found.drawing.overdue] == [(59, "ghost")]
