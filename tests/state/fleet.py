"""The fleet of the savepoint in `busy-1`: each device leaves one kind of state open when the job stops.

Times are seconds from the story's start. What was received by `SAVED_S` is in the savepoint, so leave it as it is.
"""

from pathlib import Path

from state_schemas.record import replace
from tests.story import START, Place, Trip, circle, ms
from tests.visits.stories import delayed

KEPT = Path(__file__).parent / "busy-1"

SAVED_S, EDIT_S, END_S = 110, 170, 240
SETTINGS = "backlog_quiet_s = 60\n[defaults]\ncooldown_s = 3600"

GATE, BAY, TOWN, YARD, DOCK, PARK, SHOP, LOT = (Place(lat=45 + n) for n in range(8))


def fences(began_at):
    edit_s = (began_at - START) / 1000 + EDIT_S
    return [
        circle(1000, name="gate", place=GATE, confirm_n=20, confirm_m=25),
        circle(name="bay", place=BAY, dwell_s=120),
        circle(2000, name="town", place=TOWN),
        circle(y=300, name="yard", place=YARD, provisional=False),
        circle(y=300, name="dock", place=DOCK, provisional=False),
        circle(name="shop", place=SHOP),
        circle(300, name="lot", place=LOT),
        circle(50, name="lot", place=LOT, at=edit_s),
    ]


def detour(trip):
    """It leaves the straight road at 10 s, is in the fence from 23 to 33 s, and is back at 46 s."""
    return (
        trip.fix(-380)
        .drive(-200, speed=20)
        .drive(0, 300, speed=20.1)
        .drive(200, speed=20.1)
        .drive(600, speed=20)
    )


def trips():
    # It crosses the line at 101 s, and its twentieth vote is not due before 120 s.
    yield Trip("voter", GATE).wait(70).fix(-1300).drive(-500).park(-500, seconds=90)
    # It arrives at 51 s, and is never heard after 91 s.
    yield Trip("dweller", BAY).wait(30).fix(-300).drive(0).park(0, seconds=30)
    # It is dark from 85 to 120 s, and crosses the line at 90 s.
    tunnel = Trip("tunneller", TOWN).wait(54).fix(-2700).drive(-2100, speed=20).fix(-1400, after=35)
    yield tunnel.drive(-1000, speed=20).park(-1000, seconds=100)
    # So many fixes follow its gap that the ring cannot hold it. The gap's own come after the savepoint.
    journal = detour(Trip("journaller", YARD)).park(600, seconds=43, every=0.025)
    yield delayed(journal.park(600, seconds=131), 10, 45.5, at=125)
    # The fixes of its gap come just before the savepoint.
    yield delayed(detour(Trip("uploader", DOCK)).park(600, seconds=174), 10, 45.5, at=100)
    # These two are linked, and are near within 300 m.
    yield Trip("ann", PARK).wait(80).park(0, seconds=160)
    # He passes 400 m at 150 s.
    yield Trip("bob", PARK).wait(80).park(100, seconds=40).drive(900).park(900, seconds=40)
    # It is inside from 41 to 61 s, and again from 141 to 161 s.
    there = Trip("commuter", SHOP).wait(20).fix(-300).drive(300).park(300, seconds=40)
    yield there.drive(-300).park(-300, seconds=59)
    yield Trip("lodger", LOT).wait(80).park(200, seconds=160)


def fixes(story, began_at):
    """The trips' fixes with their devices, in order of receipt: those that the savepoint has seen, and the rest."""
    shift = began_at - START
    dated = [
        (trip.device_id, replace(fix, ts=fix.ts + shift, received_at=fix.received_at + shift))
        for trip in story
        for fix in trip.fixes
    ]
    dated.sort(key=lambda one: one[1].received_at)
    seen = sum(fix.received_at <= ms(SAVED_S) + shift for _, fix in dated)
    return dated[:seen], dated[seen:]
