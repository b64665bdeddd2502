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


@pytest.fixture
def asleep(page, tmp_path, capsys):
    """First seen inside, and next heard hours later and a kilometre away."""
    trip = Trip().park(0, seconds=300, every=60).fix(1234, after=9000.25, late=4000)
    fence = circle(name="the-long-unbroken-id-of-a-customer-" + "0" * 30)
    explained(page, capsys, results(tmp_path, [trip], [fence]), fence["id"])
    return page


def test_the_page_claims_no_more_than_is_known_and_states_the_rule_that_decided(asleep):
    summary, text = asleep.inner_text("#summary"), asleep.inner_text("body")
    assert "already inside when it was first seen" in summary and "device arrived" not in summary
    assert "left between 2024-05-06 08:05:00 UTC and 2024-05-06 10:35:01 UTC" in summary
    assert "at least 4 min." in summary
    assert not re.search(r"\d\.\d", summary)
    assert "1 of the last 5" in text and "3 votes" not in text
    assert text.count("The rule that decided") == 2


@pytest.mark.parametrize(("media", "width"), [("screen", 390), ("screen", 720), ("print", 680)])
def test_nothing_is_off_a_phone_or_the_180_mm_of_an_a4_sheet(asleep, media, width):
    asleep.emulate_media(media=media)
    asleep.set_viewport_size({"width": width, "height": 844})
    right = "all => Math.max(...all.map(one => one.getBoundingClientRect().left + one.scrollWidth))"
    assert asleep.locator("h1, p, li, td, th, figure").evaluate_all(right) <= width
    marks = asleep.locator("tr.crossing td:last-child")
    assert marks.all_inner_texts() == ["FIRST SEEN INSIDE", "DEPARTURE"]
    assert min(label.bounding_box()["height"] for label in asleep.locator("svg text").all()) >= 11
