"""The tests' broker and cluster, started for a benchmark."""

import re
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).resolve().parents[1]))

from job.cluster.rest import Cluster
from job.kafka_sources import PREPARED_LOG
from job.live import launch, live_configuration, remote_options
from job.live_settings import FlinkSettings
from job.private_api import remote_environment
from job.settings import SettingsFile
from tests.cluster.broker import Broker
from tests.cluster.flink_cluster import FlinkCluster


@contextmanager
def a_broker():
    with TemporaryDirectory(prefix="steadfence-") as folder:
        broker = Broker(folder).start()
        try:
            yield broker
        finally:
            broker.stop()


@contextmanager
def a_cluster(options=None):
    """Two TaskManagers, with the JVM's usual compiler and collector."""
    usual = {"env.java.opts.taskmanager": "-XX:+AlwaysPreTouch", "heartbeat.timeout": "120 s"}
    with (
        TemporaryDirectory(prefix="steadfence-") as folder,
        FlinkCluster(Path(folder, "home"), usual | (options or {})) as cluster,
    ):
        yield cluster


@contextmanager
def a_job(cluster, kafka, parallelism=1, checkpoint_s=10, origin=PREPARED_LOG):
    """By default its topics hold stamps from the near future, as a `Rig` logs them."""
    rest = Cluster(cluster.url)
    job_id = launch(
        SettingsFile(_kafka=kafka, _flink=FlinkSettings(cluster.url, checkpoint_s=checkpoint_s)),
        None,
        parallelism,
        origin=origin,
    )
    try:
        yield job_id
    finally:
        rest.cancel(job_id)


@contextmanager
def a_plain_job(cluster, checkpoint_s, add):
    """Some other job, with the live job's options. `add` puts it in an environment."""
    rest, settings = (
        Cluster(cluster.url),
        SettingsFile(_flink=FlinkSettings(cluster.url, checkpoint_s=checkpoint_s)),
    )
    env = remote_environment(live_configuration(settings, remote_options(rest, parallelism=1)))
    env.set_buffer_timeout(2)  # The live job flushes its own buffers.
    add(env)
    job_id = str(env.execute_async("plain").get_job_id())
    try:
        yield
    finally:
        rest.cancel(job_id)


def resident_mb(process):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024
