"""The gateway's writing side, on a real broker and a real Mosquitto. One gateway serves all the tests."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from paho.mqtt.publish import single
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from job.kafka.config_log import ConfigLog
from job.kafka.reading import records_of
from state_schemas.fixes import Delivery
from state_schemas.settings import Settings
from state_schemas.times import DAY_MS, from_iso, to_iso
from steadfence.editing.fence_edits import read_schedule
from steadfence.editing.standing import Standing
from tests.cluster.broker import free_ports
from tests.cluster.deployment import STEADFENCE, now_ms
from tests.gateway.served import TOKEN, Served, soon
from udfs.admission.messages import decode_message


class Mosquitto:
    """It takes only a login, and only over TLS."""

    def __init__(self, folder):
        self.folder, [self.port], self.certificate = folder, free_ports(1), str(folder / "cert.pem")
        making = (
            "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext"
        )
        subprocess.run([*making.split(), "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True)
        subprocess.run(["mosquitto_passwd", "-c", "-b", "logins", "fleet", "s3cret"], cwd=folder, check=True)
        (folder / "conf").write_text(
            f"user root\nlistener {self.port} 127.0.0.1\ncertfile cert.pem\nkeyfile key.pem\n"
            "password_file logins\npersistence true\n"
        )

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        self._process = subprocess.Popen(
            [program, "-c", "conf"], cwd=self.folder, stderr=subprocess.PIPE, text=True
        )
        assert any("running" in line for line in self._process.stderr)

    def stop(self):
        self._process.terminate()
        self._process.communicate()

    def publish(self, topic, message):
        login, tls = {"username": "fleet", "password": "s3cret"}, {"ca_certs": self.certificate}
        single(topic, json.dumps(message), 1, hostname="127.0.0.1", port=self.port, auth=login, tls=tls)


@pytest.fixture(scope="module")
def mosquitto(tmp_path_factory):
    running = Mosquitto(tmp_path_factory.mktemp("mosquitto"))
    running.start()
    yield running
    running.stop()


@pytest.fixture(scope="module")
def served(tmp_path_factory, broker, mosquitto):
    settings = f"""
        [gateway]
        requests_per_s = 5
        [mqtt]
        url = "mqtts://127.0.0.1:{mosquitto.port}"
        username = "fleet"
        password = "${{MQTT_PASSWORD}}"
        ca_file = "{mosquitto.certificate}"
    """
    gateway = Served(tmp_path_factory.mktemp("writing"), broker, "writing", settings)
    gateway.environment["MQTT_PASSWORD"] = "s3cret"
    with gateway:
        yield gateway
    assert [word for word in (TOKEN, "s3cret", "Traceback") if word in log_of(gateway)] == [], log_of(gateway)


def log_of(served):
    return (served.folder / "gateway.log").read_text()


def fix(device_id, **fields):
    return {"device_id": device_id, "ts": now_ms(), "lat": 48.0, "lon": 11.0} | fields


def location(**fields):
    return {"_type": "location", "lat": 48.0, "lon": 11.0, "tst": now_ms() // 1000} | fields


def circle(radius_m=100, lon=11.0, **properties):
    geometry = {"type": "Point", "coordinates": [lon, 48.0]}
    return {"type": "Feature", "geometry": geometry, "properties": {"radius_m": radius_m} | properties}


def logged(served):
    """Each key of the fixes topic, with what the job makes of the record."""
    records = (one for number in (0, 1) for one in records_of(served.kafka, "fixes", number, 0))
    return [
        ((one.key() or b"").decode(), made) for one in records for made in decode_message(one.value(), 0, "")
    ]


def heard(served, *device_ids):
    deliveries = [made for _, made in logged(served) if isinstance(made, Delivery)]
    return [fix for name in device_ids for one in deliveries if one.device_id == name for fix in one.fixes]


def token_for(served, scope, subject=None, **fields):
    return served.http.post("/v1/tokens", json={"scope": scope, "subject": subject} | fields).json()["token"]


def command(served, *words):
    return subprocess.run(
        [STEADFENCE, *words],
        cwd=served.folder,
        env=served.environment,
        capture_output=True,
        text=True,
        check=True,
    ).stdout


def together(*calls):
    """Each edit takes two seconds to come into force."""
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))


def test_a_batch_is_keyed_by_device_and_its_bad_part_is_both_told_and_logged(served):
    batch = [fix("a"), fix("b"), fix("a", lat=95), fix("b", ts=now_ms() + DAY_MS), fix("a", lon=12)]
    answer = served.http.post("/v1/fixes", json=batch)
    assert (answer.status_code, answer.json()["accepted"]) == (202, 3)
    assert [(one["index"], one["reason"]) for one in answer.json()["reasons"]] == [
        (2, "off_globe"),
        (3, "future"),
    ]
    assert [one.lon for one in heard(served, "a")] == [11, 12]
    ours = [(key, made) for key, made in logged(served) if key in ("a", "b")]
    assert {key == made.device_id for key, made in ours} == {True}
    assert [made.reason for _, made in ours if not isinstance(made, Delivery)] == ["off_globe"]


def test_a_message_of_the_greatest_size_reaches_kafka_whole(served):
    batch = json.dumps([fix("long", ts=now_ms() - n, note="x" * 40) for n in range(8500)]).encode()
    assert served.http.post("/v1/fixes", content=batch.ljust(2**20)).status_code == 202
    assert len(heard(served, "long")) == 8500


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (json.dumps(fix("old", ts=now_ms() - 30 * DAY_MS)), 400, "days before"),
        ("[]", 400, "has none"),
        ("", 400, "empty"),
        (json.dumps(fix("\ud800")), 400, "surrogate"),
        ("[" * 100_000, 400, "nested"),
        (" " * (2**20 + 1), 413, "bytes at most"),
        ((b" " * 2**16 for _ in range(17)), 413, "bytes at most"),
    ],
    ids=range(7),
)
def test_an_unusable_message_is_refused_with_its_cause(served, body, status, cause):
    answer = served.http.post("/v1/fixes", content=body)
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text


def test_each_app_is_understood_and_gets_its_own_reply(served):
    token, now = token_for(served, "device", "phone", person_id="pat"), now_ms()
    query = f"id=123456&lat=48&lon=11&speed=10&bearing={{7}}&timestamp={now // 1000}"
    coords = {"latitude": 48, "longitude": 11, "accuracy": 8, "speed": -1, "heading": -1}
    point = circle(timestamp=to_iso(now), speed=5, device_id="")
    with httpx.Client(base_url=f"{served.url}/v1", trust_env=False) as app:
        answers = [
            app.get(f"/osmand?token={token}&{query}"),
            app.post(f"/osmand?token={token}?{query}"),
            app.post(f"/osmand/{token}/", data={"deviceid": "x", "location": "48,11"}),
            app.post(
                f"/osmand/{token}", json={"device_id": "x", "location": {"timestamp": now, "coords": coords}}
            ),
            app.post("/owntracks", json=location(vel=18, topic="owntracks/bob/x"), auth=("bob", token)),
            app.post("/overland", json={"locations": [point]}, headers={"Authorization": f"Bearer {token}"}),
        ]
        useless = [
            app.post(f"/owntracks/{token}", json={"_type": "lwt", "tst": 1}),
            app.post(f"/owntracks/{token}"),
            app.post(f"/osmand/{token}", json={"device_id": "x", "location": {"timestamp": now}}),
            app.post(f"/overland/{token}", content=b"\xff"),
        ]
    assert {answer.status_code for answer in answers + useless} == {200}
    assert [answer.json() for answer in answers[4:]] == [[], {"result": "ok"}]
    assert useless[3].json()["result"] == "ok"
    fixes = heard(served, "phone")
    assert {(one.lat, one.lon, one.person_id) for one in fixes} == {(48, 11, "pat")}
    assert [one.speed_mps and round(one.speed_mps, 2) for one in fixes] == [5.14, 5.14, None, None, 5, 5]
    assert token not in log_of(served)

    served.http.post("/v1/owntracks", json=location(), headers={"X-Limit-U": "una", "X-Limit-D": "tablet"})
    assert [one.person_id for one in heard(served, "una/tablet")] == ["una"]


def test_a_devices_token_sends_only_as_that_device(served):
    van = served.client(token_for(served, "device", "van"))
    claims = [
        fix("victim"),
        fix("van", person_id="ann"),
        fix("van", group="police"),
        [fix("van"), fix("victim")],
    ]
    assert {van.post("/v1/fixes", json=claim).status_code for claim in claims} == {403}
    for message in (
        fix("van", **{"Person ID": "ann", "Group": "police"}),
        fix(None),
        [fix("van"), {"locations": [{"locations": [fix("victim")]}]}],
    ):
        assert van.post("/v1/fixes", json=message).status_code == 202
    assert [(one.person_id, one.group) for one in heard(served, "van", "victim")] == [(None, None)] * 3
    assert {van.get(f"/v1/{path}").status_code for path in ("fences", "links", "devices", "tokens")} == {403}


def test_a_persons_token_cannot_take_over_a_device(served):
    served.http.post("/v1/fixes", json=[fix("bobs", person_id="bob"), fix("nobodys")])
    token_for(served, "device", "unused")
    soon(lambda: all(served.http.get(f"/v1/devices/{name}").is_success for name in ("bobs", "nobodys")))
    ann = served.client(token_for(served, "person", "ann"))
    names = ["bobs", "nobodys", "unused", "bob/new", "ann/new", "new"]
    assert [ann.post("/v1/fixes", json=fix(name)).status_code for name in names] == [403] * 4 + [202] * 2
    assert ann.post("/v1/fixes", json=fix("new", person_id="bob")).status_code == 403
    assert [one.person_id for one in heard(served, "ann/new", "new")] == ["ann", "ann"]


def test_a_fence_is_in_force_when_put_answers_and_can_be_put_back_as_it_was_got(served):
    parts = {"type": "FeatureCollection", "features": [circle(lon=20), circle(lon=20.01)]}
    depot, _ = together(
        lambda: served.http.put("/v1/fences/depot", json=circle(name="North Yard", dwel_s=5)).json(),
        lambda: served.http.put("/v1/fences/two/parts", json=parts),
    )
    assert from_iso(depot["in_force_at"]) <= now_ms()
    assert "Did you mean dwell_s?" in depot["remarks"][0]

    def ids(**query):
        page = served.http.get("/v1/fences", params=query).json()
        return [feature["id"] for feature in page["features"]], page["next"]

    assert ids(limit=1) == (["depot"], "depot")
    assert ids(after="depot") == ids(bbox="19,47,-170,49") == (["two/parts"] * 2, None)
    assert ids(q="north y") == ids(bbox="10,47,12,49") == (["depot"], None)
    again, removed = together(
        lambda: served.http.put("/v1/fences/depot", json=served.http.get("/v1/fences/depot").json()).json(),
        lambda: served.http.delete("/v1/fences/two/parts"),
    )
    assert (again["changed"], again["version"], removed.status_code) == (False, depot["version"], 200)
    assert served.http.delete("/v1/fences/two/parts").status_code == 404
    assert read_schedule(ConfigLog(served.kafka), Settings()).ids() == ["depot"]


def test_a_cancelled_version_never_undoes_a_later_edit(served):
    later = now_ms() + DAY_MS
    served.http.put("/v1/fences/site", json=circle(200, effective_at=to_iso(later)))
    assert served.http.get("/v1/fences/site").json()["scheduled"] == [to_iso(later)]
    served.http.delete("/v1/fences/site")
    version = served.http.put("/v1/fences/site", json=circle(300)).json()["version"]
    schedule = read_schedule(ConfigLog(served.kafka), Settings())
    assert (schedule.at("site", later).version, schedule.changes("site")) == (version, {})
    assert served.http.get("/v1/fences/site").json()["scheduled"] == []


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("fences/x", circle(-1), "radius_m"),
        ("fences/x", circle(person_id="ann"), "would apply to everyone"),
        ("fences/x", {"features": [circle(), {"geometry": None}]}, "feature 2"),
        ("fences/x?owner=ann", circle(owner="bob"), "one owner"),
        ("fences/x?owner=ann", circle(effective_at="2100-01-01T00:00:00Z"), "cannot be scheduled"),
        ("links/ann/ann", {}, "themselves"),
        ("links/ann/bob", {"near_km": 1}, "near_km"),
        ("devices/x", {"device_id": "y"}, "differs"),
        ("devices/x", {"name": "\ud800"}, "not JSON"),
        ("appointments/x", {"device_id": "x", "fence_id": "no", "from": 2e9, "by": 2e9}, "no fence"),
    ],
)
def test_a_bad_edit_is_refused_with_its_cause(served, path, body, cause):
    answer = served.http.put(f"/v1/{path}", content=json.dumps(body))
    assert (answer.status_code, cause in answer.json()["detail"]) == (400, True), answer.text


def test_rows_reach_the_log_and_an_appointment_can_move(served):
    http, stop = served.http, {"fence_id": "dock", "from": "2100-01-01T08:00Z", "by": "2100-01-01T09:00Z"}
    together(
        lambda: http.put("/v1/fences/dock", json=circle(groups=["vans"])),
        lambda: http.put("/v1/links/zoe/a%2Fb", json={"near_m": 500, "one_way": True}),
        lambda: http.put("/v1/devices/v/1", json={"name": "One", "group": ["vans"]}),
        lambda: http.put("/v1/devices/v2", json={"group": "vans"}),
    )
    for device_id in ("v/1", "v2"):
        assert http.put("/v1/appointments/s", json=stop | {"device_id": device_id}).json()["changed"]
    standing = Standing.of(ConfigLog(served.kafka), "link", "device", "appointment")
    assert (standing.links["a/b", "zoe"].told, list(standing.appointments)) == ("zoe", [("s", "v2")])
    first = http.get("/v1/devices?limit=1").json()
    second = http.get("/v1/devices", params={"after": first["next"]}).json()
    assert [one["device_id"] for one in first["devices"] + second["devices"]] == ["v/1", "v2"]
    assert http.get("/v1/links?person=zoe").json()["links"] == [http.get("/v1/links/a%2Fb/zoe").json()]
    assert http.get("/v1/appointments?device=v2").json()["appointments"] == [
        http.get("/v1/appointments/s").json()
    ]
    together(
        *(
            lambda path=path: http.delete(f"/v1/{path}")
            for path in ("links/a%2Fb/zoe", "devices/v2", "appointments/s")
        )
    )
    standing = Standing.of(ConfigLog(served.kafka), "link", "device", "appointment")
    assert (standing.links, list(standing.roster), standing.appointments) == ({}, ["v/1"], {})


def test_a_person_reaches_only_their_own_and_a_forget_ends_it_all(served):
    kim, phone = (
        served.client(token_for(served, "person", "kim")),
        token_for(served, "device", "k", person_id="kim"),
    )
    together(
        lambda: kim.put("/v1/fences/home", json=circle(50)),
        lambda: served.http.put("/v1/fences/home", json=circle(60, owner="lee")),
        lambda: served.http.put("/v1/links/kim/lee", json={}),
        lambda: served.client(phone).post("/v1/fixes", json=fix("k")),
    )
    assert [one["properties"] for one in kim.get("/v1/fences").json()["features"]] == [
        {"radius_m": 50, "owner": "kim"}
    ]
    refused = [
        kim.get("/v1/fences?owner=lee"),
        kim.get("/v1/fences/home?owner=lee"),
        kim.delete("/v1/fences/home?owner=lee"),
        kim.put("/v1/fences/home", json=circle(Owner="lee")),
        kim.put("/v1/fences/home", json=circle(notify=["stranger"])),
        kim.put("/v1/links/kim/mo", json={}),
        kim.get("/v1/links/lee/mo"),
        kim.get("/v1/links?person=lee"),
        kim.put("/v1/devices/x", json={}),
        kim.post("/v1/forget", json={"person_id": "lee"}),
        kim.post("/v1/tokens", json={"scope": "read"}),
    ]
    assert {answer.status_code for answer in refused} == {403}
    done = kim.post("/v1/forget", json={"person_id": "kim"}).json()
    assert (done["devices"], [done["removed"][name] for name in ("places", "links", "tokens")]) == (
        ["k"],
        [1, 1, 2],
    )
    gone = ["devices/k", "fences/home?owner=kim", "links/kim/lee"]
    assert {served.http.get(f"/v1/{path}").status_code for path in gone} == {404}
    assert served.client(phone).post("/v1/fixes", json=fix("k")).status_code == 401


def test_the_commands_make_list_and_revoke_tokens(served):
    reader, bike = (
        served.client(command(served, "tokens", "make", *words).strip())
        for words in (["read", "--name", "wall"], ["device", "bike"])
    )
    soon(lambda: bike.post("/v1/fixes", json=fix("bike")).is_success)
    assert [reader.get("/v1/fences").status_code, reader.post("/v1/fixes", json=fix("r")).status_code] == [
        200,
        403,
    ]
    [line] = [line for line in command(served, "tokens", "list").splitlines() if "(wall)" in line]
    command(served, "tokens", "revoke", line.partition(":")[0])
    assert "Tokens revoked: 1." in command(served, "forget", "bike")
    soon(lambda: {one.get("/openapi.json").status_code for one in (reader, bike)} == {401})


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://evil.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "evil.example", "Origin": "http://evil.example"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "maps.example", "Origin": "https://maps.example", "X-Forwarded-For": "192.0.2.1"}, 200),
        ({"Origin": "https://maps.example", "Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_only_its_own_pages_are_served(served, headers, status):
    answer = served.http.get("/v1/fences", headers=headers)
    assert answer.status_code == status
    assert (answer.headers["x-content-type-options"], answer.headers["cache-control"]) == (
        "nosniff",
        "no-store",
    )
    assert "access-control-allow-origin" not in answer.headers


def test_another_sites_page_gets_no_socket(served):
    with pytest.raises(InvalidStatus, match="403"):
        connect(
            f"ws://127.0.0.1:{served.port}/v1/stream?token={TOKEN}", origin="https://evil.example", proxy=None
        )


def test_a_flood_is_refused_and_holds_up_nobody_else(served):
    for token, usual in (token_for(served, "read"), 404), ("wrong", 401):
        client = served.client(token)
        assert client.get("/v1/nothing").status_code == usual
        assert any(client.get("/v1/nothing").status_code == 429 for _ in range(2000))
    assert {served.http.get("/v1/nothing").status_code for _ in range(300)} == {404}


def test_with_kafka_down_http_gets_503_and_mqtt_loses_nothing_across_a_kill(served, broker, mosquitto):
    soon(lambda: "subscribed" in log_of(served))
    mosquitto.publish("owntracks/max/phone", location(topic="owntracks/ann/x", person_id="ann"))
    assert [one.person_id for one in soon(lambda: heard(served, "max/phone"))] == ["max"]
    broker.stop()
    try:
        mosquitto.publish("owntracks/max/phone", location(lon=12))
        answers = together(
            lambda: served.http.post("/v1/fixes", json=fix("lost")),
            lambda: served.http.post("/v1/owntracks", json=location(topic="owntracks/a/b")),
            lambda: served.http.put("/v1/fences/x", json=circle()),
            lambda: served.http.post("/v1/tokens", json={"scope": "read"}),
        )
        assert [(one.status_code, one.json()["error"]) for one in answers] == [(503, "unavailable")] * 4
        served.kill()
        mosquitto.publish("owntracks/max/phone", location(lon=13))
    finally:
        broker.start()
        served.kill()
        served.start()
    soon(lambda: [one.lon for one in heard(served, "max/phone")] == [11, 12, 13])
    mosquitto.stop()
    mosquitto.start()
    mosquitto.publish("owntracks/max/phone", location(lon=14))
    soon(lambda: heard(served, "max/phone")[-1].lon == 14)


def test_odd_text_is_never_a_fault_of_the_gateway(served):
    http, name = served.http, "a%00b%ED%A0%80%FF"
    answers = together(
        lambda: http.put(f"/v1/fences/{name}?owner={name}", json=circle(name="\0")),
        lambda: http.put(f"/v1/links/{name}/b", json={}),
        lambda: http.put(f"/v1/devices/{name}", json={"name": "a\0b", "metadata": {"\0": 1e308}}),
        lambda: http.get(f"/v1/osmand?id={name}&lat=1&lon=1&speed=nan&accuracy=1e999"),
        lambda: http.post("/v1/fixes", json=fix("a\0b", person_id="\0x")),
        lambda: http.post("/v1/tokens", json={"scope": "person", "subject": "a\0b"}),
    )
    answers += [
        http.get(f"/v1/{path}") for path in (f"fences/{name}?owner={name}", f"links/{name}/b", "devices")
    ]
    assert [answer.text for answer in answers if not answer.is_success] == []
    for after in ('["\\ud800 and more"]', "[" * 5000, "\0"):
        assert http.get("/v1/devices", params={"after": after}).status_code == 400


def test_a_gateway_that_cannot_keep_its_view_stops(tmp_path, broker):
    with (
        Served(tmp_path, broker, "broken") as broken,
        closing(sqlite3.connect(tmp_path / "view/view.sqlite")) as view,
    ):
        view.execute("DROP TABLE tracks")
        broken.write("fixes", fix("a"), key="a")
        assert broken.process.wait(20) == 1
    assert "start it again" in log_of(broken)


def test_schemathesis_finds_no_fault(served, tmp_path):
    (tmp_path / "openapi.json").write_text(served.http.get("/openapi.json").text)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = (
        f"--url {served.url} --seed 1 --max-examples 12 --workers 8 --phases examples,fuzzing -c {checks}"
    )
    # With no job, /healthz rightly answers 503.
    words = [*options.split(), "--exclude-path", "/healthz", "-H", f"Authorization: Bearer {TOKEN}"]
    ran = subprocess.run(
        [Path(sys.executable).with_name("schemathesis"), "run", "openapi.json", *words],
        cwd=tmp_path,
        env=os.environ | {"NO_PROXY": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout[-6000:] + ran.stderr
