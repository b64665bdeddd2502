"""Stops a live job in the middle of `tests.state.households`, and keeps what it left and what follows from that.

Once for each state format: python -m tests.cluster.keep_busy_savepoint
"""

import json
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from job.cluster.rest import Cluster
from state_schemas.codec import FORMAT
from state_schemas.times import to_iso
from tests.cluster.broker import Broker
from tests.cluster.deployment import Deployment, now_ms
from tests.cluster.flink_cluster import FlinkCluster
from tests.state import fleet, households
from tests.state.carrying_on import keep_what_follows, restore, without_folder

ONE_FILE = 'options = {"execution.checkpointing.data-inline-threshold" = "1 mb"}'


def main():
    target = fleet.KEPT.with_name(f"busy-{FORMAT}")
    target.mkdir()
    with TemporaryDirectory() as scratch, FlinkCluster(Path(scratch, "flink")) as cluster:
        broker = Broker(Path(scratch, "broker")).start()
        try:
            job = Deployment(Path(scratch), broker, cluster, "busy", tracking=fleet.SETTINGS, flink=ONE_FILE)
            savepoint, times = play(job, Cluster(cluster.url))
            job.command("archive", "archive")
            published = {stream: job.stream(stream) for stream in ("events", "proximity", "alerts")}
        finally:
            broker.stop()
        shutil.copytree(savepoint.removeprefix("file:"), target / "savepoint")
        shutil.copy(job.folder / "archive/config.jsonl", target)
    metadata = target / "savepoint/_metadata"
    metadata.write_bytes(without_folder(metadata.read_bytes(), scratch))
    (target / "times.json").write_text(json.dumps(times) + "\n")
    for stream, records in published.items():
        lines = (json.dumps(record) + "\n" for record in sorted(records, key=lambda one: one["issued_at"]))
        (target / f"{stream}.jsonl").write_text("".join(lines))
    with TemporaryDirectory() as scratch:
        keep_what_follows(restore(target, households.trips(), Path(scratch), households.removals), target)


def play(job, rest):
    def push(kind, text):
        (job.folder / f"{kind}.csv").write_text(text)
        job.command(kind, "push", f"{kind}.csv")

    push("links", households.LINKS)
    push("devices", households.ROSTER)
    job.command("submit")
    job_id, began_at = rest.running(job.prefix).id, (now_ms() // 1000 + 25) * 1000
    job.push(*households.fences(began_at))
    push("appointments", households.appointments(began_at))
    assert now_ms() < began_at, "the fences and appointments were not in force in time"
    for device_id, fix in fleet.fixes(households.trips(), began_at)[0]:
        time.sleep(max(0, fix.received_at - now_ms()) / 1000)
        job.produce(json.dumps(households.as_message(device_id, fix)).encode(), device_id)
    job.flush()
    time.sleep(0.5)  # for the job to read the last of them
    savepoint = rest.stop(job_id, None)
    return savepoint, {"began_at": to_iso(began_at), "stopped_by": to_iso(now_ms())}


if __name__ == "__main__":
    main()
