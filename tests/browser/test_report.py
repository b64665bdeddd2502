from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import shapely
from PIL import Image
from playwright.sync_api import expect

from state_schemas.config import Appointment, Listing, Roads
from steadfence.cli.report import report
from tests.report.folders import FENCES, NASTY, fleet, write_report, write_results
from tests.story import DAY, HOME, HOUR, Trip, circle, ms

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


IMEIS = ["356938035643809", "356938035643817"]


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """One sleeps in the depot and is next heard far away. One is there from the start, and falls silent."""
    sleeper = Trip(IMEIS[0]).fix(-305).drive(-5).park(-5, seconds=60).wait(7 * HOUR).park(2000)
    trips = [sleeper, Trip(IMEIS[1]).park(0), Trip("ann", person_id="ann").park(5000), Trip("ghost")]
    fences = [circle(), circle(x=5000, name="home", owner="ann")]
    booked = [Appointment(NASTY, "ghost", "depot", ms(0), ms(60))]
    folder = write_results(tmp_path_factory.mktemp("night"), trips, fences, config=booked, until_s=8 * HOUR)
    report(folder, tz="+05:30")
    return (folder / "report.html").as_uri()


def cells(page, rows):
    return [row.locator("> :not(svg)").all_inner_texts() for row in page.locator(rows).all()]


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
    expect(page.locator("#lanes .row > :first-child")).to_have_text([NASTY])
    expect(page.locator("#events td:nth-child(3)")).to_have_text([NASTY, NASTY])
    expect(page.locator(".leaflet-tooltip.name")).to_have_text([NASTY])
    page.click("#events button")
    expect(page.locator(".leaflet-popup").last).to_contain_text(f"Enter: {NASTY}{NASTY}, 6 May 2024")
    assert page.locator("b").count() == 0
    page.click("#lanes .row")
    page.reload()
    expect(page.locator("#fence-name")).to_have_text(NASTY)
    expect(page.locator("#visits td:first-child")).to_have_text([NASTY])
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
    expect(page.locator("#events")).to_contain_text("after the gap showed otherwise. The estimate was")
    page.go_back()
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


def test_a_search_for_a_fence_shows_that_fence_alone_and_who_flaps_there(page, tmp_path):
    through_both = Trip().fix(-305).drive(905)
    fences = [circle(name="site-1"), circle(x=600, name="site-12")]
    page.goto(write_report(tmp_path, [through_both, fleet()[1]], fences).as_uri())
    assert cells(page, "#devices .row") == [["parked", "0", "60"], ["van", "4", "4"]]
    page.fill("#search", "site-1")
    assert cells(page, "#devices .row") == [["parked", "0", "60"], ["van", "2", "2"]]
    assert page.get_attribute("#devices path.ours", "d").count("M") == 1
    expect(page.locator(".head:visible .count")).to_have_text(["Enters + exits", "Plain count"])


def test_fences_are_listed_with_both_counts_and_a_key_opens_one(page, address):
    page.goto(address)
    page.press("[data-list=fences]", "Enter")
    assert cells(page, "#fences .row") == [[NASTY, "2", "62"], ["yard", "0", "0"]]
    page.press("#fences .row", "Enter")
    expect(page.locator("#fence-name")).to_be_focused()
    assert cells(page, "#visitors .row") == [["parked", "0", "60"], [NASTY, "2", "2"]]
    expect(page.locator("#visits td:nth-child(4)")).to_have_text(["80 s"])
    page.go_back()
    expect(page.locator("#fences .row").first).to_be_focused()


@pytest.mark.parametrize("x", [-50, -99], ids=["on a track", "on an event"])
def test_a_click_on_a_fence_opens_it_whatever_is_drawn_there(page, address, x):
    page.goto(address)
    click_map(page, x, 0)
    expect(page.locator("#fence-name")).to_have_text(NASTY)


def test_who_was_inside_is_told_with_how_sure_that_is(page, night):
    page.goto(night + "#fence=depot")
    silent = f"{IMEIS[1]}Perhaps inside: not heard since 13:30:20"
    for time, inside in [
        ("13:30:05", [f"{IMEIS[1]}Inside"]),
        ("13:31", [f"{IMEIS[1]}Inside", f"{IMEIS[0]}Inside"]),
        ("17:00", [silent, f"{IMEIS[0]}Perhaps inside: not heard from 13:31:31 to 20:31:32"]),
        ("21:00", [silent]),
        ("09:00", []),
    ]:
        page.fill("#moment", f"2024-05-06T{time}")
        expect(page.locator("#visits td:first-child")).to_have_text(inside)
    page.press("#slider", "ArrowRight")
    expect(page.locator("#visits-title")).to_have_text("Inside at 6 May 2024, 13:30:02: 1 device")
    page.click("#any-time")
    expect(page.locator("#visits tr")).to_have_count(2)


def test_a_time_guessed_in_a_gap_says_so_wherever_it_shows(page, night):
    gap = "Not seen: some time between 13:31:31 and 20:31:32."
    page.goto(night + "#fence=depot")
    first_seen, slept = cells(page, "#visits tr")
    assert first_seen[1:3] == [
        "13:30:01\nIt was already inside when it was first seen.",
        "Not yet\nLast heard at 13:30:20.",
    ]
    assert slept[1].strip() == "13:30:21"
    assert slept[2].startswith("about 20:") and slept[2].endswith(gap)
    assert slept[3].startswith("about ") and "It lasted 70 s to 7 h 1 min." in slept[3]
    assert "The fixes show at least 19 s." in first_seen[3] and "is doubtful" in first_seen[3]
    assert page.locator("#visitors path.doubted").first.bounding_box()["width"] > 100
    page.click("#visits tr:last-child button")
    expect(page.locator("#events tr").last).to_contain_text(gap)
    sure, perhaps = (page.locator(f"#lanes path.{one}").first.bounding_box() for one in ("ours", "perhaps"))
    assert sure["width"] < perhaps["width"] / 4


def test_overdue_events_and_private_places_show_in_the_pages_zone(page, night):
    page.goto(night)
    expect(page.locator("#zone")).to_have_value("UTC+05:30")
    assert cells(page, "#overdues tr") == [
        ["13:31:00", "ghost", "depot", f"Appointment {NASTY}. Not heard from by then."]
    ]
    page.click("[data-list=fences]")
    page.locator("#fences").get_by_text("home (ann)").click()
    expect(page.locator("#visits td:first-child")).to_have_text(["ann"])
    expect(page.locator("#overdue")).to_be_hidden()


def test_after_back_and_forward_the_controls_say_what_is_shown(page, address, night):
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    page.goto(night)
    page.goto(address)
    page.select_option("#zone", "UTC")
    page.fill("#search", "tunnel")
    page.go_back()
    page.go_forward()
    page.wait_for_timeout(200)  # The browser restores controls after the page has loaded.
    hour = {"UTC": "08", "Asia/Tokyo": "17"}[page.input_value("#zone")]
    expect(page.locator("#period")).to_contain_text(f"{hour}:00:01")
    expect(names(page)).to_have_count(1 if page.input_value("#search") else 3)


def test_times_carry_the_zones_name_across_a_change_of_clocks(page, tmp_path):
    # New York's clocks go back at 06:00 UTC on 3 November, so 01:30 comes twice.
    start_s = 181 * DAY - 2.5 * HOUR
    trip = Trip().wait(start_s - 1).park(0, seconds=HOUR, every=30).drive(300)
    report(write_results(tmp_path, [trip], [circle()], until_s=start_s + 2 * HOUR), tz="america/new_york")
    page.goto((tmp_path / "report.html").as_uri() + "#fence=depot")
    expect(page.locator("#visits td")).to_contain_text(["van", "01:30:29 GMT-4", "01:30:09 GMT-5"])
    page.fill("#moment", "2024-11-03T01:45")
    expect(page.locator("#visits-title")).to_have_text("Inside at 3 Nov 2024, 01:45:00 GMT-4: 1 device")


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("view", ["", "list=fences", "fence=depot", f"device={IMEIS[0]}"])
def test_no_id_or_column_is_cut_off(page, night, width, view):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{night}#{view}")
    parts = page.locator("html, td:visible, .row > :first-child:visible")
    assert parts.evaluate_all("all => all.filter(one => one.scrollWidth > one.clientWidth).length") == 0


def test_events_are_in_no_scroll_box_and_print_has_every_row(page, tmp_path):
    trip = Trip().fix(-300)
    for _ in range(260):
        trip.drive(-trip.x, every=10)
    report(write_results(tmp_path, [trip], [circle()], until_s=trip.t))
    page.goto((tmp_path / "report.html").as_uri() + "#device=van")
    expect(page.locator("#events tr")).to_have_count(500)
    assert page.locator(".scroll #events").count() == 0
    page.pdf()
    expect(page.locator("#events tr")).to_have_count(520)
    page.emulate_media(media="print")
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll, .card')].every(one => getComputedStyle(one).overflowY === 'visible')"
    )


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    """A van stops by the road, and then sleeps for three hours in the depot. Another flaps at the yard."""
    van = Trip("v7").park(-3000, seconds=600, every=20).drive(0, every=5).park(0, seconds=300, every=20)
    van.wait(3 * HOUR).park(0, seconds=100, every=20).drive(3000, every=5).park(3000, seconds=600, every=20)
    others = [Trip(f"other-{n}").fix(-305).drive(305) for n in range(20)]
    flapper = Trip("flapper")
    for _ in range(8):
        flapper.fix(6098).fix(6102)
    depot = circle(name="d1")
    depot["properties"]["name"] = "Großmarkthalle"
    fences, roster = [depot, circle(x=6000, name="yard")], [Listing("v7", "Özil")]
    folder = tmp_path_factory.mktemp("named")
    report(write_results(folder, [van, flapper, *others], fences, config=roster, until_s=van.t), tz="UTC")
    return folder


def test_names_are_shown_and_found_and_a_search_stays_with_its_list(page, named):
    page.goto((named / "report.html").as_uri())
    page.fill("#search", "özil")
    expect(names(page)).to_have_text(["Özil (v7)"])
    page.click("[data-list=fences]")
    fences = page.locator("#fences .row > :first-child")
    expect(fences).to_have_text(["Großmarkthalle (d1)", "yard"])
    page.select_option("#fence-order", "flapping")
    expect(fences).to_have_text(["yard", "Großmarkthalle (d1)"])


def test_a_fences_visits_are_narrowed_and_a_reload_keeps_the_moment_and_the_zone(page, named):
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    page.goto((named / "report.html").as_uri() + "#fence=d1")
    for _ in range(2):
        page.keyboard.press("Tab")
    expect(page.locator("#moment")).to_be_focused()
    page.select_option("#only", "v7")
    assert page.inner_text("#visits code") in (named / "events.jsonl").read_text()
    page.select_option("#zone", "Asia/Tokyo")
    page.fill("#moment", "2024-05-06T19:00")
    page.reload()
    expect(page.locator("#visits-title")).to_contain_text("19:00:00: 0 devices, and perhaps 1 more")


def test_a_day_has_stops_trips_and_visits_and_no_name_breaks_on_a_phone(page, named):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((named / "report.html").as_uri() + "#device=v7")
    expect(page.locator("#day-view li > button")).to_have_text(
        [
            "Stop 1, outside every fence",
            "Trip of 3.0 km",
            "Visit to Großmarkthalle (d1)",
            "Stop 2, at Großmarkthalle (d1)",
            "Trip of 3.0 km",
            "Stop 3, outside every fence",
        ]
    )
    expect(page.locator(".stop-number")).to_have_count(3)
    assert page.locator("#events td:nth-child(3) button").first.bounding_box()["height"] < 20
