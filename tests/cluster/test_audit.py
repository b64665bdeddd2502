"""A live job is replayed from a savepoint, while it goes on running."""

import csv
import json
import math
import time
from types import SimpleNamespace

import pytest
from confluent_kafka import TopicPartition

from job.kafka.clients import connect
from job.kafka.reading import offsets_after
from state_schemas.times import from_iso, to_iso
from tests.cluster.deployment import issued_by, now_ms
from tests.story import circle

pytestmark = [pytest.mark.cluster, pytest.mark.audit]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def audit(deploy, cluster):
    job, seen = deploy("audit"), SimpleNamespace()
    friend = SimpleNamespace(x=20_000)

    def traffic(seconds):
        for n in range(6):
            if not (n == 0 and seconds % 30 > 18):
                job.send(f"van-{n}", 250 * math.sin(seconds / (4 + n) + n), 10 * n)
        job.send("parked", 5070)
        job.send("watch", friend.x, person_id="friend")

    job.push(circle(dwell_s=5), circle(x=5000, name="yard"), circle(x=-200, radius_m=30, name="gate"))
    (job.folder / "links.csv").write_text("a,b,near_m,far_m\nparked,friend,200,300\n")
    job.command("links", "push", "links.csv")
    job.command("submit", "--parallelism", 2)
    with job.feeding(traffic):
        job.await_event("van-1", "exit")
        savepoint = job.command("savepoint").strip()
        job.command("archive", "archive")
        seen.saved_at = to_iso(now_ms())
        job.push(circle(x=-200, radius_m=45, name="gate"))
        job.produce(b"{")
        for x in (5400, 5200, 5000):
            friend.x = x
            time.sleep(4)
        cluster.kill_task_manager(0)
        cluster.start_task_manager()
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
    seen.published = {stream: job.stream(stream) for stream in ("events", "proximity", "alerts")}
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


@pytest.mark.parametrize("stream", ["events", "proximity", "alerts"])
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
    assert not any(event["device_id"] == "parked" for event in replayed)
    assert [r["record"] for r in lines(audit.job.folder / "replayed/rejected.jsonl")] == ["{"]


@pytest.mark.parametrize("stream", ["events", "proximity", "alerts"])
def test_production_loses_nothing_through_a_kill_and_a_replay(audit, stream):
    assert audit.restarts_after == audit.restarts
    assert issued_by(audit.later, audit.published[stream]) == issued_by(audit.later, audit.rerun(stream))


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
