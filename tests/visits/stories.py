"""Trips whose visits need correcting."""

import random

from tests.device import wander
from tests.story import Replay, Trip, circle, ms

TOWN = circle(2000, name="town")


def errand(**usual):
    """In at 70 s and out at 390 s."""
    return Trip(**usual).park(600).drive(0).park(0, seconds=300).drive(600).park(600, seconds=100)


def through_a_tunnel():
    """It speeds up in the dark, so the estimate enters the town later than the real fixes show."""
    trip = Trip().fix(-3050).drive(-2100, speed=25).fix(-1400, after=19)
    return trip.drive(0, speed=25).park(0).drive(2300, speed=25).park(2300)


def delayed(trip, start, end, at):
    for fix in trip.fixes:
        if ms(start) < fix.ts <= ms(end):
            fix.received_at = ms(at)
    return trip


def detour():
    """A straight line would cross the depot, but the fixes that come late go round it."""
    return delayed(Trip().park(-500).drive(0, 400).drive(500, 0).park(500, seconds=60), 20, 150, at=170)


def hostile(seed, **options):
    """Edits, noise, gaps, resends, a fast clock and one backlog."""
    trip, fences = wander.world(seed)
    rng = random.Random(seed)
    start = rng.uniform(0, trip.t)
    delayed(trip, start, start + 60, at=start + rng.choice([70, 200, 900]))
    return trip, fences, Replay(trip, fences, **options)
