"""Stops a live job in the middle of `tests.state.fleet`'s story, and keeps what it left. Once for each state format:

python -m tests.cluster.keep_busy_savepoint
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
from tests.state import fleet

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
    # Inlined state is labelled with the folder that it was made in. Nothing reads the label.
    metadata = target / "savepoint/_metadata"
    metadata.write_bytes(metadata.read_bytes().replace(scratch.encode(), b"/" * len(scratch)))
    (target / "times.json").write_text(json.dumps(times) + "\n")
    for stream, records in published.items():
        lines = (json.dumps(record) + "\n" for record in sorted(records, key=lambda one: one["issued_at"]))
        (target / f"{stream}.jsonl").write_text("".join(lines))


def play(job, rest):
    (job.folder / "links.csv").write_text(fleet.LINKS)
    job.command("links", "push", "links.csv")
    job.command("submit")
    job_id, began_at = rest.running(job.prefix).id, (now_ms() // 1000 + 15) * 1000
    job.push(*fleet.fences(began_at))
    assert now_ms() < began_at, "the fences were not in force in time"
    for device_id, fix in fleet.fixes(began_at)[0]:
        time.sleep(max(0, fix.received_at - now_ms()) / 1000)
        fields = {"ts": to_iso(fix.ts), "lat": fix.lat, "lon": fix.lon, "accuracy_m": fix.accuracy_m}
        job.produce(json.dumps({"device_id": device_id} | fields).encode(), device_id)
    job.flush()
    time.sleep(0.5)  # for the job to read the last of them
    savepoint = rest.stop(job_id, None)
    return savepoint, {"began_at": to_iso(began_at), "stopped_by": to_iso(now_ms())}


if __name__ == "__main__":
    main()
