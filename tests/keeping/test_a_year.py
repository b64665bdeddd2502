"""A year's history behind a real gateway, and its copy in PostgreSQL. The output is the real logic's.

The input topics take the writer's stamps while the year is written to them.
"""

import csv
import io
import json
import random
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import datetime

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from job.kafka.clients import client_config, connect
from job.kafka.config_log import ConfigLog
from job.kafka.reading import earliest_offsets, latest_offsets
from job.kafka.topics import config_of, ensure_topics
from state_schemas.config import Appointment
from state_schemas.record import replace
from state_schemas.times import DAY_MS, from_iso, to_iso, to_ms
from steadfence.audit import archive
from steadfence.audit.segments import segments_in
from steadfence.explain.check import SAME
from steadfence.keeping.spans import unpacked
from steadfence.up.trimming import trim
from tests.cluster.deployment import STEADFENCE, now_ms
from tests.gateway.served import Served, soon
from tests.keeping.postgres import Postgres
from tests.keeping.test_archive import rows_of
from tests.keeping.test_rejudge import round_of
from tests.story import DAY, START, Replay, circle
from tests.visits.stories import delayed, detour
from udfs.config.messages import appointment_message, fence_message

pytestmark = pytest.mark.cluster

FENCES = [circle(free_s=60, customer="O'Neil\0 %s")]
TODAY = now_ms() // DAY_MS * DAY_MS


def day(days_ago):
    return to_iso(TODAY - days_ago * DAY_MS)[:10]


def days_ago(days, trip):
    """The trip at 08:00 on that day, and what the job made of it."""
    shift = TODAY - days * DAY_MS - START // DAY_MS * DAY_MS
    trip.fixes = [replace(fix, ts=fix.ts + shift, received_at=fix.received_at + shift) for fix in trip.fixes]
    outputs = Replay(trip, FENCES, until=shift / 1000 + trip.t + 10).outputs
    return trip, [one for one in outputs if getattr(one, "stream", "") in ("events", "stops", "rejected")]


def backlog():
    return delayed(round_of("tunneller").wait(2 * DAY).park(4000), 30, 450, at=2 * DAY + 3000)


PAST = [
    days_ago(420, round_of("expired")),
    days_ago(350, round_of("first-month")),
    days_ago(349, round_of("zelda-phone", person_id="zelda")),
    days_ago(100, round_of("no-fixes")),
    days_ago(80, round_of("day-80")),
    days_ago(60, round_of("zeldas-van", person_id="zelda")),
    days_ago(30, backlog()),
]


def write_the_year(kafka):
    def stamp_by(clock):
        for name in ("fixes", "config"):
            entry = ConfigEntry("message.timestamp.type", clock, incremental_operation=AlterConfigOpType.SET)
            resource = ConfigResource("topic", kafka.topic(name), incremental_configs=[entry])
            admin.incremental_alter_configs([resource])[resource].result()
            soon(lambda name=name: config_of(kafka, name)["message.timestamp.type"] == clock)

    ensure_topics(kafka)
    admin, producer = connect(kafka), Producer(client_config(kafka, {}))
    stamp_by("CreateTime")
    for topic, _, key, value in ConfigLog(kafka).checked([fence_message(one["id"], [one]) for one in FENCES]):
        producer.produce(topic, value, key, timestamp=TODAY - 500 * DAY_MS)
    for row in (rows := rows_of(*(trip for trip, _ in PAST)).to_pylist()):
        fix = {name: row[name] for name in ("device_id", "person_id", "lat", "lon", "accuracy_m")}
        value = json.dumps(fix | {"ts": to_iso(row["ts"])})
        producer.produce(kafka.topic("fixes"), value, row["device_id"], timestamp=row["received_at"])
    assert producer.flush(60) == 0
    stamp_by("LogAppendTime")
    with closing(Consumer(client_config(kafka, {"group.id": kafka.prefix}))) as job:
        job.commit(offsets=[TopicPartition(kafka.topic("fixes"), 0, len(rows))], asynchronous=False)


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(scope="module")
def served(tmp_path_factory, broker, postgres):
    folder = tmp_path_factory.mktemp("year")
    settings = f'[history]\nfolder = "kept"\n[postgres]\nurl = "{postgres.url}"\n'
    running = Served(folder, broker, "year", settings, partitions=1)
    write_the_year(running.kafka)
    with running:
        for _, outputs in PAST:
            running.publish(outputs)
        soon(lambda: running.http.get("/v1/status").json()["history"]["late"])
        assert "Deleted" in command(running, "archive", "kept/archive", "--keep=90d")
        trim(running.kafka, folder / "kept", now_ms() + 8 * DAY_MS)
        assert earliest_offsets(running.kafka, "fixes") == latest_offsets(running.kafka, "fixes")
        running.kill()
        for path in folder.glob("kept/view.sqlite*"):
            path.unlink()
        running.start()
        soon(lambda: "expired" not in devices(running))
        yield running


def command(served, *arguments):
    done = subprocess.run(
        [STEADFENCE, *arguments], cwd=served.folder, env=served.environment, capture_output=True, text=True
    )
    assert done.returncode == 0 or arguments[0] == "status", done.stderr
    return done.stdout


def listed(served, name="visits", *options):
    return list(csv.DictReader(io.StringIO(command(served, name, *options))))


def devices(served, **query):
    return [one["device_id"] for one in served.http.get("/v1/visits", params=query).json()["visits"]]


def test_a_visit_of_the_first_month_is_listed_and_exported_though_kafka_and_the_view_have_lost_it(served):
    assert served.http.get("/v1/recent/events").json()["records"] == []
    period = {"from": day(360), "to": day(349)}
    [visit] = served.http.get("/v1/visits", params=period | {"fence": "depot"}).json()["visits"]
    [row] = listed(served, "visits", "--from", period["from"], "--to", period["to"])
    assert (visit["device_id"], visit["status"], visit["billable_s"]) == (
        "first-month",
        "final",
        pytest.approx(260, abs=1),
    )
    assert (row["visit_id"], float(row["billable_s"])) == (visit["visit_id"], visit["billable_s"])
    assert "first-month" in served.http.get("/v1/visits", params=period | {"format": "csv"}).text
    for name in ("stops", "trips"):
        ids = [one[f"{name[:-1]}_id"] for one in served.http.get(f"/v1/{name}", params=period).json()[name]]
        assert (
            ids
            == [
                one[f"{name[:-1]}_id"]
                for one in listed(served, name, "--from", period["from"], "--to", period["to"])
            ]
            != []
        )


def test_a_visit_of_80_days_ago_is_explained_from_its_fixes_and_an_older_one_from_its_events(served):
    def explained(device_id):
        [visit] = served.http.get("/v1/visits", params={"device": device_id}).json()["visits"]
        return " ".join(served.http.get(f"/v1/visits/{visit['visit_id']}/explanation").json()["text"].split())

    assert explained("day-80").count(SAME) == 2
    assert "do not reach back to the arrival" in explained("no-fixes")
    exit_id = next(one.id for one in PAST[4][1] if one.type == "geofence_exit")
    assert "day-80 at depot" in command(served, "explain", exit_id)
    assert [row["unobserved_s"] for row in listed(served, "visits", "--device=day-80", "--to", day(70))] == [
        "0.0"
    ]


@pytest.mark.parametrize(("device_id", "days", "has_track"), [("day-80", 80, True), ("no-fixes", 100, False)])
def test_a_past_day_has_its_visits_and_for_as_long_as_the_fixes_are_kept_its_track(
    served, device_id, days, has_track
):
    def got(what, days):
        return served.http.get(f"/v1/devices/{device_id}/{what}", params={"from": day(days)}).json()

    [trip] = (trip for trip, _ in PAST if trip.device_id == device_id)
    assert [from_iso(fix["ts"]) for fix in got("track", days)["fixes"]] == [
        fix.ts for fix in trip.fixes
    ] * has_track
    assert "visit" in {part["kind"] for part in got("day", days)["parts"]}
    assert got("track", days + 1)["fixes"] == got("day", days + 1)["parts"] == []


def test_status_shows_the_disk_and_names_the_device_whose_backlog_a_rejudge_then_uses(served):
    said = command(served, "status")
    assert "of visits and stops, kept for 400 days" in said
    assert f"tunneller (420). To use them: steadfence rejudge --since {day(30)}" in said
    asked = {"since": day(30), "devices": ["tunneller"]}
    [change] = served.http.post("/v1/rejudge", json=asked).raise_for_status().json()["changes"]
    assert change["change"] == "added" and devices(served, device="tunneller") == []
    assert served.http.post("/v1/rejudge", json=asked | {"apply": True}).json()["applied"]
    [visit] = served.http.get("/v1/visits", params={"device": "tunneller"}).json()["visits"]
    assert (visit["rejudged"], visit["arrival"]) == (True, change["would_be"][0]["arrival"])
    assert "late fixes" not in command(served, "status")
    assert (
        "no fence 'nowhere'"
        in served.http.post("/v1/rejudge", json=asked | {"fences": ["nowhere"]}).json()["detail"]
    )


def in_postgres(postgres, name):
    def plain(value):
        return to_ms(value) if isinstance(value, datetime) else value

    rows = postgres.rows(f"SELECT * FROM steadfence.{name} WHERE status <> 'open'") or []
    return {row[f"{name[:-1]}_id"]: {column: plain(value) for column, value in row.items()} for row in rows}


def differences(served, postgres):
    """Between the tables and what the commands print. An open row has grown by the time that it is compared."""
    found = []
    for name in ("visits", "stops", "trips"):
        held = in_postgres(postgres, name)
        for row in (row for row in listed(served, name) if row["status"] != "open"):
            copy = held.pop(row[f"{name[:-1]}_id"], {"missing": True})
            for column in copy.keys() - {"metadata", "note"}:
                text, value = row.get(column), copy[column]
                read = {
                    bool: "true".__eq__,
                    float: float,
                    int: lambda text: from_iso(text) if "T" in text else int(text),
                }
                found += [(name, column, text, value)] * (
                    value != (read.get(type(value), str)(text) if text else None)
                )
        found += held
    return found


def test_the_tables_end_up_equal_to_the_commands_whatever_is_killed_and_a_forget_reaches_every_store(
    served, postgres
):
    def watch():
        return subprocess.Popen(
            [STEADFENCE, "watch"], cwd=served.folder, env=served.environment, stdout=subprocess.DEVNULL
        )

    rng, watching = random.Random(1), watch()
    corrected = detour()
    corrected.device_id = "corrected"
    news = [one for n in range(12) for one in days_ago(20 - n, round_of(f"van-{n % 3}"))[1]] + days_ago(
        3, corrected
    )[1]
    assert any(getattr(one, "retracts", None) for one in news)
    try:
        soon(lambda: in_postgres(postgres, "visits"), 60)
        for record in news:
            served.publish([record])
            time.sleep(rng.expovariate(20))
            if rng.random() < 0.03:
                watching.kill()
                watching.wait()
                watching = watch()
            elif rng.random() < 0.03:
                postgres.kill()
                postgres.start()
        arrived = from_iso(
            served.http.get("/v1/visits", params={"device": "day-80"}).json()["visits"][0]["arrival"]
        )
        booked = Appointment("made afterwards", "day-80", "depot", arrived - 60_000, arrived - 5000)
        ConfigLog(served.kafka).append([appointment_message(booked)])
        served.http.put("/v1/fences/bakery", json=circle(x=3000, name="bakery")).raise_for_status()
        assert "Visits changed: 2." in command(
            served,
            "rejudge",
            "--since",
            day(85),
            "--fence=bakery",
            "--device=day-80",
            "--device=zeldas-van",
            "--apply",
        )
        soon(
            lambda: postgres.rows(
                "SELECT 1 FROM steadfence.visits WHERE late_s = 5 OR fence_id = 'bakery' OFFSET 2"
            ),
            60,
        )
        assert differences(served, postgres) == []
        assert {row["metadata"].get("customer") for row in in_postgres(postgres, "visits").values()} == {
            "O'Neil\ufffd %s",
            None,
        }

        def traces():
            kept = served.folder / "kept"
            with closing(sqlite3.connect(kept / "history.sqlite")) as history:
                records = [unpacked(stored) for (stored,) in history.execute("SELECT records FROM spans")]
            with archive.held(kept / "archive"):
                fixes = [one.whole().to_pylist() for one in segments_in(kept / "archive/fixes")]
                boxes = [one.to_pylist() for one in archive.boxes_in(kept / "archive")]
            stores = {
                "records": records,
                "bytes": [path.read_bytes() for path in kept.glob("history.sqlite*")],
                "fixes": fixes,
                "boxes": boxes,
                "postgres": [
                    postgres.rows(f"SELECT * FROM steadfence.{name}") for name in ("visits", "stops", "trips")
                ],
            }
            return [name for name, content in stores.items() if "zelda" in repr(content)]

        assert len(traces()) == 5
        served.http.post("/v1/forget", json={"person_id": "zelda"}).raise_for_status()
        soon(lambda: not traces(), 60)
        assert "day-80" in devices(served) and differences(served, postgres) == []
    finally:
        watching.kill()
        watching.wait()
