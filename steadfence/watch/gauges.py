"""Reads the fleet's gauges and the job's back-pressure from Flink, if they can be believed."""

from job.cluster.rest import Cluster
from job.live_settings import KafkaSettings, WatchSettings
from steadfence.watch.decisions import Levels

_OPERATOR = "track"
_GAUGES = [
    f"steadfence.{name}" for name in ("moving_devices", "devices_in_fallback", "devices_recently_lost")
]


def read_gauges(cluster: Cluster, kafka: KafkaSettings, limits: WatchSettings) -> Levels | str:
    """A reading, or why there is none. A reason holds no figure, so it stays the same while it lasts."""
    job = cluster.job(kafka.prefix)
    if job is None:
        return f"No job named {kafka.prefix} is running."
    if job.state != "RUNNING":
        return f"The job is {job.state}."
    details = cluster.details(job.id)
    if any(vertex["tasks"]["RUNNING"] < vertex["parallelism"] for vertex in details["vertices"]):
        return "Some of the job's tasks are not running."
    if cluster.running_for_s(job.id, _OPERATOR) < limits.refill_s:
        return "The job has only just started or restored, and its gauges are filling."
    gauges = cluster.operator_metrics(job.id, _OPERATOR, _GAUGES, "sum")
    back_pressure = cluster.back_pressure(job.id)
    if len(gauges) < len(_GAUGES) or back_pressure is None:
        return "The JobManager has not fetched the job's metrics."
    # Without heartbeats, a partition that falls quiet holds time back until it counts as idle.
    max_lag_s = limits.max_lag_s + (0 if kafka.heartbeat_ms else kafka.idle_s)
    # The gauges describe the fleet at the job's own time, and a record that is pushed acts at ours.
    watermark = cluster.watermark(job.id, _OPERATOR)
    if watermark is None or details["now"] - watermark > max_lag_s * 1000:
        return "The job is far behind the clock, or the JobManager's copy of its metrics is."
    moving, in_fallback, recently_lost = (round(gauges[gauge]) for gauge in _GAUGES)
    return Levels(moving, in_fallback, recently_lost, back_pressure)
