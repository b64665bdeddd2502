"""Each app's own requests, to a real gateway. No answer may make an app delete a fix that could have been used.

| app | deletes what it sent | from |
|---|---|---|
| OwnTracks for iOS | on 200 to 299, and on 400 to 499 | Connection.m |
| Overland | on 200 to 299 with `"result": "ok"` | GLManager.m |
| the others | on 200 to 299 | see tests/admission/apps.py |
"""

import asyncio
import json
import re
import threading
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import httpx
import pytest

from job.live_settings import GatewaySettings
from steadfence.gateway.guard import Guard
from steadfence.gateway.turned_away import TurnedAway
from tests.admission import apps
from tests.cluster.deployment import now_ms
from tests.gateway.calls import heard, log_of, log_text, rejected, token_for
from tests.gateway.served import TOKEN, Served

GUIDE = (Path(__file__).parents[2] / "docs/guides/phones.md").read_text()
[OSMAND_ADDRESS] = re.findall(r"`https://HOST(/v1/osmand/TOKEN\?[^`]+)`", GUIDE)


@pytest.fixture(scope="module")
def served(tmp_path_factory, broker):
    with Served(tmp_path_factory.mktemp("apps"), broker, "apps", "[gateway]\nrequests_per_s = 5") as gateway:
        yield gateway
    assert [word for word in (TOKEN, "Traceback") if word in log_of(gateway)] == [], log_of(gateway)


@pytest.fixture
def phone(served):
    with httpx.Client(base_url=served.url, trust_env=False) as client:
        yield client


def owntracks(phone, token, message, user="ann", device="phone", **headers):
    body = message if isinstance(message, str) else json.dumps(message)
    headers |= {"X-Limit-U": user, "X-Limit-D": device}
    return phone.post("/v1/owntracks", content=body, auth=(user, token), headers=headers)


def overland(phone, token, batch):
    return phone.post("/v1/overland", json=batch, headers={"Authorization": f"Bearer {token}"})


def each_apps_fix(phone, token, ts):
    parameters, address = apps.traccar_client_parameters(ts), f"/v1/osmand/{token}"
    return [
        owntracks(phone, token, apps.ios_location(ts, "owntracks/user/phone"), "user"),
        owntracks(phone, token, apps.android_location(ts, "owntracks/anything/phone"), "anything"),
        overland(phone, token, {"locations": [apps.overland_location(ts)]}),
        phone.post(address, params=parameters),
        phone.post(address, json=apps.traccar_client_json(ts)),
        phone.post(address, data=parameters),
        phone.get(apps.osmand_address(OSMAND_ADDRESS.replace("TOKEN", token), ts)),
    ]


@pytest.mark.parametrize(
    ("grant", "device_id", "person_id"),
    [
        ({"scope": "device", "subject": "pats", "person_id": "pat"}, "pats", "pat"),
        ({"scope": "person", "subject": "quin"}, "quin/phone", "quin"),
    ],
)
def test_each_apps_fix_is_its_tokens_whatever_user_the_app_names(served, phone, grant, device_id, person_id):
    token, ts = token_for(served, **grant), now_ms() // 1000 * 1000
    answers = each_apps_fix(phone, token, ts)
    assert {answer.status_code for answer in answers} == {200}
    assert [answer.json() for answer in answers[:3]] == [[], [], {"result": "ok"}]
    fixes = heard(served, device_id, f"{person_id}/device")  # OsmAnd's address has no id.
    assert {(one.ts, one.lat, one.lon, one.accuracy_m, one.person_id) for one in fixes} == {
        (ts, apps.LAT, apps.LON, 6, person_id)
    }
    assert [one.speed_mps and round(one.speed_mps) for one in fixes] == [10] * 6 + [None]
    assert token not in log_of(served)


def test_a_token_may_come_in_any_way_that_an_app_can_send_it(served, phone):
    token = token_for(served, "device", "ways")
    query = urlencode(apps.traccar_client_parameters(now_ms()))
    answers = [
        phone.get(f"/v1/osmand?token={token}&{query}&heading={{7}}"),
        phone.post(f"/v1/osmand?token={token}?{query}"),
        phone.post(f"/v1/osmand/{token}/", data={"deviceid": "x", "location": "48,11"}),
        phone.post(f"/v1/owntracks/{token}", json=apps.ios_location(now_ms())),
        phone.post(f"/v1/owntracks/{token}", json=apps.ios_location(now_ms()), auth=("ann", "for the proxy")),
        overland(phone, token, {"locations": [apps.overland_location(now_ms(), None)]}),
    ]
    assert ({answer.status_code for answer in answers}, len(heard(served, "ways"))) == ({200}, len(answers))


@pytest.mark.parametrize("scope", ["device", "person", "fleet", "admin"])
def test_what_is_no_fix_is_a_success_and_leaves_only_its_kind_and_its_sender(served, phone, scope):
    user, ts = f"as-{scope}", now_ms()
    device_id = f"{user}/phone"
    grants = {"device": {"subject": device_id, "person_id": user}, "person": {"subject": user}, "fleet": {}}
    token = TOKEN if scope == "admin" else token_for(served, scope, **grants[scope])
    others = apps.owntracks_others(ts, f"owntracks/{device_id}")
    truncated = [json.dumps(others[3])[:-9], json.dumps(apps.ios_location(ts))[:40]]
    encrypted = {"_type": "encrypted", "data": "hunter2"}  # Its topic is within the data.
    answers = [owntracks(phone, token, message, user) for message in [*others, encrypted, *truncated, ""]]
    assert {(answer.status_code, answer.text) for answer in answers} == {(200, "[]")}
    assert [(one.reason, one.person_id, one.record) for one in rejected(served, device_id)] == [
        *[("not_a_fix", user, "")] * (len(others) + 1),
        ("unreadable", user, ""),
        ("unreadable", user, truncated[1]),
    ]

    answer = overland(phone, token, apps.overland_batch(ts, device_id)).json()
    assert (answer["result"], answer["accepted"], answer["rejected"]) == ("ok", 1, 3)
    heartbeats = [
        phone.post(f"/v1/osmand/{token}", data={"id": device_id, "timestamp": ts // 1000, "batt": 80}),
        phone.post(f"/v1/osmand/{token}", json={"device_id": device_id, "location": {"timestamp": ts}}),
    ]
    assert ({answer.status_code for answer in heartbeats}, len(heard(served, device_id))) == ({200}, 1)
    assert [secret for secret in apps.SECRETS if secret in log_text(served)] == []


def test_traccar_is_never_made_to_send_again_what_cannot_be_used(served):
    fleet, ts = served.client(token_for(served, "fleet")), now_ms()
    useless = [
        apps.traccar_forwarded(ts, valid=False),
        apps.traccar_forwarded(ts - 8 * 86_400_000, deviceTime=ts),
        apps.traccar_event(ts),
    ]
    answers = [fleet.post("/v1/traccar", json=message) for message in useless]
    assert [(one.status_code, one.json()["reasons"][0]["reason"]) for one in answers] == [
        (200, "flagged_invalid"),
        (200, "too_old"),
        (200, "not_a_fix"),
    ]


def test_a_batch_that_is_too_long_to_look_at_is_no_success(served, phone):
    assert overland(phone, TOKEN, {"locations": [{}] * 10_001}).status_code == 413


def test_a_phone_that_empties_its_queue_too_fast_loses_nothing(served, phone):
    token, ts = token_for(served, "device", "hasty"), now_ms()
    statuses = [owntracks(phone, token, apps.ios_location(ts - n * 1000)).status_code for n in range(150)]
    assert set(statuses) == {200, 503}
    assert len(heard(served, "hasty")) == statuses.count(200)


def test_a_gateway_that_does_not_know_its_own_name_costs_no_fix(served, phone):
    answer = owntracks(phone, TOKEN, apps.ios_location(now_ms()), Host="maps.example")
    assert (answer.status_code, answer.json()["error"]) == (503, "bad_host")


def test_a_gateway_that_is_still_reading_its_tokens_costs_no_fix():
    view = SimpleNamespace(grants={}, config=SimpleNamespace(caught_up=threading.Event()))
    gateway = SimpleNamespace(
        settings=SimpleNamespace(gateway=GatewaySettings()),
        admin_digest="",
        view=view,
        turned_away=TurnedAway(),
    )
    transport = httpx.ASGITransport(Guard(None, gateway, is_local=True))

    async def errors():
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as phone:
            answers = [await phone.post(path) for path in ["/v1/owntracks/good", "/v1/osmand/good"] * 200]
        return {(answer.status_code, answer.json()["error"]) for answer in answers}

    assert asyncio.run(errors()) == {(503, "starting")}
