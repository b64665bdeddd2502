import random

import pytest

from tests.geometry.awkward import CASES, GEOD, box, many, parse, polygon
from udfs.geometry.shape import Shape

every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def near_the_line(case, count, within_m):
    chance = random.Random(case.name)
    for _ in range(count):
        lon1, lat1, lon2, lat2 = chance.choice(case.edges)
        along = chance.random()
        lon, lat = lon1 + along * (lon2 - lon1), lat1 + along * (lat2 - lat1)
        away_m = case.reach_m + within_m * chance.random() ** 3
        lon, lat, _ = GEOD.fwd(lon, lat, chance.uniform(0, 360), away_m)
        yield lat, lon


@every_case
def test_known_points_are_on_their_side(case):
    assert all(case.shape.depth(lat, lon) > 1 for lon, lat in case.inside)
    assert all(case.shape.depth(lat, lon) < -1 for lon, lat in case.outside)
    assert bool(case.parsed.repairs) == case.repaired


@every_case
def test_depth_near_the_line_is_the_geodesic_distance(case):
    for lat, lon in near_the_line(case, 25, within_m=2000):
        true_m = abs(case.reach_m - case.distance_m(lat, lon))
        assert abs(case.shape.depth(lat, lon)) == pytest.approx(true_m, abs=0.05)


@every_case
def test_depth_far_away_is_never_overstated(case):
    points = [*near_the_line(case, 15, within_m=19e6), *((lat, lon) for lon, lat in case.inside)]
    for lat, lon in points:
        true_m = abs(case.reach_m - case.distance_m(lat, lon))
        assert 0.6 * true_m - 0.05 <= abs(case.shape.depth(lat, lon)) <= true_m + 0.02


@every_case
def test_depth_changes_no_faster_than_the_point_moves(case):
    chance = random.Random(1)
    for lat, lon in near_the_line(case, 300, within_m=50_000):
        step_m = 10 ** chance.uniform(-2, 5)
        lon2, lat2, _ = GEOD.fwd(lon, lat, chance.uniform(0, 360), step_m)
        assert abs(case.shape.depth(lat, lon) - case.shape.depth(lat2, lon2)) <= step_m + 1e-6


@every_case
def test_the_boxes_cover_every_point_inside(case):
    boxes = case.parsed.fence.boxes
    assert all(-180 <= w <= e <= 180 and -90 <= s <= n <= 90 for w, s, e, n in boxes)
    for lat, lon in [*near_the_line(case, 200, within_m=500), *((lat, lon) for lon, lat in case.inside)]:
        if case.shape.depth(lat, lon) > 0:
            assert any(w <= lon <= e and s <= lat <= n for w, s, e, n in boxes)


@every_case
def test_the_inradius_decides_room_and_narrowness(case):
    lon, lat = case.inside[0]
    assert case.shape.inradius_m == pytest.approx(case.inradius_m, rel=0.03)
    assert case.shape.room(lat, lon, 10) == pytest.approx(case.inradius_m, rel=0.03)
    assert not case.shape.is_narrow(10)
    assert case.shape.is_narrow(1.05 * case.inradius_m)


def at(east_m, north_m):
    return north_m / 110_574, east_m / 111_319


def plot(west_m, south_m, east_m, north_m):
    return box(*at(west_m, south_m)[::-1], *at(east_m, north_m)[::-1])


def shape_of(geometry, **properties):
    return Shape(parse(geometry, **properties).fence.parts)


#  ┌────┐        ┌────┐
#  │    ╞════════╡    │  an alley 12 m wide
#  └────┘        └────┘
TWO_YARDS = many(plot(0, 0, 200, 200), plot(150, 94, 650, 106), plot(600, 0, 800, 200))


def test_an_alley_between_two_yards_has_its_own_room():
    shape = shape_of(TWO_YARDS)
    assert shape.is_narrow(25)
    assert not shape.is_narrow(4)
    assert shape.room(*at(400, 100), 25) == pytest.approx(6, rel=0.05)
    assert shape.room(*at(400, 105.5), 25) == pytest.approx(6, rel=0.05)
    for spot in at(100, 100), at(1, 1), at(400, 120):
        assert shape.room(*spot, 25) == pytest.approx(100, rel=0.02)


def test_room_does_not_depend_on_what_was_asked_before():
    chance = random.Random(2)
    asks = [
        (*at(chance.uniform(150, 650), chance.uniform(90, 110)), chance.uniform(3, 60)) for _ in range(80)
    ]
    forwards, backwards = shape_of(TWO_YARDS), shape_of(TWO_YARDS)
    assert [forwards.room(*ask) for ask in asks] == [backwards.room(*ask) for ask in asks[::-1]][::-1]


def test_a_small_island_has_its_own_room():
    shape = shape_of(many(plot(0, 0, 1000, 1000), plot(2000, 0, 2020, 20)))
    assert shape.inradius_m == pytest.approx(500, rel=0.02)
    assert shape.room(*at(2010, 10), 25) == shape.room(*at(2030, 10), 25) == pytest.approx(10, rel=0.02)
    assert shape.room(*at(990, 10), 25) == shape.inradius_m
    assert shape.is_narrow(25)


def test_areas_given_as_separate_parts_lose_their_shared_edge():
    halves = [parse(polygon(plot(west, 0, west + 100, 200))).fence.parts[0] for west in (0, 100)]
    assert Shape(halves).depth(*at(100, 100)) == pytest.approx(100, abs=0.05)


def test_the_deepest_of_unlike_parts_counts():
    pin = {"type": "Point", "coordinates": at(300, 100)[::-1]}
    both = {"type": "GeometryCollection", "geometries": [polygon(plot(0, 0, 200, 200)), pin]}
    shape = shape_of(both, radius_m=20)
    assert [round(shape.depth(*at(east, 100))) for east in (100, 210, 270, 300)] == [100, -10, -10, 20]
    assert shape.room(*at(300, 100), 25) == 20


def test_the_whole_globe_has_no_line():
    shape = shape_of(polygon(box(-180, -90, 180, 90)))
    assert min(shape.depth(90, 0), shape.depth(0, 180), shape.inradius_m) > 1e7


def test_a_removal_holds_nothing():
    assert Shape([]).depth(0, 0) == float("-inf")
