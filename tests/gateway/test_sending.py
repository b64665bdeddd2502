"""Fixes come in, on a real broker and a real Mosquitto. One gateway serves all the tests."""

import json

import httpx
import pytest

from state_schemas.fixes import Delivery
from state_schemas.times import DAY_MS, to_iso
from tests.cluster.deployment import now_ms
from tests.gateway.calls import circle, fix, heard, location, log_of, logged, together, token_for
from tests.gateway.mosquitto import Mosquitto
from tests.gateway.served import TOKEN, Served, soon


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
    gateway = Served(tmp_path_factory.mktemp("sending"), broker, "sending", settings)
    gateway.environment["MQTT_PASSWORD"] = "s3cret"
    with gateway:
        yield gateway
    assert [word for word in (TOKEN, "s3cret", "Traceback") if word in log_of(gateway)] == [], log_of(gateway)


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
