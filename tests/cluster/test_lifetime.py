"""One live job is put through all that it will meet, and each test then looks at one part of the record."""

import json
import math
import re
import time
from types import SimpleNamespace

import pytest

from job.cluster.rest import Cluster
from job.flink_conf import FLINK_CONF
from state_schemas.times import to_iso
from tests.cluster.deployment import eventually, issued_by, now_ms
from tests.story import circle

pytestmark = pytest.mark.cluster

YARD, GATE, BAY, FIELD = 10_000, 20_000, 30_000, 40_000
BAD_FIXES = [None, b"{", b'{"device_id": "\xff"}', b"[" + b" " * 2**21 + b"]"]
BAD_CONFIG = [None, b"\xff", json.dumps(circle(name="gate", confirm_n=99)).encode()]


@pytest.fixture(scope="module")
def life(deploy, broker, cluster, pushed_metrics):
    job, seen = deploy("life"), SimpleNamespace()

    def traffic(seconds):
        for n in range(8):
            job.send(f"van-{n}", 250 * math.sin(seconds / (6 + n) + n), 10 * n)

    job.push(circle(dwell_s=10), circle(x=YARD, name="yard"), circle(x=GATE, name="gate", band_m=40))
    job.push(circle(10, x=BAY, name="bay", dwell_s=12), circle(x=FIELD, name="field"))
    job.command("submit", "--parallelism", 2)
    seen.second_submit = job.attempt("submit")
    job.park("lone", 0)
    job.park("left behind", FIELD)
    seen.lone_dwell = job.await_event("lone", "dwell")

    job.park("asleep", YARD)
    job.park("shallow", GATE + 75)
    job.park("ahead", 0, ts="2099-01-01T00:00:00Z")
    for value in BAD_FIXES:
        job.produce(value)
    for n, value in enumerate(BAD_CONFIG):
        job.produce(value, f"bad-{n}", topic="config")
    with job.feeding(traffic):
        job.await_event("asleep", "enter")
        job.remove("yard")
        job.push(circle(x=GATE, name="gate", band_m=10))
        job.park("shallow", GATE + 75)
        job.await_event("shallow", "enter")
        seen.status = job.status()
        seen.savepoint = job.command("savepoint")

        cluster.kill_task_manager(0)
        eventually(lambda: Cluster(cluster.url).failures(seen.status["job_id"]))
        seen.status_killed = job.status()
        cluster.start_task_manager()
        job.await_time()
        seen.status_recovered = eventually(lambda: (report := job.status())["healthy"] and report)
        broker.restart()
        job.await_time()

        # A tracker that reports every 200 s has cast one vote of three, and a dwell is 10 s off.
        for ago_s, x in ((600, 3000), (400, 2000), (200, 1000), (0, 82)):
            job.send("slow", x, ago_s=ago_s)
        job.park("dweller", BAY)
        job.await_event("dweller", "enter")
        savepoint = job.stop()
        seen.dwells_at_stop = job.stream("events", device_id="dweller", type="geofence_dwell")
        seen.status_stopped = job.attempt("status")
        seen.empty_submit = job.attempt("submit")
        job.command("submit", "--from-savepoint", savepoint, "--parallelism", 1)
        for _ in range(2):
            job.send("slow", 82)
            time.sleep(1)
        job.await_event("dweller", "dwell")
        job.await_event("asleep", "exit")
        job.remove("field")
        job.await_event("left behind", "exit")

    seen.until = job.await_time()
    job.await_time()
    seen.rerun = job.rerun_from_files()
    seen.forgotten_at = to_iso(now_ms())
    job.command("forget", "lone")
    job.send("lone", 0)
    seen.forgotten = job.await_event("lone", "exit")
    seen.job, seen.metrics = job, pushed_metrics[1]
    return seen


@pytest.mark.parametrize("stream", ["events", "suppressed"])
def test_live_output_equals_a_file_run_through_a_kill_a_broker_restart_and_a_rescale(life, stream):
    assert len(life.rerun("events")) > 25
    assert issued_by(life.until, life.job.stream(stream)) == issued_by(life.until, life.rerun(stream))


def test_events_are_keyed_by_device_and_in_order(life):
    last_seq = {}
    for message in life.job.messages("events"):
        event = json.loads(message.value())
        assert message.key().decode() == event["device_id"]
        assert event["seq"] > last_seq.get(event["device_id"], 0)
        last_seq[event["device_id"]] = event["seq"]


def test_a_pending_vote_and_a_dwell_timer_outlive_the_savepoint(life):
    [enter] = life.job.stream("events", device_id="slow", type="geofence_enter")
    assert enter["evidence"]["votes"] == "00111"
    assert life.dwells_at_stop == []
    assert len(life.job.stream("events", device_id="dweller", type="geofence_dwell")) == 1


def test_a_lone_silent_device_gets_its_dwell(life):
    assert (life.lone_dwell["duration_s"], life.lone_dwell["observed"]) == (10, False)


@pytest.mark.parametrize("device_id", ["asleep", "left behind"], ids=["at once", "after a rescale"])
def test_removing_a_fence_closes_a_silent_devices_visit(life, device_id):
    assert [event["cause"] for event in life.job.stream("events", device_id=device_id)] == [
        "initial",
        "fence_removed",
    ]


def test_a_pushed_band_takes_effect(life):
    [enter] = life.job.stream("events", device_id="shallow")
    assert enter["evidence"]["threshold_m"] == 10


def test_bad_records_are_rejected_with_their_place(life):
    rejected = life.job.stream("rejected")
    reasons = {
        topic: sorted(r["reason"] for r in rejected if topic in r["origin"])
        for topic in (".fixes:", ".config:")
    }
    assert reasons[".fixes:"] == ["future"] * 3 + ["too_large"] + ["unreadable"] * 3
    assert reasons[".config:"] == ["bad_fence", "unreadable", "unreadable"]


def test_bad_records_cause_no_restart_and_status_knows_a_stopped_job(life):
    assert (life.status["problems"], life.status["restarts"]) == ([], 0)
    assert (life.status_stopped.returncode, "The job is FINISHED." in life.status_stopped.stdout) == (1, True)
    assert "savepoint-" in life.savepoint


def test_status_follows_a_kill_and_the_recovery(life):
    assert None not in (life.status["lag_s"], life.status["lag_records"], life.status["checkpoint_age_s"])
    assert not life.status_killed["healthy"]
    assert life.status_recovered["restarts"] >= 1


def test_status_counts_the_rejects(life):
    assert sum(life.status_recovered["rejects"]["by_reason"].values()) == 10
    assert "10 in the last hour" in life.status_stopped.stdout


def test_submit_refuses_a_second_job_and_an_empty_start_over_earlier_output(life):
    assert (life.second_submit.returncode, "already" in life.second_submit.stdout) == (1, True)
    assert (life.empty_submit.returncode, "--start-empty" in life.empty_submit.stdout) == (1, True)


def test_forgetting_a_device_closes_its_visit(life):
    assert (life.forgotten["cause"], life.forgotten["ts"] > life.forgotten_at) == ("forgotten", True)


def test_the_password_is_in_no_log(life, cluster):
    logs = "".join(path.read_text() for path in (cluster.home / "log").iterdir())
    assert "life.fixes" in logs
    assert "$ecret" not in logs


def test_every_metric_that_the_alert_rules_use_is_reported(life):
    rules = (FLINK_CONF / "alerts.yml").read_text()
    wanted = set(re.findall(r'(flink_\w+)(?:\{operator_name=~?"(.+?)")?', rules))
    assert len(wanted) > 8
    for name, operator in wanted:
        series = re.compile(name + (rf'\{{.*operator_name="{operator}"' if operator else r"\{"))
        assert any(map(series.match, list(life.metrics))), series.pattern


def test_gauges_and_histograms_count(life):
    def largest(name, label=""):
        series = list(life.metrics.items())
        return max(
            (v for k, v in series if f"steadfence_{name}{{" in k and label in k and '"life"' in k), default=0
        )

    eventually(lambda: largest("devices") >= 12 and largest("live_pairs") >= 4)
    assert largest("accuracy_limited_fences") == 1
    assert largest("reason_rejected", 'reason="future"') == 3
    delay = "le_confirmation_delay_seconds_bucket"
    assert largest(delay, 'le="1"') < largest(delay, 'le="+Inf"')
