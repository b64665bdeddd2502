"""The console, on a real gateway and broker. The job's output is the real logic's, written as the job would."""

import csv
import io
import json
from base64 import b64decode
from datetime import UTC, datetime
from urllib.parse import parse_qs, quote, urlsplit

import pytest
import segno
from PIL import Image
from playwright import sync_api

from job.kafka.config_log import ConfigLog
from state_schemas.outputs import Forecast, Rejected, RuleEvent, SignalChange, Synthetic
from state_schemas.record import replace
from state_schemas.times import to_iso
from tests.cluster.deployment import now_ms
from tests.gateway.calls import commit, fix, location, token_for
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
# A zone in which it is about noon, so that no story runs over midnight. In these names, the sign is reversed.
AHEAD_H = 12 - datetime.now(UTC).hour or 1
ZONE = f"Etc/GMT{-AHEAD_H:+}"
TILES = "tile.openstreetmap.org"

expect = sync_api.Expect()
expect.set_options(timeout=WAIT_MS)


def report(served, device_id, x, y=0, ago_s=0):
    lon, lat = HOME.lonlat(x, y)
    fix = {"device_id": device_id, "ts": to_iso(now_ms() - ago_s * 1000), "lat": lat, "lon": lon}
    served.write("fixes", fix, key=device_id)


def play(served, trip, ago_s, fences=(DEPOT,)):
    """Publishes what the job would make of a trip that began so long ago, and gives its fixes."""
    shift = now_ms() - ago_s * 1000 - START
    trip.fixes = [replace(fix, ts=fix.ts + shift, received_at=fix.received_at + shift) for fix in trip.fixes]
    trip.t += shift / 1000 - 30 * 24 * HOUR + 60
    outputs = Replay(trip, list(fences), until=None).outputs
    served.publish(one for one in outputs if getattr(one, "stream", "") in ("events", "open", "stops"))
    return [{"device_id": trip.device_id, "ts": one.ts, "lat": one.lat, "lon": one.lon} for one in trip.fixes]


def arrive(served, device_id):
    play(served, Trip(device_id).park(300).drive(0).park(0), 600)
    report(served, device_id, 0)


def save(page, thing):
    page.get_by_role("button", name=f"Save the {thing}").click()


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

    with browser.new_context(timezone_id=ZONE, base_url=served.url) as context:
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


def draw(page, name, tool, points):
    page.get_by_role("link", name="New fence").click()
    page.get_by_label("Name").fill(name)
    page.get_by_role("button", name=tool).click()
    for point in points:
        click_map(page, *point)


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
    expect(page.locator("footer")).to_contain_text(f"Times are in {ZONE}")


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
    assert (visit["device_id"], visit["arrival"][-6:]) == ("<i>van</i>", f"{AHEAD_H:+03}:00")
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
    estimate = Synthetic(**both, **source, lat=lat, lon=lon, tier="kalman", sigma_m=30, radius_95_m=70)
    served.publish([estimate])
    soon(lambda: colour_at(page, 500, 200) == (0x74, 0x82, 0x8F))
    soon(lambda: colour_at(page, 700, 200) == (255, 255, 255))

    # Estimates and signals are on different topics, so the last estimate can come after the device is lost.
    served.publish([SignalChange(**both, **change | {"seq": 2, "state": "lost", "previous": "fallback"})])
    soon(lambda: colour_at(page, 700, 200) != (255, 255, 255))
    served.publish([replace(estimate, ts=to_iso(now_ms()))])
    has_come = "import('/console/live.js').then(({ live }) => live.devices.get('tunnel').estimate)"
    soon(lambda: page.evaluate(has_come))
    report(served, "witness", 300, 300)
    soon(lambda: colour_at(page, 300, 300) == (0x25, 0x63, 0xB0))
    assert colour_at(page, 700, 200) != (255, 255, 255)


def test_a_corridor_is_drawn_with_the_mouse(page, served):
    draw(page, "lane", "Draw a corridor", [(400, -100), (700, -100), (700, -300), (700, -300)])
    page.get_by_label("Width").fill("60")
    save(page, "fence")
    expect(page.locator("#panel")).to_contain_text("A corridor, 60 m wide")
    [line] = [part["geometry"]["coordinates"] for part in stored(served, "lane")]
    assert line == [
        pytest.approx(HOME.lonlat(*at), abs=1e-4) for at in [(400, -100), (700, -100), (700, -300)]
    ]
    served.http.delete("/v1/fences/lane").raise_for_status()


def test_a_fence_is_drawn_and_removed(page, served):
    draw(page, "yard", "Draw an outline", [(400, -100), (700, -100), (550, -300), (400, -100)])
    page.get_by_role("link", name="Visits", exact=True).click()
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


def test_a_phone_with_a_colon_in_its_name_gets_a_code_and_a_link_that_work(page, served):
    page.goto("/#phone")
    page.get_by_label("Name of the phone").fill("ann:é")
    page.get_by_label("Address that").fill("office.example")
    page.keyboard.press("Enter")
    link = page.get_by_role("link", name="Open in OwnTracks").get_attribute("href")
    code = segno.make_qr(link).svg_data_uri(light="white", omitsize=True)
    expect(page.get_by_role("img", name="QR code")).to_have_attribute("src", code)
    given = json.loads(b64decode(parse_qs(urlsplit(link).query)["inline"][0]))
    phone, login = served.client("none"), (given["username"], given["password"])
    phone.post(urlsplit(given["url"]).path, json=location(), auth=login).raise_for_status()
    expect(page.locator("#panel")).to_contain_text("ann:é has reported")
    assert page.get_by_label("Password").evaluate("one => one.scrollHeight <= one.clientHeight")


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


def test_saving_never_wipes_a_colleagues_change_or_brings_back_what_they_removed(page, served):
    served.http.put("/v1/fences/shared", json=circle(x=20_000)).raise_for_status()
    page.goto("/#edit=shared")
    page.get_by_label("Speed limit").fill("30")
    served.http.put("/v1/fences/shared", json=circle(70, x=20_000, dwell_s=60, gate=4)).raise_for_status()
    save(page, "fence")
    expect(page.get_by_role("alert")).to_contain_text("redrawn; “Flag a stay longer than” is now 1.")
    save(page, "fence")
    expect(page.locator("h2")).to_have_text("shared")
    both = {"radius_m": 70, "dwell_s": 60, "gate": 4, "speed_limit_kmh": 30}
    assert stored(served, "shared")[0]["properties"].items() >= both.items()
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Most devices").fill("2")
    served.http.delete("/v1/fences/shared").raise_for_status()
    save(page, "fence")
    expect(page.get_by_role("alert")).to_contain_text("has removed this")
    assert served.http.get("/v1/fences/shared").status_code == 404


def test_a_fence_that_starts_tomorrow_says_so_and_an_edit_does_not_start_it(page, served):
    tomorrow = to_iso(now_ms() + 24 * 3_600_000)
    served.http.put("/v1/fences/later", json=circle(x=30_000, effective_at=tomorrow)).raise_for_status()
    page.goto("/#fences")
    expect(page.get_by_role("link", name="later")).to_contain_text("Not in force until")
    page.goto("/#edit=later")
    page.get_by_label("Flag a stay").fill("5")
    save(page, "fence")
    expect(page.locator("#panel")).to_contain_text("is not in force until")
    [fence] = stored(served, "later")
    assert (fence["starts_at"], fence["properties"]["dwell_s"]) == (tomorrow, 300)
    served.http.delete("/v1/fences/later").raise_for_status()
    expect(page.locator("#panel")).to_contain_text("no such fence now")


def test_typed_work_outlasts_another_part_and_another_panel_and_a_corridor_can_be_typed(page, served):
    page.goto("/#edit=yard")
    page.get_by_text("More rules").click()
    expect(page.get_by_label("Only these groups")).to_have_value("(none)")
    page.get_by_label("Ignore a stay").fill("7")
    page.get_by_role("link", name="New fence").click()
    page.get_by_label("Name").fill("road")
    page.get_by_role("button", name="Type a corridor").click()
    page.keyboard.type(typed(0, 2000))
    page.get_by_role("button", name="Type a circle").click()
    page.get_by_role("button", name="Remove part").last.click()
    expect(page.get_by_label("Points along")).to_have_value(typed(0, 2000))
    page.get_by_label("Points along").fill(f"{typed(0, 2000)}\n{typed(1000, 2000)}")
    page.get_by_label("Width").fill("200")
    page.get_by_label("Most devices").fill("1.5")
    save(page, "fence")
    expect(page.get_by_role("alert")).to_contain_text("“Most devices inside at once”")
    page.get_by_label("Most devices").fill("")
    save(page, "fence")
    expect(page.locator("#panel")).to_contain_text("A corridor, 200 m wide")
    soon(lambda: max(colour_at(page, 500, 2080)) < 220 < min(colour_at(page, 500, 2125)))
    page.goto("/#edit=yard")
    expect(page.get_by_label("Ignore a stay")).to_have_value("7")
    served.http.delete("/v1/fences/road").raise_for_status()


def test_an_open_page_follows_the_roster_a_silence_and_a_forget(page, served):
    report(served, "dead", 600, -300, ago_s=80 * 3600)
    page.goto("/#devices")
    expect(page.get_by_role("link", name="dead")).to_contain_text("Not heard for 3 days 8 h")
    soon(lambda: colour_at(page, 600, -300) == (0x74, 0x82, 0x8F))
    page.get_by_role("searchbox").fill("ИВАН")
    expect(page.get_by_role("list", name="Devices")).to_have_text("No device matches.")
    served.http.put("/v1/devices/unheard", json={"name": "Иван", "metadata": {"a": 1}}).raise_for_status()
    page.get_by_role("link", name="Иван").click()
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Alert on a silence").fill("30")
    page.get_by_label("Groups").fill("vans, north")
    save(page, "device")
    expect(page.locator("#panel")).to_contain_text("Longest silence30 min")
    row = served.http.get("/v1/devices/unheard").json()
    assert (row["name"], row["group"], row["metadata"]) == ("Иван", ["north", "vans"], {"a": 1})
    page.goto("/#devices")
    served.http.post("/v1/forget", json={"device_id": "dead"}).raise_for_status()
    expect(page.get_by_role("link", name="dead")).to_have_count(0)


def test_neither_a_fix_from_the_future_nor_a_wild_one_misplaces_a_device(page, served):
    for ago_s, x in [(40, 0), (30, 50), (20, 900_000), (10, 100), (5, 150), (-240, 5000), (-1, 200)]:
        report(served, "odd", x, -600, ago_s)
    here = pytest.approx(HOME.lonlat(200, -600)[0])
    soon(lambda: (served.http.get("/v1/devices/odd").json().get("position") or {}).get("lon") == here)
    page.goto("/#device=odd")
    expect(page.locator("h2")).to_have_text("odd")
    assert page.evaluate("import('/console/map.js').then(({ map }) => map.getZoom())") > 11
    served.http.post("/v1/forget", json={"device_id": "odd"}).raise_for_status()


def test_a_trial_outlasts_a_failed_fix_and_every_device_that_it_made_is_forgotten(page):
    sent, forgotten = [], []
    page.on("request", lambda one: one.url.endswith("/v1/fixes") and sent.append(one.post_data_json))
    page.on("request", lambda one: one.url.endswith("/v1/forget") and forgotten.append(one.post_data_json))
    page.route("**/v1/fixes", lambda route: route.abort(), times=1)
    page.goto("/#try")
    page.get_by_role("button", name="Drive there").click()
    soon(lambda: page.wait_for_timeout(100) or len(sent) >= 3)
    for x in (50, 60):
        page.mouse.click(700 + x, 300)
    soon(lambda: page.wait_for_timeout(100) or len({one["device_id"] for one in sent}) == 3)
    page.get_by_role("button", name="Stop and remove it").click()
    expect(page.locator("#panel")).to_contain_text("was removed")
    assert {one["device_id"] for one in sent} == {one["device_id"] for one in forgotten}


def test_a_trial_waits_out_the_minimum_stay_and_says_so(page, served):
    served.http.put("/v1/fences/slow", json=circle(20, x=40_000, min_stay_s=300)).raise_for_status()
    page.goto("/#try=slow")
    page.get_by_role("button", name="Drive there").click()
    expect(page.locator("#panel")).to_contain_text("ignores a stay shorter than 5 min")
    expect(page.locator("#panel")).to_contain_text("will be removed after 7 min")
    page.get_by_role("button", name="Stop and remove it").click()
    expect(page.locator("#panel")).to_contain_text("was removed")
    served.http.delete("/v1/fences/slow").raise_for_status()


def test_the_gateways_refusals_are_put_in_the_consoles_words(page, served):
    ask = """([method, path, body]) => import("/console/api.js")
        .then(({ request }) => request(method, path, { body })).then(() => "accepted", ({ message }) => message)"""
    assert page.evaluate(ask, ["GET", "/v1/fences/nowhere"]) == "There is no fence 'nowhere'."
    bad = page.evaluate(ask, ["PUT", "/v1/fences/bad", circle(dwell_s=-1)])
    assert bad == "dwell_s cannot be -1. Give a number of seconds, from 0 to a year."
    large = page.evaluate(ask, ["PUT", "/v1/devices/large", {"name": "x" * 3_000_000}])
    assert large.startswith("That is too large to send from here.")
    page.goto(f"/#token={token_for(served, 'read')}")
    expect(page.get_by_role("link", name="New fence")).to_be_hidden()
    refused = page.evaluate(ask, ["DELETE", "/v1/fences/yard"])
    assert refused == "This token may only read, so nothing was changed."


def test_a_token_that_will_not_do_is_named_and_a_read_token_is_offered_no_form(page, served):
    for token, words in [(token_for(served, "person", "ann"), "a person’s"), ("abc%", "unknown")]:
        page.goto(f"/#token={token}")
        expect(page.get_by_role("alert")).to_contain_text(words)
    page.goto(f"/#token={token_for(served, 'read')}")
    expect(page.get_by_role("list", name="Events")).to_contain_text("arrived")
    expect(page.get_by_role("link", name="New fence")).to_be_hidden()
    page.goto("/#edit=yard")
    expect(page.locator("h2")).to_have_text("This token may only read")


@pytest.mark.parametrize("path", ["recent/events?*", "console/state"])
def test_a_request_that_fails_while_the_page_loads_is_made_again(page, path):
    page.route(f"**/v1/{path}", lambda route: route.abort(), times=1)
    page.reload()
    expect(page.get_by_role("list", name="Events")).to_contain_text("arrived")


def test_health_names_the_sender_of_a_message_that_was_refused_whole(page, served):
    van = served.client(token_for(served, "device", "garbler"))
    assert [van.post("/v1/fixes", json=fix("garbler", lat=95)).status_code for _ in range(2)] == [400, 400]
    page.goto("/#health")
    expect(page.get_by_role("listitem").filter(has_text="garbler: No fix")).to_contain_text("2 times")


def test_appointments_at_risk_come_first_and_one_is_added_and_changed(page, served):
    now = now_ms()
    times = {"from": to_iso(now - 900_000), "by": to_iso(now + 600_000)}
    for name, device_id in {"a-met": "<i>van</i>", "z-risky": "far"}.items():
        booked = times | {"device_id": device_id, "fence_id": NASTY, "metadata": {"order": 7}}
        served.http.put(f"/v1/appointments/{name}", json=booked).raise_for_status()
    names = {"device_id": "far", "fence_id": NASTY, "appointment_id": "z-risky", "seq": 1, "by": times["by"]}
    names |= {"issued_at": to_iso(now), "eta": to_iso(now + 3_600_000)}
    spread = {"eta_earliest": names["eta"], "eta_latest": to_iso(now + 4_000_000)}
    served.publish([Forecast(id="f", status="expected", at_risk=True, **names, **spread)])
    served.publish([RuleEvent(id="r", type="geofence_at_risk", ts=to_iso(now), provisional=False, **names)])
    expect(page.get_by_role("link", name="will probably be late")).to_contain_text("expected at about")
    page.get_by_role("link", name="Today").click()
    rows = page.get_by_role("list", name="Appointments").get_by_role("link")
    expect(rows).to_contain_text(["At risk", "Arrived"])
    expect(rows.first).to_contain_text("Forecast: about")
    rows.first.click()
    page.get_by_label("Who is expected").fill("<i>van</i>")
    save(page, "appointment")
    expect(page.locator("h2")).to_have_text("Appointments")
    changed = served.http.get("/v1/appointments/z-risky").json()
    assert changed == times | booked | {"id": "z-risky", "device_id": "<i>van</i>"}
    press(page, "Add an appointment")
    page.get_by_label("Who is expected").fill("typo")
    page.get_by_label("At which fence").fill(NASTY)
    save(page, "appointment")
    page.get_by_role("button", name="It is right").click()
    expect(rows.filter(has_text="typo")).to_contain_text("Expected")


def test_a_day_has_its_stops_trips_and_doubt_and_a_stop_becomes_a_fence_for_the_past_too(page, served):
    trip = Trip("rover").park(-3000, seconds=600, every=20).drive(0, every=5).park(0, seconds=600, every=20)
    fixes = play(served, trip, 3 * 3600)
    served.write("fixes", fixes, key="rover")
    page.goto("/#day=rover")
    page.get_by_role("button", name="The day before").click()
    expect(page.locator("#panel")).to_contain_text("no stop, trip or visit")
    page.get_by_role("button", name="The day after").click()
    parts = page.get_by_role("list", name="Stops, trips and visits")
    expect(parts).to_contain_text("Stop 1, outside every fence")
    page.get_by_role("link", name="Make this place a fence").click()
    page.get_by_label("Name").fill("lay-by")
    save(page, "fence")
    page.get_by_role("link", name="See what it would change in the past").click()
    assert stored(served, "lay-by")[0]["geometry"]["coordinates"] == pytest.approx(HOME.lonlat(-3000, 0))
    commit(served.kafka)
    page.get_by_role("button", name="Show what would change").click()
    expect(page.get_by_role("list", name="Changes")).to_contain_text("rover at lay-byNew", timeout=60_000)
    assert served.http.get("/v1/visits", params={"fence": "lay-by"}).json()["visits"] == []
    page.get_by_role("button", name="Apply these changes").click()
    page.get_by_role("link", name="See the visits").click(timeout=60_000)
    expect(page.get_by_role("list", name="Visits")).to_contain_text("already inside when it was first seen")
    page.goto("/#day=rover")
    expect(parts.get_by_role("listitem").filter(has_text=f"Visit to {NASTY}")).to_contain_text("is doubtful")
    expect(page.locator(".lane .stripes").first).to_be_visible()
    served.http.delete("/v1/fences/lay-by").raise_for_status()


def test_an_explanation_fits_a_phone_and_leaving_it_frees_its_place(page, served):
    [visit] = served.http.get("/v1/visits", params={"device": "<i>van</i>"}).json()["visits"]
    commit(served.kafka)
    page.set_viewport_size({"width": 390, "height": 800})
    for _ in range(3):
        page.goto("/#health")
        with page.expect_request("**/explanation?*"):
            page.goto(f"/#visit={visit['visit_id']}")
    inside = page.frame_locator("iframe")
    expect(inside.locator("#headline")).to_contain_text("A visit of about")
    assert inside.locator("html").evaluate("one => one.scrollWidth") <= 390
    expect(inside.locator("#headline")).to_have_css("font-weight", "600")


def test_a_dropped_file_of_sites_is_checked_before_anything_is_saved(page, served):
    text = f"name;lat;lon;radius_m;dwel_s\nmill;{typed(0, 50_000).replace(', ', ';')};80;5\nbad;95;5;80;5\n"
    files = "text => { const held = new DataTransfer(); held.items.add(new File([text], 'sites.csv')); return held; }"
    page.dispatch_event("#map", "drop", {"dataTransfer": page.evaluate_handle(files, text)})
    expect(page.locator("#panel")).to_contain_text("Did you mean dwell_s?")
    expect(page.locator("#panel")).to_contain_text("Refused: line 3")
    assert served.http.get("/v1/fences/mill").status_code == 404
    page.get_by_role("button", name="Save 1 fence, without the refused").click()
    expect(page.get_by_role("link", name="See what they would change")).to_be_focused()
    assert stored(served, "mill")[0]["geometry"]["type"] == "Point"
    served.http.delete("/v1/fences/mill").raise_for_status()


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
    titles = {"today": "Appointments", "appointment": "New appointment", "import": "Load a file of sites"}
    titles |= {"day=x": "x’s day", "past=yard": "Apply yard to the past", "roster=x": "x in the roster"}
    titles |= {"fences": "Fences", "devices": "Devices", "visits": "Visits", "edit=yard": "Edit yard"}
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
