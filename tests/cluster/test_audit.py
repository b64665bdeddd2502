"""A live job is replayed from a savepoint, while it goes on running."""

import csv
import json
import math
import time
from types import SimpleNamespace

import pytest
from confluent_kafka import TopicPartition

from job.kafka.clients import connect
from job.kafka.published import COMPARED
from job.kafka.reading import offsets_after
from state_schemas.outputs import RULE_TYPES
from state_schemas.times import from_iso, to_iso
from tests.cluster.deployment import issued_by, now_ms
from tests.story import circle

pytestmark = [pytest.mark.cluster, pytest.mark.audit]

FAMILY = {"notify": ["mum"], "cooldown_s": 0, "hours": "24/7", "tz": "UTC", "dwell_s": 3}


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def audit(deploy, cluster):
    job, seen = deploy("audit", tracking="stop_s = 30"), SimpleNamespace()
    friend = SimpleNamespace(x=5600)

    def traffic(seconds):
        for n in range(6):
            if not (n == 0 and seconds % 30 > 18):
                job.send(f"van-{n}", 250 * math.sin(seconds / (4 + n) + n), 10 * n)
        job.send("idler", -9000 - 20 * max(seconds - 45, 0))
        job.send("parked", 5070, person_id="parked")
        job.send("watch", friend.x, person_id="friend")
        for device_id, named in (
            ("phone", {"person_id": "kid"}),
            ("tablet", {"person_id": "Zoë"}),
            ("tag", {}),
        ):
            job.send(device_id, 9000 + 200 * math.sin(seconds / 4), **named)

    job.push(
        circle(dwell_s=5, speed_limit_kmh=60, max_inside=1),
        circle(x=5000, name="yard", warn_s=3600),
        circle(x=-200, radius_m=30, name="gate"),
    )
    pairs = ["parked,friend", "mum,kid", "mum,Zoë", "mum,gran"]
    (job.folder / "links.csv").write_text("a,b,near_m,far_m\n" + "".join(f"{one},200,300\n" for one in pairs))
    job.command("links", "push", "links.csv")
    job.push(*(circle(x=9000, name="home", owner=owner, **FAMILY) for owner in ("kid", "Zoë")))
    (job.folder / "roster.csv").write_text(
        "device_id,name,person_id,silent_s,max_stop_s\ntag,Gran's tag,gran,,\nvan-0,,,8,\nidler,,,,35\n"
    )
    job.command("devices", "push", "roster.csv")

    def appoint(name, device_id, in_s):
        row = f"{name},{device_id},yard,{to_iso(now_ms())},{to_iso(now_ms() + in_s * 1000)}"
        (job.folder / "jobs.csv").write_text(f"id,device_id,fence_id,from,by\n{row}\n")
        job.command("appointments", "push", "jobs.csv")

    job.command("submit", "--parallelism", 2)
    with job.feeding(traffic):
        job.await_event("van-1", "exit")
        appoint("saved", "ghost", 20)
        savepoint = job.command("savepoint").strip()
        job.command("archive", "archive")
        seen.saved_at = to_iso(now_ms())
        opens, closes = (to_iso(now_ms() + ahead_ms)[11:16] for ahead_ms in (66_000, 600_000))
        night = {"expected_hours": f"{opens}-{closes}", "tz": "UTC", "devices": ["ghost", "parked"]}
        job.push(
            circle(x=-200, radius_m=45, name="gate"),
            circle(x=9000, name="home", owner="gran", **FAMILY),
            circle(x=5000, name="night", **night),
        )
        appoint("later", "van-2", 12)
        job.produce(b"{")
        for x in (5400, 5200, 5000):
            friend.x = x
            time.sleep(4)
        cluster.kill_task_manager(0)
        cluster.start_task_manager()
        job.await_event("ghost", "overdue", fence_id="night")
        seen.until = job.await_time()

        def replay(out, *options):
            return job.attempt(
                "replay", "--from-savepoint", savepoint, "--until", seen.until, "--out", out, *options
            )

        (job.folder / "smaller.geojson").write_text(json.dumps(circle(30, x=5000, name="yard")))
        seen.restarts = job.status()["restarts"]
        seen.honest = replay("replayed", "--compare", "--fences", "smaller.geojson")
        seen.later = job.await_time()
        job.await_time()
        seen.restarts_after = job.status()["restarts"]
    seen.rerun = job.rerun_from_files()
    seen.published = {stream: job.stream(stream) for stream in COMPARED}
    job.stop()
    seen.exit = job.await_event("van-1", "exit")
    seen.explained = [job.command("explain", seen.exit["id"], *folder) for folder in ([], ["rerun"])]
    for out, *folder in (["live.csv"], ["rerun.csv", "rerun"]):
        job.command("visits", *folder, "--out", out)

    seen.altered = lines(job.folder / "replayed/as_it_was/events.jsonl")[-1] | {"ts": seen.saved_at}
    job.produce(json.dumps(seen.altered).encode(), seen.altered["device_id"], topic="events")
    job.flush()
    expiring = offsets_after(job.kafka, "fixes", from_iso(seen.until) - 5000)
    admin = connect(job.kafka)
    doomed = [TopicPartition(job.kafka.topic("fixes"), number, offset) for number, offset in expiring.items()]
    for answer in admin.delete_records(doomed).values():
        answer.result()
    seen.expired = replay("expired")
    seen.from_archive = replay("from-archive", "--archive", "archive", "--compare", "--parallelism", 2)
    seen.job, seen.savepoint = job, savepoint
    return seen


@pytest.mark.parametrize("stream", COMPARED)
def test_a_replay_equals_productions_later_output_ids_included(audit, stream):
    assert (audit.honest.returncode, "published the same" in audit.honest.stdout) == (0, True), (
        audit.honest.stdout
    )
    replayed, published = (
        lines(audit.job.folder / f"replayed/as_it_was/{stream}.jsonl"),
        audit.published[stream],
    )
    later = [record for record in published if audit.saved_at < record["issued_at"] <= audit.until]
    assert len(later) >= 2
    assert all(record in replayed for record in later)
    assert all(record in published and record["issued_at"] <= audit.until for record in replayed)


def test_the_replay_starts_from_the_saved_state(audit):
    replayed = lines(audit.job.folder / "replayed/as_it_was/events.jsonl")
    assert any(event["device_id"] == "parked" for event in audit.published["events"])
    assert {event["fence_id"] for event in replayed if event["device_id"] == "parked"} == {"night"}
    assert [r["record"] for r in lines(audit.job.folder / "replayed/rejected.jsonl")] == ["{"]


@pytest.mark.parametrize("stream", COMPARED)
def test_production_loses_nothing_through_a_kill_and_a_replay(audit, stream):
    assert audit.restarts_after == audit.restarts
    assert issued_by(audit.later, audit.published[stream]) == issued_by(audit.later, audit.rerun(stream))


def test_each_person_has_their_own_place_and_the_parent_is_told(audit):
    at_home = [event for event in audit.published["events"] if event.get("fence_id") == "home"]
    assert {(event["device_id"], event["person_id"], event["owner"]) for event in at_home} == {
        ("phone", "kid", "kid"),
        ("tablet", "Zoë", "Zoë"),
        ("tag", "gran", "gran"),
    }
    assert {alert["to"] for alert in audit.published["alerts"] if alert.get("owner")} == {"mum"}


def test_whoever_did_not_come_is_overdue_once_through_the_kill(audit):
    overdue = [event for event in audit.published["events"] if event["type"] == "geofence_overdue"]
    assert sorted((event["device_id"], event.get("appointment_id", "")) for event in overdue) == [
        ("ghost", ""),
        ("ghost", "saved"),
        ("van-2", "later"),
    ]


def test_every_rule_was_at_work_meanwhile(audit):
    assert set(RULE_TYPES) <= {alert["type"] for alert in audit.published["alerts"]}


def test_a_smaller_fence_would_have_ended_the_parked_visit(audit):
    changes = {
        change["device_id"]: change for change in lines(audit.job.folder / "replayed/changed_visits.jsonl")
    }
    assert {change["fence_id"] for change in changes.values()} == {"yard"}
    assert changes["parked"]["was"] == [{"arrival": None, "departure": None}]
    assert changes["parked"]["would_be"][0]["departure"] < audit.until
    assert "'parked' at 'yard'" in audit.honest.stdout


def test_visits_and_explain_read_the_live_topics_as_they_would_a_run(audit):
    def closed(name):
        with (audit.job.folder / name).open(encoding="utf-8-sig") as file:
            return [row for row in csv.DictReader(file) if "" < row["departure"] < audit.until]

    assert len(closed("live.csv")) > 5
    assert closed("live.csv") == closed("rerun.csv")
    assert audit.exit["visit_id"] in audit.explained[0]
    assert audit.explained[0] == audit.explained[1]


def test_an_altered_event_fails_the_comparison(audit):
    assert audit.from_archive.returncode == 1, audit.from_archive.stdout
    [difference] = lines(audit.job.folder / "from-archive/differences.jsonl")
    assert (difference["kind"], difference["id"]) == ("altered", audit.altered["id"])


def test_a_log_that_no_longer_reaches_back_gives_no_answer(audit):
    assert (audit.expired.returncode, "no longer reaches back" in audit.expired.stdout) == (1, True)
    assert not (audit.job.folder / "expired/events.jsonl").exists()


def test_the_archive_makes_up_for_what_expired(audit):
    folder = audit.job.folder
    assert "1 unusable" in audit.job.archived
    for name in ("events.jsonl", "rejected.jsonl"):
        assert lines(folder / "from-archive" / name) == lines(folder / "replayed/as_it_was" / name)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--until", "2001-01-01", "--archive", "archive"], "has read past"),
        (["--until", "2999-01-01"], "still to come"),
        (["--until", "yesterday"], "cannot be 'yesterday'"),
        (["--from-savepoint", "archive"], "Cannot read the savepoint"),
    ],
)
def test_a_replay_that_cannot_be_made_says_why(audit, options, said):
    savepoint = [] if "--from-savepoint" in options else ["--from-savepoint", audit.savepoint]
    done = audit.job.attempt("replay", *savepoint, "--out", "none", *options)
    assert (done.returncode, said in done.stdout) == (1, True), done.stdout
