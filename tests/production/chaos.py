"""One run of the live job in application mode, in which its parts are killed at random moments."""

import math
import random
import sys
import time
from contextlib import closing, suppress
from types import SimpleNamespace

from confluent_kafka import TopicPartition

from job.cluster.rest import Cluster
from job.errors import UserError
from job.kafka.clients import connect
from job.kafka.config_log import ConfigLog, latest_settings
from job.kafka.logged_config import releases_in
from job.kafka.published import COMPARED
from tests.cluster.deployment import PARTITIONS, Deployment, eventually, now_ms
from tests.production.parts import AWS, S3, Application, Brokers, Processes
from tests.production.registry import Registry, framed
from tests.story import HOME, circle

VANS = 8
_CHECK_FOR_GAPS = """
import pathlib, sys
from job.cluster.storage import reach
from job.jvm import prepare_jvm
from job.kafka_sources import checked_origin
from job.settings import read_settings

settings = read_settings(pathlib.Path("live.toml"))
prepare_jvm(pathlib.Path.cwd())
reach(sys.argv[1], settings.flink)
checked_origin(settings.kafka, sys.argv[1], {})
"""


def run(folder, seed, rounds, say=print):
    """Each round kills the leading JobManager, a partition's leader and the transaction coordinator, in any order."""
    rng, seen, began = random.Random(seed), SimpleNamespace(), time.monotonic()
    with closing(Processes(folder)) as processes, Registry() as registry:
        brokers, s3 = Brokers(processes), S3(processes)
        flink = Application(processes, s3)
        s3.make_bucket("state")
        brokers.admit("chaos")
        options = "".join(f'"{key}" = "{value}"\n' for key, value in s3.options.items())
        job = Deployment(
            folder, brokers, flink, "chaos", flink=f"[flink.options]\n{options}{registry.settings()}"
        )
        Deployment.unchecked.remove(job)
        job.environment |= AWS

        def send_avro(device_id, x, schema=1):
            lon, lat = HOME.lonlat(x, 0)
            job.produce(framed(schema, device_id, now_ms(), lat, lon), device_id)

        def traffic(seconds):
            for n in range(VANS):
                (send_avro if n % 2 else job.send)(f"van-{n}", 250 * math.sin(seconds / (4 + n) + n))

        def note(what):
            say(f"{time.monotonic() - began:5.0f} s  {what}")

        def await_output():
            job.park(witness := f"witness-{now_ms()}", 0)
            eventually(
                lambda: processes.require_all_running() or job.stream("events", device_id=witness), 240
            )

        def has_checkpoint():
            processes.require_all_running()
            with suppress(UserError):
                return Cluster(flink.url).completed_checkpoints(Cluster(flink.url).running("chaos").id)

        job.push(circle(dwell_s=5))
        flink.start(folder, job.environment)
        eventually(has_checkpoint, 240)
        note("running")
        victims = {
            "the leading JobManager": flink.leader,
            "a partition's leader": lambda: brokers.leader_of(
                job.kafka.topic(rng.choice(["fixes", "events"])), rng.randrange(PARTITIONS)
            ),
            "the transaction coordinator": lambda: brokers.leader_of("__transaction_state", 0),
        }
        with job.feeding(traffic):
            await_output()
            seen.savepoint = job.command("savepoint").strip()
            (folder / "later.toml").write_text("settle_s = 4\n" + (folder / "live.toml").read_text())
            job.command("settings", "push", "--settings", "later.toml")
            for role in (role for _ in range(rounds) for role in rng.sample(list(victims), 3)):
                time.sleep(rng.uniform(0, 3))
                processes.kill(name := victims[role]())
                note(f"killed {role}, {name}")
                time.sleep(rng.uniform(0, 10))
                processes.start(name)
                await_output()
                eventually(brokers.are_in_sync)
                note("output flows again")
            registry.is_down = True
            send_avro("held back", 0, schema=2)
            seen.held_back = eventually(
                lambda: "schema" in str(failure := job.status()["last_failure"]) and failure
            )
            registry.is_down = False
            job.await_event("held back", "enter")
            until = job.await_time()
            note("the registry is back")
        seen.replay = job.attempt(
            "replay", "--from-savepoint", seen.savepoint, "--until", until, "--out", "again", "--compare"
        )
        seen.published = {stream: job.stream(stream) for stream in (*COMPARED, "rejected")}
        log = ConfigLog(job.kafka)
        seen.settle_s, seen.starts = (
            latest_settings(log).settings.settle_s,
            len(releases_in(log.entries("release"))),
        )
        admin = connect(job.kafka)
        for answer in admin.delete_records([TopicPartition(job.kafka.topic("fixes"), 0, -1)]).values():
            answer.result()
        seen.gap = job.attempt("-c", _CHECK_FOR_GAPS, seen.savepoint, program=sys.executable).stdout
        note("replayed")
    return seen
