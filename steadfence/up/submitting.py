"""Starts `up`'s job where it left off. It gets ready while Kafka and Flink do, which `submit` would not."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir

from job.cluster.rest import POLL_S, Cluster
from job.errors import UserError
from job.jvm import prepare_jvm
from job.kafka.topics import ensure_topics
from job.private_api import start_guarded_jvm
from job.settings import read_settings
from steadfence.up.broker import answers
from steadfence.up.remembered import SETTINGS, push_new_settings
from steadfence.up.resuming import Resumption


def submit(folder: Path) -> None:
    settings = read_settings(folder / SETTINGS)
    cluster = Cluster(settings.flink.url)
    prepare_jvm(Path(gettempdir()))
    start_guarded_jvm()
    _wait_until(lambda: answers(settings.kafka))
    ensure_topics(settings.kafka)
    push_new_settings(folder, settings)
    _wait_until(lambda: cluster.job(settings.kafka.prefix) or cluster.free_slots())
    if not cluster.job(settings.kafka.prefix):
        Resumption(settings, folder).start_job()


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
