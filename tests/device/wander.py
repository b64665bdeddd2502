"""Seeded, hostile little worlds: overlapping fences that get edited, and a device that does everything."""

import math
import random

from state_schemas.record import replace
from tests.story import Trip, box, circle, polygon, removal


def fences(rng, edits=True):
    def one(name, **more):
        rules = {
            "policy": rng.choice(["balanced", "balanced", "billing", "safety"]),
            "dwell_s": rng.choice([None, 0, 15, 90]),
            "min_stay_s": rng.choice([0, 0, 0, 20]),
            "confirm_n": rng.choice([1, 3, 3]),
        }
        x, y, size = rng.uniform(-300, 300), rng.uniform(-300, 300), rng.choice([12, 60, 150, 300])
        if rng.random() < 0.5:
            return circle(size, x, y, name=name, **rules, **more)
        return polygon(box(x - size, y - 200, x + size, y + 200), name=name, **rules, **more)

    drawn = [one(f"f{n}") for n in range(5)]
    for at in rng.sample(range(1, 1500), 6 if edits else 0):
        name = f"f{rng.randrange(6)}"
        drawn.append(removal(at, name) if rng.random() < 0.3 and name != "f5" else one(name, at=at))
    return drawn


def trip(rng, stretches=14, untidy=True):
    trip, x, y = Trip(), 0.0, 0.0
    for _ in range(stretches):
        every, speed = rng.choice([1, 1, 1, 2, 7, 30]), rng.choice([0, 0, 2, 12, 25])
        heading = math.atan2(-y, -x) + rng.uniform(-1, 1)
        accuracy_m = rng.choice([None, 4.0, 8.0, 8.0, 30.0, 400.0])
        for _ in range(rng.randrange(3, 25 if every < 5 else 6)):
            x, y = x + speed * every * math.cos(heading), y + speed * every * math.sin(heading)
            noise_m = 600 if rng.random() < 0.02 else 2
            late = rng.choice([0, 0, 0.3, 1.9, -1]) if untidy else 0
            trip.fix(rng.gauss(x, noise_m), rng.gauss(y, noise_m), every, late, accuracy_m=accuracy_m)
            if untidy and rng.random() < 0.05:
                trip.fixes.append(replace(trip.fixes[-1], received_at=trip.fixes[-1].received_at + 2500))
            elif untidy and rng.random() < 0.02:
                trip.fixes[-1].received_at += rng.choice([5000, 90_000])
        silent_s = rng.choice([0, 0, 4, 15, 45, 400])
        x, y = (
            x + speed * min(silent_s, 20) * math.cos(heading),
            y + speed * min(silent_s, 20) * math.sin(heading),
        )
        trip.wait(silent_s)
    return trip


def neighbours(rng):
    """A grid of fences of all sizes and policies, some a few metres apart, of which no two touch."""
    drawn = []
    for n in range(16):
        x, y, half_m = n % 4 * 160 - 240, n // 4 * 160 - 240, rng.choice([2, 30, 70, 78, 79])
        rules = {"name": f"f{n}", "policy": rng.choice(["balanced", "billing", "safety"])}
        outline = box(x - half_m, y - 79, x + half_m, y + 79)
        drawn.append(circle(half_m, x, y, **rules) if rng.random() < 0.3 else polygon(outline, **rules))
    return drawn


def stays(rng, stops=7, longest_s=1900):
    """A device that rests, sleeps, sits indoors and sends stale positions."""
    trip = Trip(seed=rng.random(), scatter_m=2).fix(0)
    for _ in range(stops):
        every, x, y = rng.choice([5, 20, 60]), rng.uniform(-330, 330), rng.uniform(-330, 330)
        trip.drive(x, y, rng.choice([1.4, 10]), every, speed_mps=rng.choice([None, None, 0.0]))
        how = rng.choice([{}, {"scatter_m": 0}, {"accuracy_m": 100.0, "scatter_m": 10}])
        trip.park(x, y, rng.choice([1, 4, 12]) * every, every, **how)
        if rng.random() < 0.5:
            far = rng.uniform(-400, 400), rng.uniform(-400, 400)
            trip.park(*far, rng.choice([1, 2, 6]) * every, every, scatter_m=0).park(
                x, y, 2 * every, every, **how
            )
        trip.wait(rng.choice([0, 0, 200, longest_s]))
    return trip


def world(seed):
    rng = random.Random(seed)
    return (trip if seed % 3 else stays)(rng), fences(rng)
