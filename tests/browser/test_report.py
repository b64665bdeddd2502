from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import shapely
from PIL import Image
from playwright.sync_api import expect

from state_schemas.config import Roads
from steadfence.cli.report import report
from tests.report.folders import FENCES, NASTY, fleet, write_report, write_results
from tests.story import HOME, Trip

pytestmark = pytest.mark.browser

_PIXELS_OF = """([r, g, b]) => {
    const canvas = document.querySelector("#map canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let at = 0; at < data.length; at += 4)
        count += data[at + 3] > 50 && Math.hypot(data[at] - r, data[at + 1] - g, data[at + 2] - b) < 12;
    return count;
}"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    return write_report(tmp_path_factory.mktemp("results"), fleet(), FENCES).as_uri()


def pixels(page, colour):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page.evaluate(_PIXELS_OF, list(bytes.fromhex(colour)))


def click_map(page, x, y):
    lon, lat = HOME.lonlat(x, y)
    page.click("#map", position=page.evaluate("at => ({...map.latLngToContainerPoint(at)})", [lat, lon]))


def names(page):
    return page.locator("#devices .row > :first-child")


def test_names_stay_text_wherever_they_appear(page, address):
    page.goto(address)
    names(page).get_by_text(NASTY).click()
    expect(page.locator("#device-name")).to_have_text(NASTY)
    expect(page.locator("#lanes .row > :first-child")).to_have_text(["Signal", NASTY])
    expect(page.locator("#events td:nth-child(3)")).to_have_text([NASTY, NASTY])
    expect(page.locator(".leaflet-tooltip.name")).to_have_text([NASTY])
    click_map(page, 0, 50)
    expect(page.locator(".leaflet-popup").last).to_contain_text(f"{NASTY}1 visit.")
    assert page.locator("b").count() == 0
    page.click("#events tr")
    expect(page.locator(".leaflet-popup").last).to_contain_text(f"Enter: {NASTY}{NASTY}, 6 May 2024")
    assert page.locator("b").count() == 0


@pytest.mark.parametrize(
    ("device", "layer", "colour"),
    [
        (NASTY, "bands", "f3c64b"),
        (NASTY, "tracks", "74828f"),
        (NASTY, "events", "0f9160"),
        ("tunnel", "estimates", "9b3fd1"),
        ("tunnel", "corrections", "d92638"),
    ],
)
def test_each_layer_is_painted_and_can_be_hidden(page, address, device, layer, colour):
    page.goto(address)
    names(page).get_by_text(device).click()
    painted = pixels(page, colour)
    page.uncheck(f"[name={layer}]")
    assert pixels(page, colour) < painted / 4


def test_a_visit_lies_on_its_timeline_when_it_happened(page, address):
    page.goto(address)
    line = page.locator("#devices .row", has_text=NASTY).locator("path.ours").first
    start, length = line.evaluate("path => [path.getBBox().x, path.getBBox().width]")
    assert (start, length) == pytest.approx((1000 * 20.5 / 599, 1000 * 80 / 599), abs=0.5)


def test_devices_are_ordered_and_found_and_a_correction_is_explained(page, address):
    page.goto(address)
    expect(names(page)).to_have_text(["parked", NASTY, "tunnel"])
    page.select_option("#order", "corrections")
    expect(names(page)).to_have_text(["tunnel", "parked", NASTY])
    page.fill("#search", "YARD")
    expect(names(page)).to_have_text(["tunnel"])
    names(page).click()
    expect(page.locator("#events")).to_contain_text("Withdrawn: the signal came back. The estimate was")
    page.click("#back")
    expect(names(page)).to_be_visible()


def test_times_are_in_the_readers_zone_or_in_utc(page, address):
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    page.goto(address)
    expect(page.locator("#period")).to_have_text("6 May 2024, 17:00:01 to 17:10:00")
    page.select_option("#zone", "UTC")
    expect(page.locator("#period")).to_have_text("6 May 2024, 08:00:01 to 08:10:00")


def test_long_names_fit_a_phone(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(write_report(tmp_path, [Trip("x" * 120).park(0)], FENCES).as_uri())
    names(page).click()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("trips", [[], [Trip().fix(0)]], ids=["no fix", "one fix"])
def test_a_run_with_next_to_nothing_still_opens(page, tmp_path, trips):
    page.goto(write_report(tmp_path, trips, []).as_uri())
    expect(names(page)).to_have_count(len(trips))
    expect(page.locator("#delay")).to_contain_text("Steadfence: none")


def test_the_runs_roads_lie_under_the_tracks(page, tmp_path):
    roads = Roads(shapely.MultiLineString([[HOME.lonlat(0, -500), HOME.lonlat(0, 500)]]).wkb)
    report(write_results(tmp_path, [Trip().park(0)], [], config=[roads]))
    page.goto((tmp_path / "report.html").as_uri())
    assert pixels(page, "e1e6eb") > 1000


def test_the_policy_forbids_fetching(page, address):
    page.goto(address)
    policy = page.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    sources = {source for rule in policy.split("; ") for source in rule.split()[1:]}
    assert policy.startswith("default-src 'none'")
    assert {source.partition("-")[0] for source in sources} == {"'none'", "'sha256"}


def test_tiles_load_when_they_are_asked_for(page, tmp_path):
    Image.new("RGB", (256, 256)).save(tmp_path / "tile.png")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        page.route(f"{origin}/**", lambda route: route.continue_())
        tiles = origin + "/tile.png?at={z},{x},{y}"
        page.goto(write_report(tmp_path, fleet(), FENCES, tiles=tiles, tiles_credit=NASTY).as_uri())
        expect(page.locator(".leaflet-tile-loaded").first).to_have_js_property("naturalWidth", 256)
        expect(page.locator(".leaflet-control-attribution")).to_have_text(NASTY)
        page.close()
        server.shutdown()
