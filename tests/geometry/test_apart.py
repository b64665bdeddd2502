import pytest

from tests.story import Place, box, circle, feature, polygon
from udfs.fences.parse import parse_fence
from udfs.geometry.apart import lie_apart
from udfs.geometry.shape import Shape


def road(place, y):
    return feature("road", "LineString", [place.lonlat(-900, y), place.lonlat(900, y)], width_m=20)


@pytest.mark.parametrize("place", [Place(), Place(-17, 180), Place(75, 10)], ids=["usual", "180°", "north"])
def test_fences_lie_apart_if_they_have_no_point_in_common(place):
    def area(*rings):
        return polygon(*rings, place=place)

    yard, ring = area(box(-100, -100, 100, 100)), area(box(-300, -300, 300, 300), box(-105, -105, 105, 105))
    for other, apart in [
        (area(box(102, -50, 200, 50)), True),
        (area(box(100, -50, 200, 50)), False),
        (area(box(-10, -10, 10, 10)), False),
        (area(box(-500, -5, 500, 5)), False),
        (ring, True),
        (circle(30, 124, 124, place=place), True),
        (circle(30, 129, 0, place=place), False),
        (circle(900, place=place), False),
        (road(place, 112), True),
        (road(place, 108), False),
    ]:
        shapes = [Shape(parse_fence("f", [one]).fence.parts) for one in (yard, other)]
        assert lie_apart(*shapes) == lie_apart(*shapes[::-1]) == apart, other
