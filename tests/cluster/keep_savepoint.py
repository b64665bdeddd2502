"""Takes the small savepoint that the tests keep, once for each state format:

python -m tests.cluster.keep_savepoint
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from state_schemas.codec import FORMAT
from tests.cluster.broker import Broker
from tests.cluster.deployment import Deployment
from tests.cluster.flink_cluster import FlinkCluster
from tests.state.carrying_on import without_folder
from tests.story import circle

PREFIX = "kept"
KEPT = Path(__file__).parents[1] / "state/savepoint-1/savepoint"


def main():
    target = KEPT.parents[1] / f"savepoint-{FORMAT}"
    target.mkdir()
    with TemporaryDirectory() as scratch, FlinkCluster(Path(scratch, "flink")) as cluster:
        broker = Broker(Path(scratch, "broker")).start()
        try:
            job = Deployment(Path(scratch), broker, cluster, PREFIX)
            job.push(circle(kept=True))
            job.command("submit")
            job.park("van", 0)
            (target / "visit_id").write_text(job.await_event("van", "enter")["visit_id"] + "\n")
            shutil.copytree(job.stop().removeprefix("file:"), target / "savepoint")
            metadata = target / "savepoint/_metadata"
            metadata.write_bytes(without_folder(metadata.read_bytes(), scratch))
        finally:
            broker.stop()


if __name__ == "__main__":
    main()
