"""The gateway's reading side, on a real broker. The output is the real logic's, written as the job would."""

import csv
import io
import json
import shutil
import time

import pytest
from confluent_kafka import OFFSET_END, TopicPartition
from websockets.exceptions import ConnectionClosed, InvalidStatus

from job.kafka.clients import connect
from job.kafka.config_log import ConfigLog
from state_schemas.outputs import Forecast, Proximity, Rejected
from state_schemas.record import replace
from state_schemas.times import to_iso
from steadfence.gateway.tokens import Grant, digest_of
from tests.cluster.deployment import now_ms
from tests.gateway.served import Served, received, soon
from tests.story import HOME, HOUR, START, Replay, Trip, circle
from udfs.config.messages import fence_message, forget_message

FENCES = [circle(free_s=10), *(circle(name="home", x=5000, owner=name) for name in ("ann", "bob"))]


def outputs(trip):
    """Of a live job, for a trip that began an hour ago."""
    shift = now_ms() - HOUR * 1000 - START
    trip.fixes = [replace(fix, ts=fix.ts + shift, received_at=fix.received_at + shift) for fix in trip.fixes]
    trip.t += shift / 1000 - 30 * 24 * HOUR + 600  # so that it is left running for ten minutes
    return [
        one
        for one in Replay(trip, FENCES, until=None).outputs
        if getattr(one, "stream", "synthetic") != "synthetic"
    ]


def stays(device_id, x=0, **fields):
    return outputs(Trip(device_id, **fields).park(x + 300).drive(x).park(x))


def passes(device_id):
    return outputs(Trip(device_id).park(300).drive(0).park(0).drive(300).park(300))


def near(person_id, friend_id, kind="friend_nearby"):
    at = to_iso(now_ms())
    fields = {
        "id": f"{kind}{at}",
        "type": kind,
        "distance_m": 200,
        "cause": "distance",
        "ts": at,
        "issued_at": at,
    }
    return Proximity(person_id=person_id, friend_id=friend_id, **fields)


def rejection(detail):
    return Rejected(reason="unreadable", detail=detail, origin="", device_id="noisy", record="")


@pytest.fixture(scope="module")
def served(tmp_path_factory, broker):
    with Served(tmp_path_factory.mktemp("view"), broker, "view") as running:
        ConfigLog(running.kafka).append([fence_message(fence["id"], [fence]) for fence in FENCES])
        yield running


def token_for(served, scope, subject=""):
    token = f"{scope}-{subject}-{time.time_ns()}"
    served.write("tokens", Grant(token, digest_of(token), scope, subject), key=token)
    soon(lambda: served.client(token).get("/openapi.json").status_code == 200)
    return token


def inside(served, fence="depot", **query):
    found = served.http.get(f"/v1/fences/{fence}/inside", params=query).json()
    return [one["device_id"] for one in found.get("devices", ())]


def test_a_subscriber_gets_a_snapshot_and_then_what_it_asked_for(served):
    served.publish(stays("early"))
    soon(lambda: "early" in inside(served))
    with served.subscribe(stream="events", device=["early", "late"]) as socket:
        [snapshot] = received(socket, 1)
        served.publish([*passes("other"), *(story := passes("late"))])
        got = received(socket, 2)
    assert (snapshot["stream"], [one["device_id"] for one in snapshot["data"]["inside"]]) == (
        "snapshot",
        ["early"],
    )
    assert [message["data"]["id"] for message in got] == [one.id for one in story if one.stream == "events"]
    soon(lambda: "late" not in inside(served))


def test_a_cursor_loses_and_repeats_nothing_across_a_kill_a_rebuild_and_output_that_comes_twice(served):
    stories = [passes(f"van-{n}") for n in range(8)]
    wanted = [one.id for story in stories for one in story if one.stream == "events"]
    with served.subscribe(stream="events") as socket:
        received(socket, 1)
        served.publish(one for story in stories[:4] for one in story)
        got = received(socket, 3)
    served.kill()
    shutil.rmtree(served.folder / "view")
    served.publish(one for story in stories[2:6] for one in story)
    served.start()
    with served.subscribe(stream="events", cursor=got[-1]["cursor"]) as socket:
        got += received(socket, 4)
    with served.subscribe(stream="events", cursor=got[-1]["cursor"]) as socket:
        served.publish(one for story in stories for one in story)
        got += received(socket, len(wanted) - len(got))
        with pytest.raises(TimeoutError):
            socket.recv(0.5)
    assert sorted(message["data"]["id"] for message in got) == sorted(wanted)


def test_a_subscriber_that_does_not_read_for_a_while_still_misses_nothing(served):
    with served.subscribe(stream="rejected") as socket:
        received(socket, 1)
        served.write("rejected", *(rejection(f"{n} " + "x" * 20_000) for n in range(1500)))
        soon(
            lambda: (
                served.http.get("/v1/recent/rejected?limit=1").json()["records"][0]["detail"][:4] == "1499"
            )
        )
        assert [int(message["data"]["detail"].split()[0]) for message in received(socket, 1500)] == [
            *range(1500)
        ]


def test_a_person_gets_their_own_and_nothing_of_anyone_elses(served):
    token = token_for(served, "person", "ann")
    ann = served.client(token)
    with served.subscribe(token) as socket:
        served.publish(
            [*stays("b/1", 5000, person_id="bob"), near("bob", "cy"), *stays("a/1", 5000, person_id="ann")]
        )
        served.publish([near("ann", "bob")])
        got = received(socket, 3)
    with served.subscribe(token) as socket:
        got += received(socket, 1)
    assert "cy" not in json.dumps([message["data"] for message in got]).replace("accuracy", "")
    assert sorted((message["stream"], message["data"]["person_id"]) for message in got[1:3]) == [
        ("events", "ann"),
        ("proximity", "ann"),
    ]
    assert [one["owner"] for one in got[3]["data"]["inside"]] == ["ann"]
    assert [friend["friend_id"] for friend in ann.get("/v1/people/ann/nearby").json()["friends"]] == ["bob"]
    assert [one["device_id"] for one in ann.get("/v1/fences/home/inside").json()["devices"]] == ["a/1"]
    assert [one["device_id"] for one in ann.get("/v1/visits").json()["visits"]] == ["a/1"]
    [theirs] = served.http.get("/v1/devices/b/1").json()["visits"]
    others = [
        "people/bob/nearby",
        "fences/home/inside?owner=bob",
        "devices/b/1",
        "visits?person=bob",
        "positions",
    ]
    others += ["devices/a/1/track", "recent/events", "status"]
    assert {ann.get(f"/v1/{path}").status_code for path in others} == {403}
    assert ann.get(f"/v1/visits/{theirs['visit_id']}/explanation").status_code == 404


def test_a_revoked_token_loses_its_socket(served):
    token = token_for(served, "read")
    with served.subscribe(token) as socket:
        received(socket, 1)
        served._producer.produce(served.kafka.topic("tokens"), None, token)
        with pytest.raises(ConnectionClosed, match="4401"):
            socket.recv(10)


@pytest.mark.parametrize(
    ("query", "status"),
    [({"token": "wrong"}, 401), ({"cursor": "x"}, 400), ({"stream": "raw"}, 400), ({"fense": "a"}, 400)],
)
def test_a_bad_subscription_is_refused_with_its_cause(served, query, status):
    with pytest.raises(InvalidStatus) as refused, served.subscribe(**query):
        pass
    assert (refused.value.response.status_code, "detail" in json.loads(refused.value.response.body)) == (
        status,
        True,
    )


def test_visits_come_in_pages_and_as_csv_that_a_spreadsheet_will_not_run(served):
    served.publish([*passes("=cmd"), *passes("=cmd2")])
    first = soon(lambda: served.http.get("/v1/visits", params={"device": "=cmd2"}).json()["visits"])
    [visit] = soon(
        lambda: [
            one for one in served.http.get("/v1/visits?device==cmd2").json()["visits"] if one["departure"]
        ]
    )
    assert (visit["visit_id"], visit["billable_s"]) == (
        first[0]["visit_id"],
        pytest.approx(visit["length_s"] - 10),
    )
    assert list(visit)[-7:] == [
        "last_heard",
        "doubtful_s",
        "distance_m",
        "appointment_id",
        "late_s",
        "rejudged",
        "metadata",
    ]
    assert (visit["last_heard"], visit["doubtful_s"]) == (None, 0)
    paged, after = [], ""
    while after is not None:
        page = served.http.get("/v1/visits", params={"fence": "depot", "limit": 1, "after": after}).json()
        paged, after = paged + [one["visit_id"] for one in page["visits"]], page["next"]
    rows = list(
        csv.DictReader(
            io.StringIO(served.http.get("/v1/visits?fence=depot&format=csv").content.decode("utf-8-sig"))
        )
    )
    assert [row["visit_id"].lstrip("'") for row in rows] == paged
    assert "'=cmd" in [row["device_id"] for row in rows]
    assert served.http.get("/v1/visits", params={"from": to_iso(now_ms())}).json() == {
        "visits": [],
        "next": None,
    }


def test_a_forget_erases_the_view_and_a_rebuild_brings_nothing_back(served):
    lon, lat = HOME.lonlat(0, 0)
    fix = {
        "device_id": "secret-phone",
        "person_id": "secret-person",
        "ts": to_iso(now_ms()),
        "lat": lat,
        "lon": lon,
    }
    served.write("fixes", fix, key="secret-phone")
    served.publish([*stays("secret-phone", person_id="secret-person"), near("dee", "secret-person")])
    soon(
        lambda: (
            (device := served.http.get("/v1/devices/secret-phone").json()).get("visits")
            and device["position"]
        )
    )
    [visit] = soon(lambda: served.http.get("/v1/visits?device=secret-phone").json()["visits"])
    assert visit["last_heard"] == served.http.get("/v1/devices/secret-phone").json()["position"]["ts"]
    ConfigLog(served.kafka).append([forget_message("person", "secret-person")])
    for _ in range(2):
        soon(lambda: served.http.get("/v1/devices/secret-phone").status_code == 404)
        assert served.http.get("/v1/people/dee/nearby").json() == {"friends": []}
        assert "secret" not in served.http.get("/v1/visits").text + served.http.get("/v1/recent/events").text
        soon(
            lambda: (
                not any(b'"secret-phone"' in path.read_bytes() for path in (served.folder / "view").iterdir())
            )
        )
        served.kill()
        shutil.rmtree(served.folder / "view")
        served.start()


def test_what_an_earlier_release_kept_of_a_message_that_is_no_fix_is_not_shown(served):
    dump = '{"_type":"dump","configuration":{"password":"hunter2"}}'
    served.write("rejected", Rejected(reason="not_a_fix", detail="a dump", origin="", record=dump), key="")
    assert "hunter2" not in soon(
        lambda: "a dump" in (text := served.http.get("/v1/recent/rejected").text) and text
    )


def test_who_is_inside_has_the_arrival_that_a_rejudge_gave_though_the_job_repeats_its_own(served):
    def shown():
        [visit] = served.http.get("/v1/devices/redated").json()["visits"]
        return visit["since"], visit["cause"]

    served.publish(story := stays("redated"))
    soon(lambda: "redated" in inside(served))
    [enter] = [one for one in story if getattr(one, "type", "") == "geofence_enter"]
    earlier = to_iso(now_ms() - 2 * HOUR * 1000)
    changes = {"id": "again", "type": "geofence_enter_confirmed", "confirms": enter.id, "reason": "rejudged"}
    served.write("rejudged", replace(enter, ts=earlier, cause="initial", **changes))
    soon(lambda: shown() == (earlier, "initial"))
    presence = [one for one in story if one.stream == "open"][-1]
    elsewhere = replace(presence.visits[0], fence_id="yard", visit_id="other")
    served.write("open", replace(presence, seq=presence.seq + 1, visits=[*presence.visits, elsewhere]))
    soon(lambda: served.http.get("/v1/fences/yard/inside").json().get("count"))
    [visit] = [
        one
        for one in served.http.get("/v1/fences/depot/inside").json()["devices"]
        if one["device_id"] == "redated"
    ]
    assert visit["since"] == earlier


def test_what_is_open_outlasts_the_view_and_the_events(served):
    with served.subscribe() as socket:
        [old] = received(socket, 1)
    story = stays("sleeper")
    served.publish(story)
    served.write(
        "open", near("eve", "fay"), near("eve", "gus"), near("eve", "gus", "friend_departed"), key=" eve"
    )
    soon(lambda: "sleeper" in inside(served))
    before = served.http.get("/v1/fences/depot/inside").json()
    served.kill()
    shutil.rmtree(served.folder / "view")
    expiring = [
        TopicPartition(served.kafka.topic(name), n, OFFSET_END)
        for name in ("events", "proximity")
        for n in (0, 1)
    ]
    admin = connect(served.kafka)
    for answer in admin.delete_records(expiring).values():
        answer.result()
    served.start()
    assert served.http.get("/v1/fences/depot/inside").json() == before
    assert [one["friend_id"] for one in served.http.get("/v1/people/eve/nearby").json()["friends"]] == ["fay"]
    assert [one["status"] for one in served.http.get("/v1/visits?device=sleeper").json()["visits"]] == [
        "open"
    ]
    with served.subscribe(cursor=old["cursor"]) as socket, pytest.raises(ConnectionClosed, match="4410"):
        socket.recv(10)


def test_stops_trips_and_forecasts_are_listed_for_those_who_may_see_them(served):
    trip = Trip("lorry", person_id="dan").park(0, seconds=300, every=30).drive(1500, every=30)
    trip.park(1500, seconds=300, every=30).park(1500, seconds=300, every=30, person_id="dora")
    names = {"device_id": "lorry", "fence_id": "depot", "by": to_iso(now_ms()), "issued_at": to_iso(now_ms())}
    said = [
        Forecast(id=f"f{n}", seq=n, status=status, appointment_id=job, person_id=person, **names)
        for n, (job, status, person) in enumerate(
            [
                ("1", "expected", "dan"),
                ("1", "arrived", "dan"),
                ("2", "expected", "dan"),
                ("2", "expected", "dora"),
            ]
        )
    ]
    served.publish([*outputs(trip), *said])

    def listed(client, what, **query):
        return client.get(f"/v1/{what}", params={"device": "lorry"} | query).json()[what]

    soon(
        lambda: (
            len(listed(served.http, "stops")) == 3
            and [one["id"] for one in listed(served.http, "forecasts")] == ["f3"]
        )
    )
    [journey] = listed(served.http, "trips")
    assert (journey["from_fence_ids"], journey["distance_m"]) == ("depot", pytest.approx(1500, abs=5))
    assert len(listed(served.http, "stops", fence="depot")) == 1
    assert served.http.get("/v1/trips?device=lorry&format=csv").text.count("\r\n") == 2
    dan, dora = (served.client(token_for(served, "person", name)) for name in ("dan", "dora"))
    assert [[len(listed(one, what)) for what in ("stops", "trips", "forecasts")] for one in (dan, dora)] == [
        [2, 1, 0],
        [1, 0, 1],
    ]
    assert dora.get("/v1/stops?person=dan").status_code == 403
    ConfigLog(served.kafka).append([forget_message("person", "dan")])
    soon(lambda: [one["person_id"] for one in listed(served.http, "stops")] == ["dora"])
