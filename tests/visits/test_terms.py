"""Hours, free time, private places, the roster and appointments, as `visits` and `explain` give them."""

import csv
import io

import pytest
from pytest import approx

from state_schemas.config import Appointment, Forget, Listing
from state_schemas.times import BEGINNING_OF_TIME, NEVER, from_iso
from steadfence.explain.check import SAME
from steadfence.tables.folder import Folder
from steadfence.tables.period import Period
from steadfence.tables.table import Table
from tests.story import DAY, HOUR, START, Trip, circle, config_of, ms
from tests.visits.folders import results, steadfence
from tests.visits.stories import delayed, errand

LONDON = {"tz": "Europe/London"}
HOMES = [circle(name="home", owner="ann"), circle(x=2000, name="home", owner="bob", secret="Elm Street")]


def at(stamp):
    return (from_iso(stamp) - START) / 1000


def stay(arrival, departure=None):
    """First seen inside at the arrival. It leaves within a minute of the departure."""
    trip = Trip().wait(at(arrival) - 1).park(0, seconds=60)
    if departure:
        trip.wait(at(departure) - trip.t - 40).park(0, seconds=30).drive(600).park(600)
    return trip


def rows(folder, *period):
    table = Table(folder, Period(*period))
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows()]


def billed(folder, *period):
    return [(row["in_hours_s"] / HOUR, row["billable_s"] / HOUR) for row in rows(folder, *period)]


def explained(capsys, folder, wanted, *options):
    code, out, err = steadfence(capsys, "explain", wanted, folder.path, *options)
    assert not code, err
    return " ".join(out.split())


@pytest.mark.parametrize(
    ("hours", "arrival", "departure", "in_hours"),
    [
        ("Mo-Fr 08:00-17:00", "2024-05-06T15:00+01:00", "2024-05-07T07:00+01:00", 2),
        ("Mo-Fr 08:00-17:00", "2024-05-10T16:30+01:00", "2024-05-12T12:00+01:00", 0.5),
        ("22:00-06:00", "2024-05-06T21:00+01:00", "2024-05-07T07:00+01:00", 8),
        ("22:00-06:00", "2024-10-26T21:00+01:00", "2024-10-27T07:00+00:00", 9),
        ("22:00-06:00", "2025-03-29T21:00+00:00", "2025-03-30T07:00+01:00", 7),
    ],
)
def test_only_time_within_the_hours_is_billed_across_midnight_and_a_change_of_clocks(
    tmp_path, hours, arrival, departure, in_hours
):
    depot = circle(hours=hours, free_s=HOUR, **LONDON)
    folder = results(tmp_path, [stay(arrival, departure)], [depot], until=at(departure) + HOUR)
    assert billed(folder) == [(in_hours, max(in_hours - 1, 0))]


def test_with_no_terms_all_of_a_visit_is_billable_and_the_new_columns_come_last(tmp_path):
    [row] = rows(results(tmp_path, [errand()], [circle(customer="Acme")]))
    assert row["in_hours_s"] == row["billable_s"] == row["length_s"] == approx(320, abs=1)
    assert list(row)[-11:-6] == ["metadata.customer", "in_hours_s", "billable_s", "owner", "device_name"]


def test_an_open_visit_is_billed_so_far_and_gets_its_free_time_once_however_it_is_cut(tmp_path, capsys):
    depot = circle(hours="08:00-17:00", free_s=3 * HOUR, **LONDON)
    trip = stay("2024-05-06T15:00+01:00").park(0, seconds=42 * HOUR, every=HOUR)
    folder = results(tmp_path, [trip], [depot], until=at("2024-05-08T10:00+01:00"))
    first, second = from_iso("2024-05-07T00:00+01:00"), from_iso("2024-05-08T00:00+01:00")
    cut = [
        billed(folder, *ends, True) for ends in ((BEGINNING_OF_TIME, first), (first, second), (second, NEVER))
    ]
    assert cut == [[(2, 0)], [(9, 8)], [(2, 2)]]
    assert billed(folder) == [(13, 10)]
    _, out, err = steadfence(capsys, "visits", tmp_path)
    assert next(csv.DictReader(io.StringIO(out)))["billable_s"] == "36000.0"
    assert "In hours: 13.00 h. Billable: 10.00 h." in err


def test_edited_hours_count_from_the_edit_and_a_visit_keeps_the_free_time_of_its_arrival(tmp_path, capsys):
    edited_at = at("2024-05-06T13:00+01:00")
    fences = [
        circle(hours="08:00-12:00", free_s=HOUR, dwell_s=60, **LONDON),
        circle(at=edited_at, hours="08:00-16:00", free_s=0, dwell_s=60, **LONDON),
    ]
    folder = results(tmp_path, [stay("2024-05-06T10:00+01:00", "2024-05-06T18:00+01:00")], fences, DAY)
    assert billed(folder) == [(5, 4)]
    words = explained(capsys, folder, next(folder.events()).id, "--tz", "Europe/London")
    for said in (
        "lasted 5 h: from 2024-05-06 10:00:00 BST to 2024-05-06 12:00:00 BST, from 2024-05-06 13:00:00 BST to",
        "The first 1 h of that is free. Billable: 4 h.",
        "Its hours are 08:00-12:00, in Europe/London.",
        "From then on: Its hours are 08:00-16:00",
        "on a clock that runs only within the hours",
    ):
        assert said in words


def test_a_visit_whose_place_was_erased_is_listed_with_no_billable_time(tmp_path, capsys):
    folder = results(tmp_path, [errand(person_id="ann")], HOMES, config=[Forget("person", "ann", ms(HOUR))])
    folder.inputs.save(config_of(HOMES[1:]), folder.ends_at)
    [row] = rows(Folder(tmp_path))
    assert (row["billable_s"], row["owner"]) == (None, "ann") and "not in the data" in row["note"]
    assert "is not in the data" in explained(capsys, folder, row["visit_id"])


def test_a_van_that_changes_hands_is_explained_at_each_home_by_that_home_alone(tmp_path, capsys):
    van = errand().wait(HOUR).park(1500).drive(2000).park(2000, seconds=60).drive(2600).park(2600)
    roster = [
        Listing("van", "Blue van", person_id="ann"),
        Listing("van", "Blue van", person_id="bob", starts_at=ms(900)),
    ]
    folder = results(tmp_path, [van], HOMES, config=roster)
    hers, his = rows(folder)
    named = [(row["fence_id"], row["owner"], row["person_id"], row["device_name"]) for row in (hers, his)]
    assert named == [("home", "ann", "ann", "Blue van"), ("home", "bob", "bob", "Blue van")]
    for own, other in ((hers, his), (his, hers)):
        words = explained(capsys, folder, own["visit_id"])
        assert words.count(SAME) == 2 and f"A private place of {own['owner']}" in words
        assert "Blue van (van) at home" in words and "its owner's, as the roster says" in words
        assert other["owner"] not in words and other["fence_version"] not in words
    explained(capsys, folder, hers["visit_id"], "--html", page := tmp_path / "page.html")
    assert not {"ann", "bob", "Elm"} & set(page.read_text().replace("(", " ").split())


@pytest.mark.parametrize(
    ("audience", "why"),
    [
        ({"groups": ["reefers"]}, "It lists the group Reefers, which the device is in, as the roster says."),
        ({"people": ["ann", "bob"]}, "It lists the person whose device this is, as the roster says."),
        ({"devices": ["van"]}, "It lists this device."),
    ],
)
def test_it_says_why_a_shared_fence_applies(tmp_path, capsys, audience, why):
    roster = [Listing("van", groups=frozenset({"North", "Reefers"}), person_id="ann")]
    folder = results(tmp_path, [errand()], [circle(**audience)], config=roster)
    words = explained(capsys, folder, next(folder.events()).id)
    assert why in words and words.count(SAME) == 2 and "bob" not in words


def test_a_late_truck_is_explained_from_its_overdue_event_and_from_its_visit(tmp_path, capsys):
    booked = [
        Appointment("early", "van", "depot", ms(0), ms(40)),
        Appointment("met", "van", "depot", ms(100), ms(900)),
        Appointment("off", "van", "depot", ms(100), ms(800)),
        Appointment("off", "van", removed=True, starts_at=ms(10)),
    ]
    folder = results(tmp_path, [errand()], [circle()], config=booked)
    [overdue], [visit] = folder.overdues(), rows(folder)
    words = explained(capsys, folder, overdue.id)
    assert "Appointment early was from 2024-05-06 08:00:00 UTC to 2024-05-06 08:00:40 UTC." in words
    assert "so it was overdue. It arrived 30 s late" in words and visit["visit_id"] in words
    words = explained(capsys, folder, visit["visit_id"])
    assert f"began 30 s late. The device was reported overdue in event {overdue.id}." in words
    assert "08:15:00 UTC. This visit was in time." in words and "Appointment off" not in words


def test_a_withdrawn_overdue_event_and_one_of_a_device_never_heard_are_explained(tmp_path, capsys):
    booked = [Appointment(f"<b>{name}", name, "depot", ms(0), ms(200)) for name in ("van", "ghost")]
    folder = results(tmp_path, [delayed(errand(), 20, 480, at=600), Trip("ghost")], [circle()], config=booked)
    first, withdrawal, ghost = folder.overdues()
    words = explained(capsys, folder, first.id)
    assert words == explained(capsys, folder, withdrawal.id) and "so the event was withdrawn" in words
    assert "No fix of it was known." in explained(capsys, folder, ghost.id)
    explained(capsys, folder, ghost.id, "--html", page := tmp_path / "page.html")
    assert "Appointment &lt;b&gt;ghost" in page.read_text() and "It had not arrived by" in page.read_text()
