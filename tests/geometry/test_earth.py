import random
from math import cos, dist, radians, sin

import pytest

from tests.geometry.awkward import GEOD
from udfs.geometry.earth import between, boxes_around, distance_m, moved, offset_m


def steps():
    """From 10 cm to 10,000 km, and half of them near a pole or the antimeridian."""
    chance = random.Random(0)
    for _ in range(5000):
        lat = chance.choice([chance.uniform(-90, 90), 90 - 10 ** chance.uniform(-5, 1.2), -79.99])
        lon = chance.choice([chance.uniform(-180, 180), 180 - 10 ** chance.uniform(-6, 0.3), -180, 3])
        azimuth, length_m = chance.uniform(0, 360), 10 ** chance.uniform(-1, 7)
        lon2, lat2, _ = GEOD.fwd(lon, lat, azimuth, length_m)
        yield lat, lon, lat2, lon2, azimuth, length_m


def apart_m(a, b):
    return GEOD.inv(a[1], a[0], b[1], b[0])[2]


def test_distance_offset_and_moved_agree_with_geodesics():
    for lat, lon, lat2, lon2, azimuth, length_m in steps():
        offset = length_m * sin(radians(azimuth)), length_m * cos(radians(azimuth))
        assert distance_m(lat, lon, lat2, lon2) == pytest.approx(length_m, rel=1e-5)
        assert dist(offset_m(lat, lon, lat2, lon2), offset) < 1e-4 * length_m
        there = moved(lat, lon, *offset)
        assert apart_m(there, (lat2, lon2)) < 1e-4 * length_m
        assert abs(there[1]) <= 180


def test_between_follows_the_shortest_way():
    for lat, lon, lat2, lon2, azimuth, length_m in steps():
        expected = GEOD.fwd(lon, lat, azimuth, 0.4 * length_m)[1::-1]
        assert apart_m(between(lat, lon, lat2, lon2, 0.4), expected) < 1e-3 * length_m


def test_boxes_cover_the_whole_radius_and_stay_on_the_map():
    for lat, lon, lat2, lon2, _, length_m in steps():
        boxes = boxes_around(lat, lon, length_m)
        assert any(w <= lon2 <= e and s <= lat2 <= n for w, s, e, n in boxes)
        assert all(-180 <= w <= e <= 180 and -90 <= s <= n <= 90 for w, s, e, n in boxes)


def test_boxes_are_tight_and_split_at_the_antimeridian():
    east, west = boxes_around(0, 180, 1113)
    assert east == pytest.approx((179.99, -0.01, 180, 0.01), abs=1e-4)
    assert west == pytest.approx((-180, -0.01, -179.99, 0.01), abs=1e-4)
