"""`steadfence watch`: runs beside the live job."""

import signal
import time
from contextlib import ExitStack
from functools import partial

from job.cluster.rest import Cluster
from job.settings import load_settings
from state_schemas.times import to_iso
from steadfence.cli.options import SettingsOption
from steadfence.cli.terminal import show


def watch(settings: SettingsOption = None) -> None:
    """Deliver webhooks and notifications, write to PostgreSQL, and guard the job in an outage or under load."""
    from job.kafka.config_log import ConfigLog
    from steadfence.watch.gauges import read_gauges
    from steadfence.watch.guard import Guard
    from steadfence.webhooks.background import Stop, delivering
    from steadfence.webhooks.senders import senders_in

    stopping = Stop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    loaded = load_settings(settings)
    read = partial(read_gauges, Cluster(loaded.flink.url), loaded.kafka, loaded.watch)
    senders, postgres = senders_in(loaded), loaded.postgres
    with ExitStack() as stack:
        stack.enter_context(delivering(loaded.kafka, senders, stopping, _say))
        if postgres:
            from steadfence.postgres.background import copying

            stack.enter_context(copying(loaded, postgres, stopping, _say))
        guard = Guard(
            read, ConfigLog(loaded.kafka), loaded.watch, _say, needs_flink=not (senders or postgres)
        )
        due_at = time.monotonic() + 1
        while not stopping.is_set():
            time.sleep(0.25)
            if time.monotonic() >= due_at:
                due_at = guard.look() + time.monotonic()
    _say("Stopped. The breaker and the step stay as they are.")


def _say(line: str) -> None:
    show([f"{to_iso(time.time_ns() // 1_000_000)} {line}"])
