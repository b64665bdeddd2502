"""The story of `busy-2` and `results-2`. To `fleet` it adds people, private places, a roster and appointments.

Times are seconds from the story's start. The kept files were made from it, so leave it as it is, and add to it from
another module.
"""

import json

from state_schemas.times import to_iso
from tests.state import fleet
from tests.story import START, Place, Trip, circle
from tests.visits.stories import delayed

SUBURB, COTTAGE, FLAT, DEPOT, KIOSK, FARM = (Place(lat=45 + n, lon=9) for n in range(6))

REMOVED_S = 200

LINKS = "a,b,near_m,far_m,one_way\nann,bob,300,400,\nkid,mum,300,400,\ngran,kid,300,400,yes\n"
ROSTER = """device_id,name,group,person_id,plate
mums-watch,Mum's watch,,mum,
grans-phone,,,gran,
van-7,Van 7,vans,dan,B-SF 7
ghost,Ghost,vans,,
"""
_APPOINTMENTS = [
    ("met-by-an-open-visit", "van-7", "depot", 105, 150),
    ("met-by-an-ended-visit", "van-7", "pump", 0, 150),
    ("reached-too-late", "van-7", "bakery", 0, 150),
    ("never-heard", "ghost", "depot", 0, 180),
    ("met-in-a-backlog", "courier", "kiosk", 10, 60),
    ("at-a-private-place", "mums-watch", "home", 215, 225),
]


def lasting_fences(began_at):
    return [
        *fleet.fences(began_at),
        circle(name="home", place=SUBURB, owner="kid", notify="mum, gran", street="Elm Street"),
        circle(name="school", x=700, place=SUBURB, owner="kid", notify="mum, gran"),
        circle(name="home", place=SUBURB, owner="mum", notify="kid"),
        circle(name="flat", place=FLAT, owner="eve", dwell_s=180),
        circle(50, name="pump", x=-300, place=DEPOT, groups="vans"),
        circle(name="depot", place=DEPOT, groups="vans", notify="dispatch"),
        circle(name="bakery", x=800, place=DEPOT),
        circle(y=300, name="kiosk", place=KIOSK, provisional=False),
    ]


def _passing_fences(**more):
    """A device is asleep in each when the state is kept."""
    return [circle(name="barn", place=FARM, **more), circle(name="home", place=COTTAGE, owner="gran", **more)]


def fences(began_at):
    return [*lasting_fences(began_at), *_passing_fences()]


def removals(began_at):
    """The job hears of these only after it is restored."""
    return _passing_fences(at=(began_at - START) / 1000 + REMOVED_S, removed=True)


def appointments(began_at):
    rows = (
        [*names, to_iso(began_at + opens_s * 1000), to_iso(began_at + due_s * 1000)]
        for *names, opens_s, due_s in _APPOINTMENTS
    )
    return "id,device_id,fence_id,from,by\n" + "".join(",".join(row) + "\n" for row in rows)


def trips():
    yield from fleet.trips()
    # It passes through home, and is back at 81 s, within the cooldown. It leaves at 130 s, and is at school at 180 s.
    kid = Trip("kids-phone", SUBURB, person_id="kid").fix(-300).drive(300).drive(0).park(0, seconds=29)
    yield kid.drive(700).park(700, seconds=50)
    # It is first heard after the state is kept, and must be sent its person's places then.
    yield Trip("kids-tablet", SUBURB, person_id="kid").wait(200).park(700, seconds=40)
    # Only the roster says whose it is. It leaves home at 190 s.
    yield Trip("mums-watch", SUBURB).park(0, seconds=180).drive(-600)
    # Only its first fixes say whose it is.
    tablet = Trip("eves-tablet", FLAT).park(0, seconds=10, person_id="eve").park(0, seconds=190)
    yield tablet.drive(400)
    # It has left the pump and is in the depot when the state is kept. It reaches the bakery at 190 s.
    van = Trip("van-7", DEPOT).fix(-600).drive(-300).park(-300).drive(0).park(0, seconds=39)
    yield van.drive(800).park(800, seconds=40)
    # It is overdue at 60 s. The fixes that show its visit come after the state is kept.
    yield delayed(fleet.detour(Trip("courier", KIOSK)).park(600, seconds=174), 10, 45.5, at=125)
    # These are heard once, and then sleep. A dwell, a scheduled edit and the two removals must each wake one.
    yield Trip("eves-phone", FLAT, person_id="eve").fix(0)
    yield Trip("trailer", fleet.LOT).fix(200)
    yield Trip("tractor", FARM).fix(0)
    yield Trip("grans-phone", COTTAGE).fix(0)


def as_message(device_id, fix):
    named = {"person_id": fix.person_id} if fix.person_id else {}
    place = {"lat": fix.lat, "lon": fix.lon, "accuracy_m": fix.accuracy_m}
    return {"device_id": device_id, "ts": to_iso(fix.ts)} | place | named


def write_day(folder, name, fixes, features):
    """Writes a day's files for `run`, and returns the arguments that name them."""
    messages = (as_message(*one) | {"received_at": to_iso(one[1].received_at)} for one in fixes)
    (folder / f"{name}.jsonl").write_text("".join(json.dumps(one) + "\n" for one in messages))
    (folder / "fences.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return [f"{name}.jsonl", "--fences", "fences.geojson"]
