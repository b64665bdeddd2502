"""Each alert has a story that sets it off. Prometheus's own promtool plays them against the rules."""

import os
import re
import shutil
import subprocess

import pytest
from ruamel.yaml import YAML

from job.flink_conf import FLINK_CONF, PACKAGES

OPERATOR = "flink_taskmanager_job_task_operator_"
RULES = [rule for group in YAML().load(FLINK_CONF / "alerts.yml")["groups"] for rule in group["rules"]]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}


def ours(name, operator="track", **labels):
    labels |= {"job_name": "fleet", "operator_name": operator}
    return f"{OPERATOR}steadfence_{name}{{" + ",".join(f'{k}="{v}"' for k, v in labels.items()) + "}"


def flinks(name):
    return f'flink_jobmanager_job_{name}{{job_name="fleet"}}'


def buckets(name, bound, share_within):
    each_minute = {bound: share_within * 100, "+Inf": 100}
    return {ours(f"le_{name}_bucket", le=le): f"0+{count}x60" for le, count in each_minute.items()}


def slow(name, bound, higher):
    return buckets(name, higher, 1) | buckets(name, bound, 0.5)


WATERMARK = f'{OPERATOR}currentOutputWatermark{{job_name="fleet",operator_name="track"}}'

# An hour, with a sample each minute.
HEALTHY = {
    ours("devices"): "100x60",
    ours("held_fixes"): "200+1x60",
    ours("fixes_used"): "0+6000x60",
    ours("reason_rejected", reason="late"): "0+10x60",
    ours("reason_rejected", "config", reason="old_news"): "3x60",
    flinks("numRestarts"): "0x50 1x9",
    flinks("numberOfFailedCheckpoints"): "0x50 1x9",
    flinks("numberOfCompletedCheckpoints"): "0+6x60",
    WATERMARK: "0+60000x60",
    ours("stamps_ahead_ms", "Source:_read_fixes"): "300x60",
    ours("moving_devices"): "60x60",
    ours("devices_in_fallback"): "2x60",
    ours("breaker_open"): "0x60",
    ours("dropouts"): "0+5x60",
    ours("outcome_corrections", outcome="confirmed"): "0+9x60",
    ours("outcome_corrections", outcome="corrected"): "0+1x60",
    **buckets("interpolation_latency_seconds", "0.5", 1),
    **buckets("recovery_drift_meters", "50", 1),
    **buckets("pipeline_latency_seconds", "0.5", 1),
    **buckets("confirmation_delay_seconds", "60", 1),
    **buckets("transitions_per_device_hour", "20", 1),
    **buckets("alerts_per_pair_hour", "5", 1),
}
STORIES = [
    (None, {}),
    ("JobMissing", {ours("devices"): "100x45 stale"}),
    ("Restarting", {flinks("numRestarts"): "0x50 1+1x9"}),
    ("CheckpointsFailing", {flinks("numberOfFailedCheckpoints"): "0x50 1+1x9"}),
    ("CheckpointsFailing", {flinks("numberOfCompletedCheckpoints"): "0+6x50 300x9"}),
    ("WatermarkStuck", {WATERMARK: "0+60000x50 3000000x9"}),
    ("WatermarkStuck", {WATERMARK: "-9223372036854775808x60"}),
    ("ClockAhead", {WATERMARK: "0+60000x50 9000000x9"}),
    ("ClockAhead", {ours("stamps_ahead_ms", "Source:_read_fixes"): "0x55 3600000-60000x4"}),
    ("LatencyHigh", slow("pipeline_latency_seconds", "0.5", "10")),
    ("ConfirmationSlow", slow("confirmation_delay_seconds", "60", "300")),
    ("Flapping", slow("transitions_per_device_hour", "20", "100")),
    ("AlertsFlapping", slow("alerts_per_pair_hour", "5", "20")),
    (None, slow("alerts_per_pair_hour", "5", "10")),
    (None, {ours("le_alerts_per_pair_hour_bucket", le=le): "7x60" for le in ("5", "+Inf")}),
    ("HeldFixesGrowing", {ours("held_fixes"): "200+100x60"}),
    (None, {ours("held_fixes"): "9000-100x60"}),
    ("FixesRejected", {ours("reason_rejected", reason="late"): "0+100x60"}),
    ("ConfigRejected", {ours("reason_rejected", "config", reason="first"): "_x55 1x5"}),
    ("ConfigRejected", {ours("reason_rejected", "config", reason="old_news"): "3x55 4x4"}),
    ("InternalError", {ours("reason_rejected", reason="internal_error"): "_x55 1x5"}),
    ("InternalError", {ours("reason_rejected", "cooldown", reason="internal_error"): "3x55 4x4"}),
    (None, {ours("reason_rejected", reason="internal_error"): "3x60"}),
    (None, {ours("reason_rejected", reason="internal_error"): "_x55 0x5"}),
    ("BreakerOpen", {ours("devices_in_fallback"): "2x57 30x2", ours("breaker_open"): "0x57 1x2"}),
    ("OutageUnguarded", {ours("devices_in_fallback"): "2x57 30x2"}),
    (None, {ours("devices_in_fallback"): "15x60", ours("moving_devices"): "19x60"}),
    ("DropoutsFrequent", {ours("dropouts"): "0+25x60"}),
    (None, {ours("moving_devices"): "0x60", ours("devices_in_fallback"): "0x60"}),
    ("InterpolationSlow", slow("interpolation_latency_seconds", "0.5", "10")),
    (
        "RecoveryDriftHigh",
        buckets("recovery_drift_meters", "500", 1) | buckets("recovery_drift_meters", "50", 0.1),
    ),
    ("CorrectionsHigh", {ours("outcome_corrections", outcome="corrected"): "0+4x60"}),
    (None, {ours("outcome_corrections", outcome=o): "0+0.1x60" for o in ("confirmed", "corrected")}),
]


def promtool(*arguments):
    if not shutil.which("promtool") and not os.environ.get("CI"):
        pytest.skip("promtool is not installed: it comes with Prometheus")
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_prometheus_accepts_its_configuration_and_rules():
    promtool("check", "config", FLINK_CONF / "prometheus.yml")
    promtool("check", "rules", FLINK_CONF / "alerts.yml")


@pytest.mark.parametrize(("alert", "trouble"), STORIES)
def test_each_trouble_sets_off_its_own_alert_and_no_other(alert, trouble, tmp_path):
    firing = [{"labels": f'{{alertname="Steadfence{alert}"}}', "value": 1}] if alert else []
    play(trouble, 'count by (alertname) (ALERTS{alertstate="firing"})', firing, tmp_path)


def test_warnings_are_recorded_by_reason(tmp_path):
    rule = "steadfence:device_warnings:rate5m"
    rate = {"labels": f'{rule}{{job_name="fleet",reason="clock_offset"}}', "value": 1}
    play({ours("reason_device_warnings", reason="clock_offset"): "0+60x60"}, rule, [rate], tmp_path)


def play(trouble, question, answer, tmp_path):
    story = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in (HEALTHY | trouble).items()],
        "promql_expr_test": [{"expr": question, "eval_time": "60m", "exp_samples": answer}],
    }
    plan = {
        "rule_files": [str(FLINK_CONF / "alerts.yml")],
        "group_eval_order": ["steadfence-figures", "steadfence-alerts"],
        "tests": [story],
    }
    YAML().dump(plan, tmp_path / "story.yml")
    promtool("test", "rules", tmp_path / "story.yml")


def test_every_alert_has_a_story_and_a_section_of_the_runbook():
    assert {f"Steadfence{alert}" for alert, _ in STORIES if alert} == set(ALERTS)
    sections = re.split(r"^## ", (PACKAGES / "docs/guides/runbook.md").read_text(), flags=re.MULTILINE)
    linked = {
        "docs/guides/runbook.md#" + text.splitlines()[0].lower().replace(" ", "-"): text for text in sections
    }
    for name, rule in ALERTS.items():
        assert name in linked[rule["annotations"]["runbook"]]
