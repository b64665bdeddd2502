"""One `up`, from its first start to Ctrl-C. The tests run in order, and each goes on from the one before."""

import itertools
import json
import os
import shlex
import shutil
import signal
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from socket import create_connection
from threading import Event

import httpx
import pytest

from job.kafka.config_log import ConfigLog, latest_settings
from job.kafka.reading import earliest_offsets, latest_offsets, records_of
from job.settings import read_settings
from state_schemas.times import NEVER, to_iso
from steadfence.audit.archive import extend
from steadfence.audit.segments import pieces_of
from steadfence.up.identity import Identity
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


def listening(up, word=""):
    """The host and port of every socket that its processes listen on, or those with this word in their command."""
    ours = [pid for pid, command in up.processes().items() if word in command]
    lines = subprocess.check_output(["ss", "-Hlntup"], text=True).splitlines()
    return [line.split()[4].rsplit(":", 1) for line in lines if any(f"pid={pid}," in line for pid in ours)]


def test_no_port_listens_beyond_loopback(up):
    assert {host for host, _ in listening(up)} <= {"127.0.0.1", "[::ffff:127.0.0.1]", "[::1]"}


def is_let_in(port, keys):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = ssl.TLSVersion.TLSv1_2  # In 1.3, a refusal comes only after the handshake.
    if keys:
        context.load_cert_chain(keys / "certificate.pem", keys / "key.pem")
    with create_connection(("127.0.0.1", port), 20) as plain:
        with suppress(ssl.SSLError, ConnectionError), context.wrap_socket(plain):
            return True
        return False


def test_every_port_of_kafka_and_flink_refuses_a_client_without_the_key(up, tmp_path):
    Identity(tmp_path / "other")
    ports = {int(port) for _, port in listening(up)} - {up.port}
    assert len(ports) >= 9  # Kafka and its controller, REST, blobs, data, and RPC and metrics twice
    for port in ports:
        assert [is_let_in(port, keys) for keys in (None, tmp_path / "other", up.data / "tls")] == [
            False,
            False,
            True,
        ]
        with suppress(httpx.TransportError):  # Flink's REST port answers, but only with a redirect to https.
            assert httpx.get(f"http://127.0.0.1:{port}/overview", trust_env=False).status_code == 301
    for path in (
        up.data,
        up.data / "tls/key.pem",
        up.data / "tls/store.p12",
        *up.folder.glob("state/*/up/*"),
    ):
        assert path.stat().st_mode & 0o077 == 0
    secret = (up.data / "tls/key.pem").read_text().splitlines()[1]
    for text in (*up.processes().values(), *(log.read_text() for log in up.data.glob("logs/*"))):
        assert secret not in text and up.token not in text


def test_it_remembers_the_settings_of_its_first_start(up):
    assert "Using the settings that were given before" in up.said()
    assert latest_settings(ConfigLog(kafka_of(up))).settings.settle_s == 2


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


def arrive(up, *device_ids):
    """Returns once their events are committed."""
    for device_id in device_ids:
        report(up, device_id)
    soon(lambda: set(device_ids) <= {event["device_id"] for event in committed_events(up)}, 60)


def checkpoints(up):
    """Newest first."""
    return sorted(
        (file.parent for file in up.data.glob("state/*/chk-*/_metadata")),
        key=lambda path: -int(path.name[4:]),
    )


def let_a_week_pass(up):
    extend(up.data / "history/archive", kafka_of(up))
    trim(kafka_of(up), up.data / "history", NEVER)


def each_event_came_once(up):
    events = committed_events(up)
    visits = [
        (event["device_id"], event["fence_id"]) for event in events if event["type"] == "geofence_enter"
    ]
    return len(events) == len({event["id"] for event in events}) and len(visits) == len(set(visits))


def test_it_outlasts_its_broker_its_job_manager_and_damage_to_every_checkpoint(up):
    savepoint = Path(up.shell("steadfence savepoint").stdout.strip().removeprefix("file:"))
    assert savepoint.parent == up.data / "savepoints"
    (up.folder / "later.toml").write_text("reorder_s = 1\nsettle_s = 2.5\n")
    assert up.shell("steadfence settings push --settings later.toml", up.folder).returncode == 0
    arrive(up, "after-the-savepoint")
    earlier = inside(up)
    report(up, "acknowledged")
    os.kill(up.pid_of(JOB_MANAGER), signal.SIGSTOP)
    newest, *older = (path / "_metadata" for path in checkpoints(up))
    os.truncate(newest, 1000)
    for metadata in older:
        content = bytearray(metadata.read_bytes())
        content[len(content) // 2] ^= 1
        metadata.write_bytes(content)
    recovery = up.kill_parts(BROKER, JOB_MANAGER)
    [(_, port)] = soon(lambda: listening(up, "py4j.GatewayServer"), 60)  # It is there only to submit the job.
    assert listening(up, "steadfence.up.submitting") == []
    with create_connection(("127.0.0.1", int(port)), 20) as stranger:
        stranger.sendall(b"r\nu\njava.lang.String\nrj\ne\n")  # Py4J's way to ask what a name means
        assert b"Authentication error" in stranger.recv(1000)
    said = recovery()
    assert f"The checkpoint {newest.parent} cannot be used" in said
    assert f"The job has carried on from {savepoint}." in said
    arrive(up, "acknowledged", "after-the-repair")
    assert each_event_came_once(up)
    assert inside(up).items() > earlier.items()
    assert latest_settings(ConfigLog(kafka_of(up))).settings.settle_s == 2.5


def test_a_backup_under_load_restores_under_another_home_with_every_fix_and_each_visit_going_on(up):
    earlier, acknowledged, is_over = inside(up), [], Event()

    def load():
        for batch in itertools.takewhile(lambda _: not is_over.wait(0.01), itertools.count()):
            fixes = [
                {"device_id": f"load-{n}", "ts": now(), "lat": 10 + batch / 1e6, "lon": n} for n in range(20)
            ]
            if up.http.post("/v1/fixes", json=fixes).status_code == 202:
                acknowledged.extend((one["device_id"], one["lat"]) for one in fixes)

    with ThreadPoolExecutor() as pool:
        loading = pool.submit(load)
        soon(lambda: len(acknowledged) > 500)
        extend(up.data / "history/archive", kafka_of(up))
        arrive(up, "before-the-backup")
        before = list(acknowledged)
        done = up.shell("steadfence backup monday.zip", up.folder)
        is_over.set()
        loading.result()
    assert done.returncode == 0 and len(acknowledged) > len(before), done.stderr
    up.kill()
    backup = up.folder / "monday.zip"
    up.move_house(with_data=False)
    assert (
        up.shell(
            f"steadfence restore {shlex.quote(str(backup))} --data {shlex.quote(str(up.data))}"
        ).returncode
        == 0
    )
    up.start()
    assert "cannot be used" not in up.said() and "is damaged" not in up.said()
    rows = (
        row
        for piece in pieces_of(kafka_of(up), 0, range(latest_offsets(kafka_of(up), "fixes")[0]))
        for row in piece.rows.to_pylist()
    )
    assert set(before) <= {(row["device_id"], row["lat"]) for row in rows}
    arrive(up, "after-the-restore")
    assert inside(up).items() > earlier.items() and "before-the-backup" in inside(up)
    assert each_event_came_once(up)


def test_after_kill_9_a_copy_carries_on_elsewhere_though_its_view_is_damaged_and_the_events_are_gone(up):
    crowd = [{"device_id": f"far-{n}", "ts": now(), "lat": 10 + n / 997, "lon": 20} for n in range(600)]
    up.http.post(
        "/v1/fixes", json=crowd
    ).raise_for_status()  # so that the state is too large to lie in _metadata
    soon(lambda: list(up.data.glob("state/*/shared/*")), 60)
    earlier = inside(up)
    let_a_week_pass(up)
    assert committed_events(up) == []
    report(up, "unread")
    up.kill()
    assert list(up.data.glob("state/*/shared/*"))
    up.move_house()
    (up.data / "history/view.sqlite-wal").unlink()
    os.truncate(up.data / "history/view.sqlite", 1000)
    up.start()
    assert "view.sqlite is damaged" in up.said()
    assert "cannot be used" not in up.said()
    soon(lambda: "unread" in inside(up))
    assert {name: visit for name, visit in inside(up).items() if name != "unread"} == earlier
    assert [one["friend_id"] for one in up.http.get("/v1/people/ann/nearby").json()["friends"]] == ["bob"]
    with up.subscribe(up.token, stream="events", device="van") as socket:
        for _ in range(5):
            report(up, "van", YARD | {"lat": 48.004})
            time.sleep(0.5)
        _, left = until(socket, lambda messages: len(messages) == 2)
    assert (left["data"]["type"], left["data"]["visit_id"]) == ("geofence_exit", earlier["van"][0])
    assert len(list(up.data.glob("state/*/shared"))) == 1


def test_with_no_usable_state_it_judges_the_fixes_again_and_repeats_nothing(up):
    """Flink restarts the job by itself here, and finds the files of its checkpoint gone."""
    let_a_week_pass(up)  # A broker that is killed may forget that records were deleted.
    report(up, "acknowledged")  # It entered long ago, in fixes that are gone by now.
    arrive(up, "before-the-loss")
    os.kill(up.pid_of(TASK_MANAGER), signal.SIGSTOP)
    for path in (*up.data.glob("state/*/shared"), *up.data.glob("state/savepoint-*"), up.data / "savepoints"):
        shutil.rmtree(path)
    said = up.kill_parts(TASK_MANAGER)()
    assert "is missing." in said and "No checkpoint or savepoint can be used" in said
    assert "Earlier fixes are gone" in said
    arrive(up, "after-the-loss")
    assert each_event_came_once(up)
    assert "acknowledged" not in [event["device_id"] for event in committed_events(up)]
    assert {"acknowledged", "before-the-loss"} <= inside(up).keys()


def test_ctrl_c_takes_a_savepoint_and_leaves_no_process(up):
    up.process.send_signal(signal.SIGINT)
    assert up.process.wait(90) == 0
    assert up.processes() == {}
    assert len(list(up.data.glob("state/savepoint-*/_metadata"))) == 1
    assert list(up.folder.glob("state/steadfence/up/*")) == []
