"""`steadfence watch`: runs beside the live job."""

import signal
import time
from functools import partial

from job.cluster.rest import Cluster
from job.settings import load_settings
from state_schemas.times import to_iso
from steadfence.cli.options import SettingsOption
from steadfence.cli.terminal import show

_PAUSE_S = 1


def watch(settings: SettingsOption = None) -> None:
    """Deliver webhooks, open the breaker in a mass outage, and widen the step under load. Runs until stopped."""
    from job.kafka.config_log import ConfigLog
    from steadfence.watch.gauges import read_gauges
    from steadfence.watch.guard import Guard
    from steadfence.webhooks.background import Stop, delivering

    stopping = Stop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    loaded = load_settings(settings)
    read = partial(read_gauges, Cluster(loaded.flink.url), loaded.kafka, loaded.watch)
    with delivering(loaded.kafka, loaded.webhooks, stopping, _say):
        guard = Guard(read, ConfigLog(loaded.kafka), loaded.watch, _say, needs_flink=not loaded.webhooks)
        while not stopping.is_set():
            time.sleep(_PAUSE_S)
            guard.look()
    _say("Stopped. The breaker and the step stay as they are.")


def _say(line: str) -> None:
    show([f"{to_iso(time.time_ns() // 1_000_000)} {line}"])
