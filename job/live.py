"""Starts the live job, after making sure that it is safe to."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from py4j.protocol import Py4JError
from pyflink.common import Configuration
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.util.exceptions import JavaException

from job.cluster.rest import ENDED, POLL_S, Cluster, root_cause
from job.cluster.storage import pointer_to, reach
from job.errors import UserError
from job.graph import JOB_OPTIONS
from job.jvm import prepare_jvm
from job.kafka.config_log import push_settings
from job.kafka.topics import check_heartbeats, check_outputs, ensure_topics, has_output, partitions_of
from job.kafka_graph import add_live_job
from job.kafka_sources import Origin, checked_origin
from job.private_api import has_recovered_a_job, remote_environment, savepoint_of
from job.release_log import NotStarted, logged_start
from job.settings import SettingsFile
from udfs.flink.release import STALE_CODE

_LAST_STATE = "KUBERNETES_OPERATOR_LAST_STATE"
"""The Kubernetes operator gives this as the savepoint when the job is to go on from its newest checkpoint."""

LIVE_OPTIONS = {
    # A checkpoint stops the job while whatever is still in memory is written, and compressing that takes twice as long.
    "state.backend.rocksdb.writebuffer.size": "3m",
    "state.backend.rocksdb.compression.per.level": "NO_COMPRESSION;NO_COMPRESSION;LZ4_COMPRESSION",
    "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
}


def prepare_topics(settings: SettingsFile, restoring: bool, start_empty: bool) -> None:
    kafka = settings.kafka
    ensure_topics(kafka)
    if not restoring and not start_empty and has_output(kafka):
        raise UserError(
            f"{kafka.topic('events')} already holds events. Starting with no state would enter every parked "
            "device again. Resume with --from-savepoint (a retained checkpoint will do), or add --start-empty."
        )
    check_heartbeats(kafka)
    check_outputs(kafka)
    push_settings(kafka, settings.tracking)


def live_configuration(settings: SettingsFile, options: dict[str, str]) -> Configuration:
    flink = settings.flink
    chosen = {
        "execution.checkpointing.interval": f"{round(flink.checkpoint_s * 1000)} ms",
        "execution.checkpointing.dir": flink.checkpoints,
        "execution.checkpointing.savepoint-dir": flink.savepoints,
    }
    configuration = Configuration()
    for key, value in (LIVE_OPTIONS | chosen | flink.options | JOB_OPTIONS | options).items():
        if value is not None:
            configuration.set_string(key, value)
    return configuration


def start(env: StreamExecutionEnvironment, settings: SettingsFile, origin: Origin) -> str:
    """Call this within `logged_start`."""
    try:
        add_live_job(env, settings.kafka, len(partitions_of(settings.kafka, "fixes")), origin)
        return str(env.execute_async(settings.kafka.prefix).get_job_id())
    except (Py4JError, JavaException) as error:
        raise _refusal(error) from None


def _refusal(error: Exception) -> NotStarted:
    return NotStarted(f"Flink refused the job: {root_cause(str(error))}")


def require_stopped(settings: SettingsFile) -> None:
    name = settings.kafka.prefix
    if running := Cluster(settings.flink.url).job(name):
        raise UserError(
            f"{name} is already {running.state} as job {running.id}. Run `steadfence stop` first."
        )


def submit(
    settings: SettingsFile,
    savepoint: str | None,
    start_empty: bool,
    parallelism: int,
    accepted: dict[str, int],
) -> str:
    """Returns the job's id once its first checkpoint is done."""
    require_stopped(settings)
    cluster = Cluster(settings.flink.url)
    if (free := cluster.free_slots()) < parallelism:
        raise UserError(
            f"A parallelism of {parallelism} needs as many free slots, and {cluster.url} has {free}. "
            "Start more TaskManagers, or lower --parallelism."
        )
    prepare_topics(settings, savepoint is not None, start_empty)
    return launch(settings, savepoint, parallelism, accepted)


def start_under_flink_run(settings: SettingsFile, start_empty: bool, accepted: dict[str, int]) -> None:
    """Flink's own client, or a JobManager in application mode, has chosen the cluster and the savepoint."""
    env = StreamExecutionEnvironment.get_execution_environment(live_configuration(settings, {}))
    # After a failover, Flink runs all this again, and any exception would end the job that it has just recovered.
    if has_recovered_a_job(env):
        print(f"{settings.kafka.prefix} was recovered after a failover, and goes on as it was.")
        return
    savepoint = savepoint_of(env)
    prepare_topics(settings, savepoint is not None, start_empty)
    if savepoint == _LAST_STATE:
        origin = Origin({}, accepted)  # Its readers check for gaps as they start.
    else:
        reach(savepoint, settings.flink)
        origin = checked_origin(settings.kafka, savepoint, accepted)
    with logged_start(settings.kafka, savepoint):
        start(env, settings, origin)


def remote_options(cluster: Cluster, parallelism: int) -> dict[str, str]:
    address, own = urlsplit(cluster.url), cluster.config()
    return {
        "execution.target": "remote",
        "execution.attached": "false",
        "rest.address": address.hostname or "",
        "rest.port": str(address.port or {"http": 80, "https": 443}[address.scheme]),
        "security.ssl.rest.enabled": str(address.scheme == "https"),
        "parallelism.default": str(parallelism),
        # The job's options are the client's, and it is the cluster that knows where its Python is.
        **{key: own[key] for key in ("python.executable", "python.pythonpath") if key in own},
    }


def launch(
    settings: SettingsFile,
    savepoint: str | None,
    parallelism: int,
    accepted: dict[str, int] | None = None,
    origin: Origin | None = None,
) -> str:
    cluster = Cluster(settings.flink.url)
    options = remote_options(cluster, parallelism)
    if savepoint:
        options["execution.state-recovery.path"] = pointer_to(savepoint)
    with TemporaryDirectory(prefix="steadfence-") as folder:
        prepare_jvm(Path(folder))
        try:
            env = remote_environment(live_configuration(settings, options))
        except (Py4JError, JavaException) as error:
            raise _refusal(error) from None
        reach(savepoint, settings.flink)
        origin = origin or checked_origin(settings.kafka, savepoint, accepted or {})
        with logged_start(settings.kafka, savepoint):
            job_id = start(env, settings, origin)
            _await_first_checkpoint(cluster, job_id)
    return job_id


def _await_first_checkpoint(cluster: Cluster, job_id: str) -> None:
    """A job that cannot start would restart for ever, so it is cancelled. It has committed nothing."""
    while not cluster.completed_checkpoints(job_id):
        if (failures := cluster.failures(job_id)) or cluster.state(job_id) in ENDED:
            cluster.cancel(job_id)
            cause = root_cause(failures[-1]) if failures else "it ended"
            if STALE_CODE in cause:
                cause = f"{STALE_CODE}. Install this release on every TaskManager, and restart them."
            raise NotStarted(f"The job could not start, and was cancelled: {cause}")
        time.sleep(POLL_S)
