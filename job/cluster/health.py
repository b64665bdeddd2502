"""What Flink says of the live job, and whether that is healthy."""

import time

from msgspec import Struct

from job.cluster.rest import Cluster, Job, root_cause
from job.cluster.savepoints import real_path

LEAST_STALE_CHECKPOINT_S = 60
MOST_AHEAD_S = 10
INTERNAL_ERROR = "internal_error"
_GONE = "Input is gone"
"""How `steadfence.Gaps` begins its complaint."""
_METRICS_FETCH_S = 1.5


class Vitals(Struct, kw_only=True):
    state: str
    job_id: str | None = None
    age_s: float = 0
    restarts: int = 0
    recovering: bool = False
    """It has failed, and has completed no checkpoint since."""
    last_failure: str | None = None
    tasks_waiting: int = 0
    lag_s: float | None = None
    ahead_s: float = 0
    """How far the latest stamp that was read, or the watermark, is ahead of the clock."""
    had_internal_error: bool = False
    """Since the last restart."""
    compiled: bool | None = None
    """Whether every TaskManager runs the compiled logic. None until they have said."""
    checkpoint: str | None = None
    checkpoint_age_s: float | None = None
    checkpoint_interval_s: float | None = None


def read_vitals(cluster: Cluster, name: str) -> Vitals:
    """Of the job that is running, or else of the last one that ended."""
    job = cluster.job(name) or next(iter(cluster.jobs(name)), None)
    if job is None:
        return Vitals(state="ABSENT")
    failures = cluster.failures(job.id)
    vitals = Vitals(
        state=job.state, job_id=job.id, last_failure=root_cause(failures[0]) if failures else None
    )
    if job.state in ("RUNNING", "RESTARTING"):
        _read_metrics(cluster, job, vitals)
    details = cluster.details(job.id)
    # Ages are by the JobManager's clock, which this machine's may not match.
    now = details["now"]
    vitals.age_s = (now - job.started_at) / 1000
    vitals.tasks_waiting = sum(v["parallelism"] - v["tasks"]["RUNNING"] for v in details["vertices"])
    vitals.checkpoint_interval_s = cluster.checkpoint_interval_s(job.id)
    latest = (cluster.checkpoints(job.id) or {}).get("latest", {})
    saved = [latest[kind] for kind in ("completed", "savepoint") if latest.get(kind)]
    saved_at = 0
    if saved:
        newest = max(saved, key=lambda checkpoint: checkpoint["id"])
        saved_at = newest["latest_ack_timestamp"]
        vitals.checkpoint = newest["external_path"] and real_path(newest["external_path"])
        vitals.checkpoint_age_s = max(0, now - saved_at) / 1000
    vitals.recovering = details["timestamps"]["RESTARTING"] > saved_at
    return vitals


def _read_metrics(cluster: Cluster, job: Job, vitals: Vitals) -> None:
    # The JobManager fetches metrics only when asked, and answers with those of the time before.
    cluster.restarts(job.id)
    time.sleep(_METRICS_FETCH_S)
    vitals.restarts = cluster.restarts(job.id)
    vitals.ahead_s = cluster.highest(job.id, "steadfence.stamps_ahead_ms") / 1000
    vitals.had_internal_error = cluster.highest(job.id, f"steadfence.reason.{INTERNAL_ERROR}.rejected") > 0
    if said := cluster.operator_metrics(job.id, "track", ["steadfence.runs_compiled"], "min"):
        vitals.compiled = min(said.values()) > 0
    if watermark := cluster.watermark(job.id, "track"):
        lag_s = (cluster.details(job.id)["now"] - watermark) / 1000
        vitals.lag_s, vitals.ahead_s = max(0, lag_s), max(vitals.ahead_s, -lag_s)


def problems_of(vitals: Vitals, max_lag_s: float) -> list[str]:
    if vitals.state == "ABSENT":
        return ["The cluster has no job of this name."]
    problems = []
    _, gone, gaps = (vitals.last_failure or "").partition(_GONE)
    # A job that stands at a gap never has a watermark.
    if gone and (vitals.recovering or vitals.lag_s is None):
        problems.append(gone + gaps)
    if vitals.state != "RUNNING":
        return [f"The job is {vitals.state}.", *problems]
    if vitals.tasks_waiting:
        problems.append(f"Tasks that are not running: {vitals.tasks_waiting}. Is a TaskManager missing?")
    if vitals.recovering:
        problems.append("The job is restarting: it has completed no checkpoint since it last failed.")
    # What a job has never had is as stale as the job is old.
    checkpoint_age_s = vitals.age_s if vitals.checkpoint_age_s is None else vitals.checkpoint_age_s
    if checkpoint_age_s > max(LEAST_STALE_CHECKPOINT_S, 3 * (vitals.checkpoint_interval_s or 0)):
        problems.append(f"No checkpoint has completed for {checkpoint_age_s:,.0f} s, so no output commits.")
    if vitals.lag_s is None:
        if vitals.age_s > max_lag_s:
            problems.append("The job has no watermark, so no deadline fires.")
    elif vitals.lag_s > max_lag_s:
        problems.append(f"The watermark is {vitals.lag_s:,.0f} s behind the clock.")
    if vitals.ahead_s > MOST_AHEAD_S:
        problems.append(
            f"Input is stamped {vitals.ahead_s:,.0f} s ahead of the clock, and waits until then. "
            "A broker's clock is wrong, or was."
        )
    return problems


def logic_problems(vitals: Vitals, by_reason: dict[str, int], complete: bool) -> list[str]:
    """From the last hour's rejects. If there were too many to read, the job's own count fills in."""
    if by_reason.get(INTERNAL_ERROR) or (vitals.had_internal_error and not complete):
        return [
            f"A fault in the job's logic has set records aside: see {INTERNAL_ERROR} in the rejected topic."
        ]
    return []
