"""One TaskManager against two, the size of state, and a regional outage. See benchmarks/README.md.

python benchmarks/cluster.py
"""

import json
import threading
from pathlib import Path

from fleet import Fleet
from rig import Rig
from stack import a_broker, a_cluster, a_job, resident_mb

from job.cluster.rest import Cluster
from state_schemas.times import from_iso

OUTAGE = range(400, 1000)


def task_managers(broker, cluster):
    rates = []
    for parallelism in (1, 2):
        rig = Rig(broker, Fleet(seconds=400), partitions=parallelism)
        with a_job(cluster, rig.kafka, parallelism):
            rates.append(rig.feed_product(longest_s=120))
        print(
            f"{parallelism} TaskManagers {rates[-1]:8,.0f} fixes/s {rates[-1] / rates[0]:5.2f} ×", flush=True
        )


def outage(broker, cluster):
    fleet = Fleet(seconds=OUTAGE.stop + 100, outage=OUTAGE)
    rig, rest = Rig(broker, fleet), Cluster(cluster.url)
    with a_job(cluster, rig.kafka) as job_id:
        rig.load_fences()
        threading.Thread(target=rig.log_fixes, args=[rig.records]).start()
        marks = {}
        for wall_s, value in rig.published("signal", prompt=True):
            tens = (from_iso(json.loads(value)["issued_at"]) - rig.start_ms) // 10_000 * 10
            if tens not in marks:
                marks[tens] = wall_s, sum(map(resident_mb, cluster.task_managers))
            if tens >= fleet.seconds - 10:
                break
        checkpoint = rest.checkpoints(job_id)["latest"]["completed"]
        savepoint = Path(rest.savepoint(job_id, None).removeprefix("file:"))
    during = [tens for tens in marks if tens >= OUTAGE.start and tens + 10 in marks]
    slowest_s = max(marks[tens + 10][0] - marks[tens][0] for tens in during)
    before_mb = max(mb for tens, (_, mb) in marks.items() if tens < OUTAGE.start)
    print(f"The outage's slowest 10 s took {slowest_s:.1f} s")
    print(f"Memory grew by {max(mb for _, mb in marks.values()) - before_mb:.0f} MB")
    saved = sum(path.stat().st_size for path in savepoint.iterdir())
    print(
        f"A savepoint has {saved / 2**20:.0f} MB: {saved / fleet.devices / 1024:.1f} KB a device, with the fences"
    )
    print(
        f"A checkpoint has {checkpoint['state_size'] / 2**20:.0f} MB, of which "
        f"{checkpoint['checkpointed_size'] / 2**20:.0f} MB are new, and takes {checkpoint['end_to_end_duration']} ms"
    )


if __name__ == "__main__":
    with a_broker() as broker:
        with a_cluster() as cluster:
            task_managers(broker, cluster)
        # So small a budget is full before the outage, and the heap is touched at the start. What grows is the rest.
        with a_cluster({"taskmanager.memory.managed.size": "48m"}) as cluster:
            outage(broker, cluster)
