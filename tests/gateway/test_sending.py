"""Fixes come in, on a real broker and a real Mosquitto. One gateway serves all the tests."""

import json
import re
from functools import partial
from urllib.parse import quote

import pytest
from websockets.exceptions import InvalidStatus

from state_schemas.fixes import Delivery
from state_schemas.times import DAY_MS
from tests.admission import apps
from tests.cluster.deployment import now_ms
from tests.gateway.calls import (
    circle,
    fix,
    heard,
    location,
    log_of,
    log_text,
    logged,
    rejected,
    together,
    token_for,
)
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
        topic = "owntracks/#"
        fleet_topic = "positions"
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


def test_a_persons_token_sends_in_their_own_namespace_unless_the_roster_gives_them_the_device(served):
    served.http.put("/v1/devices/lent", json={"person_id": "ann"}).raise_for_status()
    ann = served.client(token_for(served, "person", "ann"))
    names = ["bobs", "bob/new", "ann/new", "new", "lent"]
    assert {ann.post("/v1/fixes", json=fix(name)).status_code for name in names} == {202}
    assert ann.post("/v1/fixes", json=fix("new", person_id="bob")).status_code == 403
    assert heard(served, "bobs", "bob/new", "new") == []
    assert [one.person_id for one in heard(served, "ann/bobs", "ann/new", "lent")] == ["ann"] * 4


def test_a_fleets_token_is_believed_and_has_no_limit_on_its_rate(served):
    fleet = served.client(token_for(served, "fleet"))
    answers = [
        fleet.post("/v1/traccar", json=apps.traccar_forwarded(now_ms(), f"f{n % 2}")) for n in range(200)
    ]
    assert {answer.status_code for answer in answers} == {200}
    assert (len(heard(served, "f0")), len(heard(served, "f1"))) == (100, 100)
    assert fleet.post("/v1/fixes", json=fix("f2", person_id="dan", group="vans")).status_code == 202
    assert [(one.person_id, one.group) for one in heard(served, "f2")] == [("dan", "vans")]


def test_a_fleets_token_can_do_nothing_else(served):
    token = token_for(served, "fleet")
    fleet, allowed = served.client(token), set()
    for path, operations in served.http.get("/openapi.json").json()["paths"].items():
        for method in operations:
            if fleet.request(method, re.sub(r"{\w+}", "events", path), json={}).status_code != 403:
                allowed.add(path)
    assert allowed == {"/healthz", "/v1/fixes", "/v1/osmand", "/v1/overland", "/v1/owntracks", "/v1/traccar"}
    assert fleet.get("/openapi.json").status_code == 403
    with pytest.raises(InvalidStatus, match="403"):
        served.subscribe(token)


def test_any_id_can_be_opened(served):
    ids = ["van/track", "yard/inside", "a%2Fb", "two\nlines", "-", "ü?#", "..", "."]
    served.http.post("/v1/fixes", json=[fix(name, lon=20 + number) for number, name in enumerate(ids)])
    together(*(partial(served.http.put, "/v1/fences/-", params={"id": name}, json=circle()) for name in ids))
    soon(lambda: all(served.http.get("/v1/devices/-", params={"id": name}).is_success for name in ids))

    def got(kind, name, ending=""):
        answer = served.http.get(f"/v1/{kind}/-{ending}", params={"id": name}).raise_for_status().json()
        if name.strip("."):  # A client drops the others from a path.
            assert served.http.get(f"/v1/{kind}/{quote(name, safe='')}{ending}").json() == answer
        return answer

    for number, name in enumerate(ids):
        assert (got("devices", name)["device_id"], got("fences", name)["id"]) == (name, name)
        assert [one["lon"] for one in got("devices", name, "/track")["fixes"]] == [20 + number]
        assert got("fences", name, "/inside")["count"] == 0
    assert served.http.put("/v1/links/-/a%2Fpause?a=..", json={}).json()["a"] == ".."
    assert served.http.get("/v1/people/a%2Fpause/pause").json()["person_id"] == "a/pause"
    assert served.http.get("/v1/devices/van/track/track").json() == got("devices", "van/track", "/track")


def test_a_flood_is_refused_and_holds_up_nobody_else(served):
    for token, usual in (token_for(served, "read"), 404), ("wrong", 401):
        client = served.client(token)
        assert client.get("/v1/nothing").status_code == usual
        assert any(client.get("/v1/nothing").status_code == 429 for _ in range(2000))
    assert {served.http.get("/v1/nothing").status_code for _ in range(300)} == {404}


def test_a_phones_queue_brings_back_nothing_from_before_a_forget(served):
    served.http.put("/v1/devices/uma-watch", json={"person_id": "uma"}).raise_for_status()
    queued = [fix("uma-watch", lat=47.444), fix("uma-phone", person_id="uma", lat=47.444)]
    served.http.post("/v1/forget", json={"person_id": "uma"}).raise_for_status()
    answers = [served.http.post("/v1/fixes", json=one) for one in queued]
    answers.append(served.client(token_for(served, "person", "uma")).post("/v1/overland", json=queued[0]))
    assert [answer.json()["reasons"][0]["reason"] for answer in answers] == ["forgotten"] * 3
    assert "47.444" not in log_text(served)


def drain(served, mosquitto):
    """The broker keeps the order, so all that was published before this has been dealt with."""
    name = f"mark{now_ms()}"
    mosquitto.publish("positions", fix(name))
    soon(lambda: heard(served, name))


def restart(served, *change):
    settings = served.folder / "live.toml"
    served.kill()
    settings.write_text(settings.read_text().replace(*change) if change else settings.read_text())
    had = log_of(served).count("subscribed")
    served.start()
    soon(lambda: log_of(served).count("subscribed") > had)


def test_traccars_vehicles_stay_apart_over_mqtt(served, mosquitto):
    soon(lambda: "subscribed" in log_of(served))
    for topic, name in ("positions", "m1"), ("positions", "m2"), ("owntracks/eve/phone", "m3"):
        mosquitto.publish(topic, apps.traccar_forwarded(now_ms(), name))
    drain(served, mosquitto)
    assert [len(heard(served, name)) for name in ("m1", "m2", "m3", "eve/phone")] == [1, 1, 0, 0]
    assert ["fleet_topic" in one.detail for one in rejected(served, "eve/phone")] == [True]


def test_what_a_topic_sends_that_is_no_fix_is_its_senders_and_leaves_no_content(served, mosquitto):
    others = apps.owntracks_others(now_ms(), "owntracks/ida/phone")
    for message in others:
        mosquitto.publish(message["topic"], {key: value for key, value in message.items() if key != "topic"})
    mosquitto.publish("owntracks/ida/phone", '{"_type":"location","lat":48.1')
    drain(served, mosquitto)
    assert [one.person_id for one in rejected(served, "ida/phone")] == ["ida"] * (len(others) + 1)
    assert [secret for secret in apps.SECRETS if secret in log_text(served)] == []


def test_a_broker_brings_back_nothing_from_before_a_forget(served, mosquitto):
    early, old = location(lat=47.111), location(lat=47.222, tst=now_ms() // 1000 - 8 * 86_400)
    mosquitto.publish("owntracks/zoe/phone", early, retain=True)
    mosquitto.publish("owntracks/zoe/phone/info", {"_type": "card", "name": "Zoe"}, retain=True)
    mosquitto.publish("owntracks/yan/phone", location(), retain=True)
    mosquitto.publish("owntracks/old/phone", old, retain=True)
    drain(served, mosquitto)
    served.http.post("/v1/forget", json={"person_id": "zoe"}).raise_for_status()
    before = log_text(served)
    for queued in early, old, early | {"_type": "transition"}, json.dumps(early)[:-1]:
        mosquitto.publish("owntracks/zoe/tablet", queued)
    restart(served)
    drain(served, mosquitto)
    assert [log_text(served).count(word) for word in ("zoe", "47.222")] == [before.count("zoe"), 1]
    assert len(heard(served, "yan/phone")) == 2
    mosquitto.publish("owntracks/zoe/phone", location(tst=now_ms() // 1000 + 3, lat=47.333))
    soon(lambda: heard(served, "zoe/phone")[-1].lat == 47.333)


def test_whom_a_narrower_topic_leaves_out_is_no_longer_tracked(served, mosquitto):
    restart(served, "owntracks/#", "owntracks/max/+")
    mosquitto.publish("owntracks/out/phone", location())
    mosquitto.publish("owntracks/max/watch", location())
    drain(served, mosquitto)
    assert (heard(served, "out/phone"), len(heard(served, "max/watch")) > 0) == ([], True)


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
