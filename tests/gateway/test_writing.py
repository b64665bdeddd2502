"""Edits, tokens and forgets through the gateway, on a real broker. One gateway serves all the tests."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from job.kafka.config_log import ConfigLog
from state_schemas.settings import Settings
from state_schemas.times import DAY_MS, from_iso, to_iso
from steadfence.editing.fence_edits import read_schedule
from steadfence.editing.standing import Standing
from tests.cluster.deployment import STEADFENCE, now_ms
from tests.gateway.calls import circle, fix, log_of, together, token_for
from tests.gateway.served import TOKEN, Served, soon


@pytest.fixture(scope="module")
def served(tmp_path_factory, broker):
    with Served(tmp_path_factory.mktemp("writing"), broker, "writing") as gateway:
        yield gateway
    assert [word for word in (TOKEN, "Traceback") if word in log_of(gateway)] == [], log_of(gateway)


def command(served, *words):
    return subprocess.run(
        [STEADFENCE, *words],
        cwd=served.folder,
        env=served.environment,
        capture_output=True,
        text=True,
        check=True,
    ).stdout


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
        kim.put("/v1/links/lee/mo", json={}),
        kim.put("/v1/people/lee/pause"),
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


def test_a_link_holds_once_both_have_asked_for_it_on_terms_that_both_accept(served):
    una, vic = (served.client(token_for(served, "person", name)) for name in ("una", "vic"))
    assert una.put("/v1/links/una/vic", json={"near_m": 500}).json()["pending"]
    assert una.get("/v1/links").json()["links"] == []
    assert una.put("/v1/fences/home", json=circle(notify=["vic"])).status_code == 403
    assert [one["invited_by"] for one in vic.get("/v1/invitations").json()["invitations"]] == ["una"]
    assert not vic.put("/v1/links/vic/una", json={"near_m": 900}).json()["pending"]
    assert una.get("/v1/links/una/vic").json()["near_m"] == 500
    assert vic.get("/v1/invitations").json()["invitations"] == []
    assert vic.delete("/v1/links/una/vic").is_success
    assert una.put("/v1/links/una/vic", json={}).json()["pending"]  # What he once agreed to is over.


def test_a_device_token_is_refused_a_name_that_is_another_persons(served):
    token_for(served, "device", "the-phone", person_id="wes")
    answers = [
        served.http.post("/v1/tokens", json={"scope": "device", "subject": "the-phone"} | more)
        for more in ({"person_id": "xia"}, {"new_device": True}, {"person_id": "wes", "new_device": True})
    ]
    assert [answer.status_code for answer in answers] == [409, 409, 201]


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


def test_odd_text_is_never_a_fault_of_the_gateway(served):
    http, name = served.http, "a%00b%ED%A0%80%FF"
    answers = together(
        lambda: http.put(f"/v1/fences/{name}?owner={name}", json=circle(name="\0")),
        lambda: http.put(f"/v1/links/{name}/b", json={}),
        lambda: http.put(f"/v1/devices/{name}", json={"name": "a\0b", "metadata": {"\0": 1e308}}),
        lambda: http.get(f"/v1/osmand?id={name}&lat=1&lon=2&speed=nan&accuracy=1e999"),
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


@pytest.mark.parametrize(
    ("path", "bodies"),
    [
        ("fences/raced", [circle(radius_m) for radius_m in (50, 60, 70)]),
        ("devices/raced", [{"name": one} for one in "abc"]),
    ],
)
def test_of_two_edits_from_the_same_version_only_one_is_written(served, path, bodies):
    def put(body, **headers):
        return served.http.put(f"/v1/{path}", json=body, headers=headers).status_code

    assert put(bodies[0], **{"If-None-Match": "*"}) == 200
    assert put(bodies[1], **{"If-None-Match": "*"}) == 412
    seen = {"If-Match": served.http.get(f"/v1/{path}").headers["ETag"]}
    assert sorted(together(lambda: put(bodies[1], **seen), lambda: put(bodies[2], **seen))) == [200, 412]
    assert served.http.delete(f"/v1/{path}", headers=seen).status_code == 412
    assert served.http.delete(f"/v1/{path}").status_code == 200
