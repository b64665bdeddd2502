import pytest
from pytest import approx

from state_schemas.settings import Rules
from steadfence.report.shapes import draw
from tests.story import HOME, Place, box, circle, config_of, feature, polygon
from udfs.fences.versions import Version

FIJI, SVALBARD = Place(-17, 180), Place(78, 15)
ROAD = [HOME.lonlat(0, 0), HOME.lonlat(5000, 0), HOME.lonlat(5000, 900)]


def depths(version, polygons):
    """As the job measures them, to the nearest metre."""
    points = (point for rings in polygons for ring in rings for point in ring)
    return {round(version.shape.depth(lat, (lon + 180) % 360 - 180)) for lat, lon in points}


@pytest.mark.parametrize(
    ("policy", "edges"), [("balanced", {-10, 10}), ("billing", {0, 20}), ("safety", {-20, 0})]
)
@pytest.mark.parametrize(
    ("fence", "middle_lon"),
    [
        (circle(), 5),
        (circle(2000, place=SVALBARD), 15),
        (polygon(box(-900, -900, 900, 900), box(-100, -100, 100, 100)), 5),
        (polygon(box(-200, -200, 200, 200), place=FIJI), 180),
        (polygon(box(-40_000, -40_000, 40_000, 40_000)), 5),
        (feature("road", "LineString", ROAD, width_m=120), 5),
    ],
)
def test_the_line_and_the_bands_edges_lie_where_the_job_has_them(fence, middle_lon, policy, edges):
    version = Version(config_of([fence])[1])
    outline, band = draw(version, Rules(policy=policy, band_m=10), 5, middle_lon)
    assert len(outline) == 1
    assert depths(version, outline) == {0}
    assert depths(version, band) == edges


def test_a_small_fence_keeps_room_to_enter():
    version = Version(config_of([circle(12)])[1])
    assert depths(version, draw(version, Rules(), 5.5, 5)[1]) == {6, -17}


def test_a_fence_with_its_band_off_has_none_drawn():
    assert draw(Version(config_of([circle()])[1]), Rules(band_m=0), 5, 5)[1] == []


def test_a_continent_is_drawn_without_a_band():
    ring = [[0, 0], [100, 0], [100, 70], [0, 70], [0, 0]]
    [[outline]], band = draw(Version(config_of([feature("land", "Polygon", [ring])])[1]), Rules(), 5, 5)
    assert max(outline) == approx([70, 100])
    assert band == []
