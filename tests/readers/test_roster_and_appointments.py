import json
from functools import partial

import pytest

from job.errors import UserError
from state_schemas.config import Listing
from state_schemas.times import to_iso
from steadfence.editing.fleet import Fleet
from steadfence.readers.appointments import AppointmentSheet
from steadfence.readers.fences import read_fence_files
from steadfence.readers.reading import parse_reading
from steadfence.readers.roster import read_roster
from tests.kafka.circles import circle
from udfs.fences.parse import parse_fence

VAN = Listing("van", "Van 7", frozenset({"cold", "north"}), "ann", {"Plate": "AB 12"})
AS_JSON = {"device_id": "van", "name": "Van 7", "group": ["cold", "north"], "person_id": "ann"}
FENCES = [
    circle("dock", tz="America/Chicago", hours="Mo-Fr 08:00-17:00"),
    circle("gate", tz="Asia/Tokyo"),
    circle("mast", tz="Mars"),
    circle("yard"),
    circle("home", owner="ann"),
    circle("den", owner="bob"),
    circle("dry", groups="dry"),
    circle("own", devices="bus"),
]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="rows.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.fixture
def appointments(saved):
    def read(rows, **options):
        fences = {(fence := parse_fence(one["id"], [one]).fence).key: fence for one in FENCES}
        sheet = AppointmentSheet(saved(f"ID,Device,Fence ID,From,By\n{rows}"), parse_reading(**options))
        return sheet.read(partial(Fleet([VAN]).fence_for, fences))

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'device_id,name,group,person_id,Plate\nvan,Van 7,"cold, north",ann,AB 12'),
        (
            "a.csv",
            "Our vans\n\nDevice ID;Name;Groups;Person;Plate\nvan;Van 7;cold;ann;AB 12\n;;;;\nvan;;north\n",
        ),
        ("a.jsonl", json.dumps(AS_JSON | {"Plate": "AB 12"})),
        ("a.json", json.dumps([AS_JSON | {"metadata": {"Plate": "AB 12"}}], indent=2)),
        ("a.json", json.dumps(AS_JSON | {"Plate": "AB 12"}, indent=2)),
    ],
)
def test_a_roster_reads_the_same_however_it_was_saved(saved, name, text):
    found = read_roster(saved(text, name))
    assert (found.listings, found.refused) == ([VAN], [])


def test_rows_that_give_a_device_to_two_people_are_refused(saved):
    found = read_roster(saved("device_id,person_id\nvan,ann\nvan,bob\n,cy"))
    assert [one.origin for one in found.refused] == ["rows.csv:3", "rows.csv:4"]
    assert "the person_id 'ann'" in found.refused[0].detail


@pytest.mark.parametrize(
    ("fence", "options", "due", "said"),
    [
        ("dock", {}, "15:00", "America/Chicago, the fence's tz"),
        ("gate", {}, "00:00", "Asia/Tokyo, the fence's tz"),
        ("dock", {"tz": "Europe/Paris"}, "08:00", "as Europe/Paris"),
        ("home", {}, "09:00", "UTC where the fence has no tz"),
    ],
)
def test_a_time_with_no_zone_is_in_the_fences_unless_one_is_given(appointments, fence, options, due, said):
    found = appointments(f"1,van,{fence},21/01/2030 8:00,21/01/2030 9:00 AM", **options)
    assert to_iso(found.appointments[0].due_at).startswith(f"2030-01-21T{due}")
    assert said in found.notes[-1] and "day first" in found.notes[0]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("2,van,dokc,2030-01-21 08:00,2030-01-21 09:00", "no fence 'dokc'"),
        ("2,van,den,2030-01-21 08:00,2030-01-21 09:00", "no fence 'den' for 'van'"),
        ("2,van,dry,2030-01-21 08:00,2030-01-21 09:00", "does not apply to 'van'"),
        ("2,van,own,2030-01-21 08:00,2030-01-21 09:00", "does not apply to 'van'"),
        ("2,van,mast,2030-01-21 08:00,2030-01-21 09:00", "'Mars', is unknown"),
        ("2,van,dock,2030-03-10 02:30,2030-03-10 09:00", "clocks change"),
        ("2,van,yard,2030-01-21 08:00,", "by is missing"),
        ("2,van,yard,2030-01-21 08:00,noon", "not a full date and time"),
        ("1,bus,yard,2030-01-21 08:00,2030-01-21 09:00", "an earlier row has the id '1'"),
    ],
)
def test_a_bad_appointment_is_refused_with_its_row(appointments, row, said):
    found = appointments(f"1,car,dry,2030-01-21T08:00Z,2030-01-21T09:00Z\n{row}")
    [refusal] = found.refused
    assert (len(found.appointments), refusal.origin) == (1, "rows.csv:3")
    assert said in refusal.detail


def test_everyone_may_have_a_home_in_one_file_or_several(saved):
    first = saved("id,owner,lat,lon,radius_m\nhome,ann,50,10,90\nhome,bob,51,10,90\nhome,,52,10,90", "a.csv")
    second = saved("id,lat,lon,radius_m\nhome,53,10,90", "b.csv")
    third = saved(json.dumps([circle("home", owner="cy")]), "c.json")
    assert [one.fence.owner for one in read_fence_files([first, third]).fences] == ["ann", "bob", None, "cy"]
    assert read_fence_files([second], owner="di").fences[0].fence.owner == "di"
    with pytest.raises(UserError, match="a place of 'ann', but --owner is 'di'"):
        read_fence_files([first], owner="di")
