"""What silent devices cost a TaskManager, while fences are edited elsewhere. See benchmarks/README.md.

python benchmarks/sleepers.py [--devices N]
"""

import argparse
import os
import time
from pathlib import Path

from fleet import Fleet
from rig import Rig
from stack import a_broker, a_cluster, a_job, resident_mb

from job.cluster.rest import Cluster
from job.live_settings import HEARTBEAT_KEY
from tests.cluster.deployment import eventually
from udfs.config.messages import fence_message

HOUR_MS, SETTLE_S, MEASURED_S = 3_600_000, 20, 40


def cpu_s(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def idle(rig, cluster, stamp, seconds):
    """The busier TaskManager, and its share of a core. Each second, a fence far outside the town is edited."""
    before, began = {one: cpu_s(one) for one in cluster.task_managers}, time.monotonic()
    for second in range(seconds):
        now, far = stamp + second * 1000, rig.fleet.feature(4 * rig.fleet.fences, 50 + second)
        rig.log_config(fence_message(far["id"], [far]), now)
        rig.log("config", b"{}", HEARTBEAT_KEY, timestamp=now + 1000)
        rig.pass_time(now, 1)
    busier = max(before, key=cpu_s)
    return busier, (cpu_s(busier) - before[busier]) / (time.monotonic() - began)


def report(rig, cluster, job_id, stamp, devices):
    idle(rig, cluster, stamp, SETTLE_S)
    task_manager, share = idle(rig, cluster, stamp + SETTLE_S * 1000, MEASURED_S)
    rest = Cluster(cluster.url)
    # Flink answers from a cache, and refreshes that only when it is asked.
    eventually(
        lambda: [*rest.operator_metrics(job_id, "track", ["steadfence.devices"], "sum").values()] >= [devices]
    )
    print(
        f"{devices:>11,.0f} devices: {share:5.1%} of a core, {resident_mb(task_manager):,.0f} MB", flush=True
    )


def main(devices):
    """Each device reports once, and the job's time then moves on by an hour."""
    with a_broker() as broker, a_cluster({"taskmanager.memory.process.size": "2560m"}) as cluster:
        rig = Rig(broker, Fleet(devices=devices, every_s=100, seconds=100, dark_share=0), ahead_s=3600)
        with a_job(cluster, rig.kafka) as job_id:
            rig.load_fences(config_until=rig.start_ms - 200_000)
            report(rig, cluster, job_id, rig.start_ms - 100_000, 0)
            rig.config_reaches(asleep_ms := rig.start_ms + HOUR_MS)
            rig.log_fixes(rig.records)
            rig.reach(asleep_ms)
            report(rig, cluster, job_id, asleep_ms + 1000, devices)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--devices", type=int, default=1_000_000)
    main(parser.parse_args().devices)
