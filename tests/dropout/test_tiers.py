import cmath
import math
import random
from itertools import pairwise

import pytest

from state_schemas.codec import Decoder, encode
from state_schemas.estimate import Seed
from state_schemas.settings import Settings
from tests.story import HOME, Place, Trip, ms
from udfs.dropout.tiers import estimate, fill, seed_of
from udfs.geometry.earth import distance_m

SETTINGS = Settings()


def seeded(trip):
    return seed_of(trip.fixes[-10:], SETTINGS)


def miss_m(found, x, y=0, place=HOME):
    lon, lat = place.lonlat(x, y)
    return distance_m(found.lat, found.lon, lat, lon)


def along(xs, **fields):
    trip = Trip()
    for x in xs:
        trip.fix(x.real, x.imag, **fields)
    return trip


def wander(rng, sigma_m, autocorrelation, count=10):
    error = complex(rng.gauss(0, sigma_m), rng.gauss(0, sigma_m))
    fresh_m = sigma_m * math.sqrt(1 - autocorrelation**2)
    for _ in range(count):
        error = autocorrelation * error + complex(rng.gauss(0, fresh_m), rng.gauss(0, fresh_m))
        yield error


@pytest.mark.parametrize("place", [HOME, Place(-16, 179.994), Place(89.9, 0)])
def test_a_steady_car_is_reckoned_straight_on_and_then_filtered(place):
    seed = seeded(Trip(place=place).drive(500, speed=25))
    at = {age_s: estimate(seed, 1000 * age_s, SETTINGS, None) for age_s in (5, 10, 20, 21)}
    assert all(miss_m(found, 500 + 25 * age_s, place=place) < 2 for age_s, found in at.items())
    assert [found.tier for found in at.values()] == ["dead_reckoning"] * 3 + ["kalman"]
    assert 8 < at[5].sigma_m < 16
    assert 20 < at[10].sigma_m < 40
    assert Decoder(Seed)(encode(seed)) == seed


@pytest.mark.parametrize("autocorrelation", [0, 0.85, 0.95, 0.99])
@pytest.mark.parametrize("every_s", [1, 30])
def test_a_parked_receiver_that_wanders_is_standing(autocorrelation, every_s):
    rng = random.Random(1)
    trips = [along(wander(rng, 8, autocorrelation**every_s), after=every_s) for _ in range(300)]
    assert sum(seeded(trip) is not None for trip in trips) <= 6


def test_a_noisy_car_is_not_standing():
    rng = random.Random(2)
    trips = [along(10 * n + error for n, error in enumerate(wander(rng, 8, 0))) for _ in range(100)]
    assert all(seeded(trip) for trip in trips)


def test_a_walker_on_a_clean_track_is_moving():
    rng = random.Random(3)
    for _ in range(50):
        seed = seeded(along(1.4 * n + error for n, error in enumerate(wander(rng, 2, 0.99))))
        assert seed.east_mps == pytest.approx(1.4, abs=0.8)


def test_a_car_that_has_just_pulled_away_is_moving():
    assert seeded(along([0] * 7 + [1, 4, 9])).east_mps == pytest.approx(6, abs=1.5)


@pytest.mark.parametrize(("every_s", "stood_s"), [(1, 1), (1, 4), (30, 30)])
def test_a_car_that_has_just_stopped_is_standing(every_s, stood_s):
    assert seeded(Trip().drive(6000, speed=20, every=every_s).park(6000, 0, stood_s, every_s)) is None


def test_two_fixes_are_enough_and_a_repeat_of_one_is_not():
    assert seeded(along([0, 300], after=30)).east_mps == pytest.approx(10, abs=0.5)
    assert seeded(along([0, 300], after=0)) is None


@pytest.mark.parametrize(
    "reported",
    [
        {"speed_mps": 0, "heading_deg": 0},
        {"speed_mps": 15, "heading_deg": 0},
        {"speed_mps": 54, "heading_deg": 90},
        {"speed_mps": 500, "heading_deg": 90},
        {"speed_mps": 15},
    ],
)
def test_a_speed_or_heading_that_the_track_belies_is_not_used(reported):
    seed = seeded(Trip(**reported).drive(300, speed=15))
    assert complex(seed.east_mps, seed.north_mps) == pytest.approx(15, abs=0.2)


def test_one_wild_reported_speed_is_not_used():
    trip = Trip(speed_mps=15, heading_deg=90).drive(300, speed=15).fix(315, speed_mps=60)
    assert seeded(trip).east_mps == pytest.approx(15, abs=0.2)


def test_a_believable_report_beats_a_noisy_track():
    track = [10 * n + error for n, error in enumerate(wander(random.Random(4), 8, 0))]
    told, untold = seeded(along(track, speed_mps=10, heading_deg=90)), seeded(along(track))
    assert complex(told.east_mps, told.north_mps) == pytest.approx(10, abs=0.3)
    assert told.sigma_mps < untold.sigma_mps / 3


def test_a_braking_car_stops_and_does_not_back_up():
    seed = seeded(along(20 * t - t * t for t in range(10)))
    misses = [miss_m(estimate(seed, age_ms, SETTINGS, None), 99) for age_ms in range(0, 60_000, 500)]
    assert all(later >= earlier - 0.01 for earlier, later in pairwise(misses))
    assert misses[-1] < 10


def test_any_estimate_is_bounded_in_speed_and_acceleration_and_only_grows_vaguer():
    rng = random.Random(5)
    for _ in range(100):
        settings = Settings(max_speed_mps=rng.choice([5, 30, 90]), kalman_s=rng.choice([0, 3, 20]))
        velocity, push = (cmath.rect(rng.uniform(0, most), rng.uniform(0, 7)) for most in (120, 30))
        seed = Seed(0, 0, velocity.real, velocity.imag, 5, rng.uniform(0, 5), push.real, push.imag)
        path = [estimate(seed, 1000 * age_s, settings, None) for age_s in range(120)]
        steps = [complex(b.lon - a.lon, b.lat - a.lat) * 110_574 for a, b in pairwise(path)]
        assert (path[0].lat, path[0].lon) == (0, 0)
        assert max(map(abs, steps)) <= settings.max_speed_mps * 1.001
        assert max(abs(b - a) for a, b in pairwise(steps)) <= 4
        assert all(a.sigma_m < b.sigma_m for a, b in pairwise(path))


def test_a_fill_lies_on_the_chord_and_is_vaguest_in_the_middle():
    start, end = Trip().fix(0).fix(80, 40, after=4).fixes
    points = [fill(start, end, ms(1 + n), SETTINGS) for n in range(5)]
    assert all(miss_m(point, 20 * n, 10 * n) < 0.01 for n, point in enumerate(points))
    assert max(points, key=lambda point: point.sigma_m) == points[2]
    assert {point.tier for point in points} == {"linear"}
