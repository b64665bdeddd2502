"""The console, on a real gateway and broker. The job's output is the real logic's, written as the job would."""

import csv
import io
import json
from urllib.parse import quote, urlsplit

import pytest
from PIL import Image
from playwright import sync_api

from job.kafka.config_log import ConfigLog
from state_schemas.outputs import Rejected, SignalChange, Synthetic
from state_schemas.record import replace
from state_schemas.times import to_iso
from tests.cluster.deployment import now_ms
from tests.gateway.served import TOKEN, Served, soon
from tests.story import HOME, HOUR, START, Replay, Trip, box, circle, polygon
from udfs.admission.messages import decode_message
from udfs.config.messages import fence_message

NASTY = "<img src=x onerror=alert(1)>/&#é"
DEPOT = circle(150, name=NASTY, customer="<b>Acme</b>")
YARD = [
    polygon(box(900, -200, 1300, 200), box(1000, -100, 1200, 100), name="yard", Dwell_S=600, groups=[]),
    circle(50, x=1500, name="yard", gate={"code": [1, 2]}),
]
FENCES = {NASTY: [DEPOT], "yard": YARD}
WAIT_MS = 20_000
TILES = "tile.openstreetmap.org"

expect = sync_api.Expect()
expect.set_options(timeout=WAIT_MS)


def report(served, device_id, x, y=0):
    lon, lat = HOME.lonlat(x, y)
    fix = {"device_id": device_id, "ts": to_iso(now_ms()), "lat": lat, "lon": lon}
    served.write("fixes", fix, key=device_id)


def arrive(served, device_id):
    trip, shift = Trip(device_id).park(300).drive(0).park(0), now_ms() - 600_000 - START
    trip.fixes = [replace(fix, ts=fix.ts + shift, received_at=fix.received_at + shift) for fix in trip.fixes]
    trip.t += shift / 1000 - 30 * 24 * HOUR + 60
    outputs = Replay(trip, [DEPOT], until=None).outputs
    served.publish(one for one in outputs if getattr(one, "stream", "") in ("events", "open"))
    report(served, device_id, 0)


def typed(x, y=0):
    return "{1}, {0}".format(*HOME.lonlat(x, y))


def stored(served, fence_id):
    found = served.http.get(f"/v1/fences/{fence_id}").raise_for_status().json()
    return found.get("features", [found])


@pytest.fixture(scope="module")
def served(tmp_path_factory, broker):
    with Served(tmp_path_factory.mktemp("console"), broker, "console") as running:
        ConfigLog(running.kafka).append([fence_message(*fence) for fence in FENCES.items()])
        arrive(running, "<i>van</i>")
        soon(lambda: running.http.get("/v1/positions").json()["devices"])
        yield running


@pytest.fixture
def page(browser, served):
    """A request to anywhere but the gateway is stopped, and fails the test, as does a script error."""
    errors = []

    def stop(route):
        tab.elsewhere.append(route.request.url)
        route.abort()

    with browser.new_context(timezone_id="Asia/Tokyo", base_url=served.url) as context:
        context.route(lambda url: not url.startswith(served.url), stop)
        tab = context.new_page()
        tab.elsewhere = []
        tab.set_default_timeout(WAIT_MS)
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.on("console", lambda said: "Content Security" in said.text and errors.append(said.text))
        tab.goto(f"/#token={TOKEN}")
        expect(tab.get_by_role("list", name="Events")).to_contain_text("arrived")
        yield tab
    assert (errors, tab.elsewhere) == ([], [])


def on_map(page, x, y=0):
    """Where on the screen a spot is."""
    find = """async ([lon, lat]) => {
        const { map } = await import("/console/map.js");
        const { x, y } = map.getContainer().getBoundingClientRect();
        return map.latLngToContainerPoint([lat, lon]).add([x, y]);
    }"""
    point = page.evaluate(find, list(HOME.lonlat(x, y)))
    return point["x"], point["y"]


def click_map(page, x, y=0):
    page.mouse.move(*on_map(page, x, y), steps=2)
    page.mouse.click(*on_map(page, x, y))


def colour_at(page, x, y=0):
    across, down = on_map(page, x, y)
    picture = page.screenshot(clip={"x": across, "y": down, "width": 1, "height": 1})
    return Image.open(io.BytesIO(picture)).convert("RGB").getpixel((0, 0))


def tab_to(page, name):
    label = """() => {
        const at = document.activeElement;
        return (at.labels?.[0]?.firstChild ?? at).textContent;
    }"""
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate(label) == name:
            return
    pytest.fail(f"Tab never reaches {name}")


def press(page, name):
    tab_to(page, name)
    page.keyboard.press("Enter")


def test_the_token_leaves_the_address_and_is_asked_for_when_there_is_none(page, served):
    assert page.url == f"{served.url}/"
    assert page.context.cookies() == []
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("footer")).to_contain_text("Times are in Asia/Tokyo")


def test_only_the_consoles_own_files_are_served_without_a_token(served):
    anyone = served.client("none")
    assert "frame-ancestors 'none'" in anyone.get("/").headers["content-security-policy"]
    assert anyone.get("/console/..%2Fgateway%2Fapp.py").status_code == 404


def test_a_fence_leads_to_who_is_inside_and_to_its_visits_and_back(page):
    panel = page.locator("#panel")
    expect(panel).to_contain_text(f"<i>van</i> arrived at {NASTY}")
    expect(page.locator("#fence-count")).not_to_be_empty()
    click_map(page, 0, 110)
    expect(panel.locator("h2")).to_have_text(NASTY)
    expect(panel).to_contain_text("<b>Acme</b>")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Export CSV").click()
    [visit] = csv.DictReader(saved.value.path().read_text("utf-8-sig").splitlines())
    assert (visit["device_id"], visit["arrival"][-6:]) == ("<i>van</i>", "+09:00")
    page.get_by_role("list", name="Inside now").get_by_role("link").click()
    expect(panel.locator("h2")).to_have_text("<i>van</i>")
    page.reload()
    page.route("**/explanation?*", lambda route: route.abort())  # With no job, there is nothing to replay.
    page.get_by_role("list", name="Visits").get_by_role("link").click()
    expect(panel).to_contain_text("cannot be reached")
    page.go_back()
    page.go_back()
    expect(panel.locator("h2")).to_have_text(NASTY)
    page.get_by_role("searchbox").fill("YAR")
    expect(page.get_by_role("list", name="Fences")).to_have_text("yard")


def test_an_estimate_is_drawn_apart_from_the_last_fix(page, served):
    report(served, "tunnel", 500, 200)
    soon(lambda: colour_at(page, 500, 200) == (0x25, 0x63, 0xB0))
    now, (lon, lat) = to_iso(now_ms()), HOME.lonlat(700, 200)
    both = {"device_id": "tunnel", "episode_id": "e", "ts": now, "issued_at": now}
    change = {"type": "signal_changed", "seq": 1, "state": "fallback", "previous": "active", "reason": "gap"}
    source = {"source_ts": now, "source_lat": lat, "source_lon": lon}
    served.publish([SignalChange(**both, **change)])
    served.publish([Synthetic(**both, **source, lat=lat, lon=lon, tier="kalman", sigma_m=30, radius_95_m=70)])
    soon(lambda: colour_at(page, 500, 200) == (0x74, 0x82, 0x8F))
    soon(lambda: colour_at(page, 700, 200) == (255, 255, 255))


def test_a_fence_is_drawn_and_removed(page, served):
    page.get_by_role("link", name="New fence").click()
    page.get_by_label("Name").fill("yard")
    page.get_by_role("button", name="Draw an outline").click()
    for corner in [(400, -100), (700, -100), (550, -300), (400, -100)]:
        click_map(page, *corner)
    page.get_by_role("link", name="Visits").click()
    page.go_back()
    expect(page.get_by_label("Corners")).to_be_visible()
    page.get_by_role("button", name="Save the fence").click()
    expect(page.get_by_role("alert")).to_contain_text("already a fence called “yard”")
    page.get_by_label("Name").fill("field")
    page.get_by_role("button", name="Save the fence").click()
    expect(page.locator("h2")).to_have_text("field")
    [[ring]] = [part["geometry"]["coordinates"] for part in stored(served, "field")]
    assert (len(ring), ring[1]) == (4, pytest.approx(HOME.lonlat(700, -100), abs=1e-4))
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("button", name="Remove the fence").click()
    expect(page.locator("h2").first).to_have_text("Fences")
    assert served.http.get("/v1/fences/field").status_code == 404


def test_an_edit_keeps_parts_holes_and_other_properties(page, served):
    before = stored(served, "yard")
    page.goto("/#edit=yard")
    expect(page.get_by_label("Flag a stay longer than")).to_have_value("10")
    page.get_by_label("Flag a stay longer than").fill("20")
    page.mouse.move(*on_map(page, 900, -200))
    page.mouse.down()
    page.mouse.move(*on_map(page, 800, -250), steps=3)
    page.mouse.up()
    page.get_by_role("button", name="Save the fence").click()
    expect(page.locator("#panel")).to_contain_text("20 min")
    outline, gate = stored(served, "yard")
    (shell, hole), (old_shell, old_hole) = (part["geometry"]["coordinates"] for part in (outline, before[0]))
    assert shell[0] == shell[-1] == pytest.approx(HOME.lonlat(800, -250), abs=1e-4)
    assert [*shell[1:-1], *hole] == [pytest.approx(one, abs=1e-7) for one in [*old_shell[1:-1], *old_hole]]
    assert gate["geometry"] == before[1]["geometry"]
    assert outline["properties"].items() >= {"dwell_s": 1200, "groups": []}.items()
    assert gate["properties"].items() >= {"radius_m": 50, "gate": {"code": [1, 2]}}.items()


def test_by_keyboard_a_fence_is_made_and_tried_with_fixes_that_the_logic_believes(page, served):
    sent = []
    page.on("request", lambda one: one.url.endswith("/v1/fixes") and sent.append(one.post_data))
    press(page, "New fence")
    tab_to(page, "Name")
    page.keyboard.type("quarry")
    press(page, "Type a circle")
    page.keyboard.type(typed(0, 9000))
    page.keyboard.press("Tab")
    page.keyboard.type("3000\n")
    expect(page.locator("#panel")).to_contain_text("A circle, 3000 m in radius")
    press(page, "Try this fence")
    expect(page.locator("h2")).to_have_text("Try it")
    press(page, "Drive there")
    soon(lambda: page.wait_for_timeout(100) or len(sent) >= 9)
    with page.expect_response("**/v1/forget") as forgotten:
        press(page, "Stop and remove it")
    trip = Trip(json.loads(sent[0])["device_id"])
    assert (forgotten.value.ok, forgotten.value.request.post_data_json) == (
        True,
        {"device_id": trip.device_id},
    )
    fixes = [decode_message(body.encode(), now_ms(), "")[0].fixes[0] for body in sent]
    trip.fixes = [replace(fix, ts=(ts := fix.ts - fixes[0].ts + START), received_at=ts) for fix in fixes]
    first = Replay(trip, [circle(3000, y=9000, name="quarry")]).events[0]
    assert (first.type, first.cause, first.provisional) == ("geofence_enter", "crossing", False)


def test_a_phone_gets_settings_that_work_and_no_loopback_address(page, served):
    page.get_by_role("link", name="Add a phone").click()
    expect(page.locator("#panel")).to_contain_text("A phone cannot reach this address")
    page.get_by_label("Name of the phone").fill("anns-phone")
    page.get_by_label("Its app").select_option("Traccar Client")
    page.get_by_label("Address that").fill(served.url)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("is the phone itself")
    page.get_by_label("Address that").fill("office.example")
    page.keyboard.press("Enter")
    url = urlsplit(page.get_by_label("Server URL").input_value())
    assert url.netloc == f"office.example:{served.port}"
    phone = served.client("none")
    del phone.headers["Authorization"]
    phone.post(url.path, data={"id": "anns-phone", "lat": 52, "lon": 5.002}).raise_for_status()
    expect(page.locator("#panel")).to_contain_text("anns-phone has reported")


@pytest.mark.parametrize("name", ["van/track", "yard/inside", ".."])
def test_an_id_that_looks_like_part_of_an_address_can_be_opened(page, served, name):
    report(served, name, 5000)
    served.http.put("/v1/fences/-", params={"id": name}, json=circle(x=9000)).raise_for_status()
    for kind in ("device", "fence"):
        page.goto(f"/#{kind}={quote(name, safe='')}")
        expect(page.locator("h2")).to_have_text(name)
        expect(page.locator("#panel")).to_contain_text(
            {"device": "in no fence", "fence": "Nobody is inside"}[kind]
        )
    served.http.delete("/v1/fences/-", params={"id": name}).raise_for_status()
    served.http.post("/v1/forget", json={"device_id": name}).raise_for_status()


def test_the_background_map_asks_first(page):
    page.get_by_role("button", name="Background map").click()
    expect(page.get_by_role("dialog")).to_contain_text(TILES)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Background map").click()
    assert page.elsewhere == []
    page.get_by_role("button", name="Show the map").click()
    expect(page.locator("#notice")).to_contain_text("cannot be reached")
    page.close()
    assert {urlsplit(url).hostname for url in page.elsewhere} == {TILES}
    page.elsewhere.clear()


def test_health_and_every_other_panel_fit_a_phone(page, served):
    served.publish([Rejected(reason="unreadable", detail="it is not JSON", origin="", record="<x>" * 200)])
    page.set_viewport_size({"width": 390, "height": 800})
    titles = {"fences": "Fences", "devices": "Devices", "visits": "Visits", "edit=yard": "Edit yard"}
    for address, title in (titles | {"try": "Try it", "phone": "Add a phone", "health": "Health"}).items():
        page.goto(f"/#{address}")
        expect(page.locator("h2")).to_have_text(title)
        assert page.locator("html, #panel").evaluate_all("all => all.map(one => one.scrollWidth)") == [
            390,
            390,
        ]
    expect(page.get_by_role("list", name="Rejected")).to_contain_text("it is not JSON")
    expect(page.locator("#panel")).to_contain_text("No running job")


def test_it_reconnects_and_shows_what_it_missed(page, served):
    served.kill()
    expect(page.locator("#health")).to_have_text("Reconnecting")
    arrive(served, "meanwhile")
    served.start()
    expect(page.get_by_role("link", name="meanwhile arrived")).to_have_count(1)
    expect(page.get_by_role("link", name="<i>van</i> arrived")).to_have_count(1)
