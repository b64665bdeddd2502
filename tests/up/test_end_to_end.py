"""One `up`, from its first start to Ctrl-C. The tests run in order, and each goes on from the one before."""

import json
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import httpx
import pytest

from job.kafka.reading import earliest_offsets, records_of
from job.settings import read_settings
from state_schemas.times import NEVER, to_iso
from steadfence.up.trimming import trim
from tests.docs.pages import ROOT, session, shows
from tests.gateway.served import soon
from tests.up.running import Up

pytestmark = pytest.mark.cluster

YARD, AWAY = {"lat": 48.0, "lon": 11.0}, {"lat": 50.0, "lon": 11.0}
GATEWAY, TASK_MANAGER = "steadfence gateway", "TaskManagerRunner"
JOB_MANAGER, BROKER = "StandaloneSessionClusterEntrypoint", "kafka.Kafka"


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    running = Up(tmp_path_factory.mktemp("up"))
    try:
        running.launch("--port", str(running.port))
        running.await_words("Kafka is up")
        running.kill()  # in its very first start
        running.start()
        running.http.put("/v1/fences/yard", json=circle(YARD)).raise_for_status()
        yield running
    finally:
        running.kill()


def circle(at):
    point = {"type": "Point", "coordinates": [at["lon"], at["lat"]]}
    return {"type": "Feature", "geometry": point, "properties": {"radius_m": 200}}


def now():
    return to_iso(time.time_ns() // 1_000_000)


def report(up, device_id, at=YARD, **more):
    """As a phone does: the same fix, until it is acknowledged."""
    fix = {"device_id": device_id, "ts": now(), "accuracy_m": 5} | at | more

    def is_taken():
        with suppress(httpx.TransportError):
            return up.http.post("/v1/fixes", json=fix).status_code == 202

    soon(is_taken, 60)


def until(socket, is_enough):
    messages = []
    while not is_enough(messages):
        messages.append(json.loads(socket.recv(60)))
    return messages


def entered(messages):
    return [one["data"]["device_id"] for one in messages if one["data"].get("type") == "geofence_enter"]


def inside(up):
    devices = up.http.get("/v1/fences/yard/inside").raise_for_status().json()["devices"]
    return {one["device_id"]: (one["visit_id"], one["since"]) for one in devices}


def kafka_of(up):
    return read_settings(up.data / "settings.toml").kafka


def committed_events(up):
    kafka = kafka_of(up)
    records = records_of(kafka, "events", 0, earliest_offsets(kafka, "events")[0])
    return [json.loads(record.value()) for record in records]


def test_it_says_where_it_is_and_keeps_the_token_out_of_a_log(up):
    assert f"Console: {up.url}/ (the token is in {up.data / 'token'})" in up.said()
    assert up.token not in up.said()
    assert "Starting it again" not in up.said()
    assert (up.data / "token").stat().st_mode & 0o777 == 0o600
    assert up.client("another").get("/v1/fences").status_code == 401


def test_no_port_listens_beyond_loopback(up):
    ours = up.processes()
    lines = subprocess.check_output(["ss", "-Hlntup"], text=True).splitlines()
    listening = [line.split()[4] for line in lines if any(f"pid={pid}," in line for pid in ours)]
    assert len(listening) >= 6
    assert {address.rpartition(":")[0] for address in listening} <= {
        "127.0.0.1",
        "[::ffff:127.0.0.1]",
        "[::1]",
    }


def test_a_second_up_on_the_folder_is_refused(up):
    second = up.shell(f"steadfence up --data {shlex.quote(str(up.data))}")
    assert (second.returncode, "Another `steadfence up` is using" in second.stderr) == (1, True)


def test_each_apps_request_comes_out_as_an_event(up):
    phone, token, seconds = httpx.Client(base_url=up.url, trust_env=False), up.token, int(time.time())
    coords = {"latitude": 48.0, "longitude": 11.0, "accuracy": 8, "speed": -1, "heading": -1}
    located = {"timestamp": now(), "horizontal_accuracy": 8, "speed": -1, "device_id": "overland"}
    with up.subscribe(token, stream="events", fence="yard") as socket:
        osmand = phone.get(
            "/v1/osmand", params={"token": token, "id": "osmand", "timestamp": seconds, "accuracy": 8} | YARD
        )
        traccar = phone.post(
            f"/v1/osmand/{token}",
            json={"device_id": "traccar", "location": {"timestamp": now(), "coords": coords}},
        )
        owntracks = phone.post(
            "/v1/owntracks",
            auth=("eve", token),
            headers={"X-Limit-U": "eve", "X-Limit-D": "phone"},
            json={"_type": "location", "tst": seconds, "acc": 8} | YARD,
        )
        overland = up.http.post("/v1/overland", json={"locations": [circle(YARD) | {"properties": located}]})
        report(up, "van")
        assert (osmand.status_code, traccar.status_code) == (200, 200)
        assert (owntracks.json(), overland.json()) == ([], {"result": "ok"})
        seen = entered(until(socket, lambda messages: len(entered(messages)) == 5))
    assert sorted(seen) == sorted(inside(up)) == ["eve/phone", "osmand", "overland", "traccar", "van"]


def test_a_person_gets_their_own_nearby_list_and_nothing_of_anyone_elses(up):
    for pair in ("ann/bob", "cat/dan"):
        up.http.put(f"/v1/links/{pair}", json={}).raise_for_status()
    up.http.put("/v1/fences/home", params={"owner": "bob"}, json=circle(AWAY)).raise_for_status()
    token = up.http.post("/v1/tokens", json={"scope": "person", "subject": "ann"}).json()["token"]
    with up.subscribe(token) as own, up.subscribe(up.token) as everything:
        for person in ("ann", "bob", "cat", "dan"):
            report(up, f"{person}s-phone", AWAY, person_id=person)
        until(
            everything,
            lambda all_: (
                "bobs-phone" in entered(all_) and sum(one["stream"] == "proximity" for one in all_) == 4
            ),
        )
        heard = until(own, lambda messages: any(one["stream"] == "proximity" for one in messages))
        with suppress(TimeoutError):
            while True:
                heard.append(json.loads(own.recv(1)))
    snapshot, *news = heard
    assert [snapshot["data"][part] for part in ("inside", "nearby", "devices")] == [[], [], []]
    told = {(one["stream"], one["data"]["person_id"], one["data"].get("friend_id")) for one in news}
    assert told == {("proximity", "ann", "bob"), ("alerts", "ann", "bob")}
    ann = up.client(token)
    assert [one["friend_id"] for one in ann.get("/v1/people/ann/nearby").json()["friends"]] == ["bob"]
    for path in ("people/bob/nearby", "devices/bobs-phone", "fences/home?owner=bob"):
        assert ann.get(f"/v1/{path}").status_code == 403


def test_the_tutorial_prints_what_it_shows(up):
    steps = session(ROOT / "docs/guides/live.md")
    assert len(steps) >= 6
    for command, shown in steps:
        done = up.shell(command)
        assert done.returncode == 0 and shows(shown, done.stdout), f"$ {command}\n{done.stdout}{done.stderr}"


def test_a_visit_is_explained_and_the_status_is_healthy(up):
    visit_id, _ = inside(up)["van"]
    assert "yard" in up.http.get(f"/v1/visits/{visit_id}/explanation").raise_for_status().json()["text"]
    status = up.http.get("/v1/status").json()
    assert (status["state"], status["problems"]) == ("RUNNING", [])
    assert "is healthy" in up.shell("steadfence status", folder="/").stdout


def test_a_subscriber_misses_and_repeats_nothing_across_kills(up):
    cars = [f"car-{n}" for n in range(24)]
    with up.subscribe(up.token, stream="events", fence="yard") as socket:
        for car in cars[:20]:
            report(up, car)
            time.sleep(0.1)
        # Some events are now written and not committed, and others not yet decided.
        before = until(socket, lambda messages: len(entered(messages)) == 5)
        recovery = up.kill_parts(TASK_MANAGER, GATEWAY)
    for car in cars[20:]:
        report(up, car)
    recovery()
    with up.subscribe(up.token, stream="events", fence="yard", cursor=before[-1]["cursor"]) as socket:
        report(up, "last")
        after = until(socket, lambda messages: "last" in entered(messages))
    assert sorted(entered(before + after)) == sorted([*cars, "last"])
    only = " ".join(f"--device {name}" for name in [*cars, "last"])
    tailed = up.shell(f"steadfence tail --from-start --json --stream events --count 25 {only}").stdout
    assert [json.loads(line) for line in tailed.splitlines()] == [one["data"] for one in before[1:] + after]


def test_it_outlasts_its_broker_and_its_job_manager(up):
    earlier = inside(up)
    report(up, "acknowledged")
    up.kill_parts(BROKER, JOB_MANAGER)()
    soon(lambda: "acknowledged" in [event["device_id"] for event in committed_events(up)])
    ids = [event["id"] for event in committed_events(up)]
    assert len(ids) == len(set(ids))
    assert inside(up).items() > earlier.items()


def test_after_kill_9_it_carries_on_though_the_view_and_the_events_are_gone(up):
    earlier = inside(up)
    trim(kafka_of(up), NEVER)
    assert committed_events(up) == []
    report(up, "unread")
    up.kill()
    shutil.rmtree(up.data / "view")
    up.start()
    soon(lambda: "unread" in inside(up))
    assert {name: visit for name, visit in inside(up).items() if name != "unread"} == earlier
    assert [one["friend_id"] for one in up.http.get("/v1/people/ann/nearby").json()["friends"]] == ["bob"]
    with up.subscribe(up.token, stream="events", device="van") as socket:
        for _ in range(5):
            report(up, "van", YARD | {"lat": 48.004})
            time.sleep(0.5)
        _, left = until(socket, lambda messages: len(messages) == 2)
    assert (left["data"]["type"], left["data"]["visit_id"]) == ("geofence_exit", earlier["van"][0])
    assert len(list((up.data / "state").iterdir())) == 1


def test_ctrl_c_takes_a_savepoint_and_leaves_no_process(up):
    up.process.send_signal(signal.SIGINT)
    assert up.process.wait(90) == 0
    assert up.processes() == {}
    assert len(list(up.data.glob("state/savepoint-*/_metadata"))) == 1
    assert list(up.folder.glob("state/steadfence/up/*")) == []
