import re

import pytest

from tests.story import Place, Trip, circle, polygon
from tests.visits.folders import results, steadfence
from tests.visits.stories import errand

pytestmark = pytest.mark.browser

NAME = "</script><b>"


def explained(page, capsys, folder, fence_id):
    visit_id = next(e.visit_id for e in folder.events() if (e.device_id, e.fence_id) == ("van", fence_id))
    assert steadfence(capsys, "explain", visit_id, folder.path, "--html", folder.path / "v.html")[0] == 0
    page.goto((folder.path / "v.html").as_uri())
    return (folder.path / "v.html").read_text()


def test_the_page_shows_names_as_text_and_nothing_beyond_the_visit(page, tmp_path, capsys):
    fences = [
        circle(name=NAME, margin="secret-rate", devices=["van", "secret-van"]),
        circle(300, name="secret-site"),
    ]
    trips = [errand(person_id="secret-driver").drive(0).park(0), errand(device_id="secret-van")]
    source = explained(page, capsys, results(tmp_path, trips, fences), NAME)
    assert page.title() == page.inner_text("h1") == f"van at {NAME}"
    assert page.locator("b, script").count() == 0
    assert "That is 5 min 20 s" in page.inner_text("#summary")
    assert [
        page.locator(f"{tag}.{vote}").count() for tag in ("tr", "circle") for vote in ("enter", "exit")
    ] == [3] * 4
    assert "secret" not in source
    times = re.findall(r"\d\d:\d\d:\d\d", source)
    assert min(times) >= "08:01:09" and max(times) <= "08:06:37"


@pytest.mark.parametrize(
    "place", [Place(), Place(-17, 180), Place(89.99, 0)], ids=["home", "antimeridian", "pole"]
)
def test_fixes_are_drawn_on_the_side_of_the_line_that_they_were_on(page, tmp_path, capsys, place):
    fence = polygon([(-100, -60), (100, -60), (100, 90), (-100, 60)], place=place)
    trip = Trip(place=place).park(90_000).wait(4000).park(0).drive(-300)
    source = explained(page, capsys, results(tmp_path, [trip], [fence]), "depot")
    inside = """dots => dots.map(dot => document.getElementById("fence").isPointInFill(
        {x: dot.cx.baseVal.value, y: dot.cy.baseVal.value}))"""
    assert page.get_attribute("#fence", "d").count("M") == 1, "a seam is no part of the line"
    assert set(page.locator("circle.enter").evaluate_all(inside)) == {True}
    assert set(page.locator("circle.exit").evaluate_all(inside)) == {False}
    # The fix before the gap lies 90 km away, and the picture must not give its place.
    assert (
        max(
            abs(float(n)) for path in re.findall(r' d="(.*?)"', source) for n in re.findall(r"-?[\d.]+", path)
        )
        < 730
    )
