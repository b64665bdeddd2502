"""Starts `up`'s job from its newest state. It gets ready while Kafka and Flink do, which `submit` would not."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir

from job import live
from job.cluster.rest import POLL_S, Cluster
from job.errors import UserError
from job.jvm import prepare_jvm
from job.private_api import jvm
from job.settings import read_settings
from steadfence.up.broker import answers
from steadfence.up.saved import Saved


def submit(folder: Path) -> None:
    settings = read_settings(folder / "settings.toml")
    cluster = Cluster(settings.flink.url)
    prepare_jvm(Path(gettempdir()))
    jvm()
    _wait_until(lambda: answers(settings.kafka))
    # A first start that was cut short may have left output, of which none was committed.
    live.prepare_topics(settings, restoring=False, start_empty=True)
    _wait_until(lambda: cluster.job(settings.kafka.prefix) or cluster.free_slots())
    if not cluster.job(settings.kafka.prefix):
        newest = Saved(folder).newest()
        print(f"Starting from {newest or 'nothing'}", flush=True)
        live.launch(settings, str(newest) if newest else None, parallelism=1)


def _wait_until(is_so: Callable[[], object]) -> None:
    while True:
        with suppress(UserError):
            if is_so():
                return
        time.sleep(POLL_S)


if __name__ == "__main__":
    try:
        submit(Path(sys.argv[1]))
    except UserError as error:
        sys.exit(str(error))
