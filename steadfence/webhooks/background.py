"""Gives each webhook a thread, so that neither an endpoint nor Flink can hold up anything else."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Thread

from job.kafka.topics import ensure_topics
from job.live_settings import KafkaSettings, Webhook
from steadfence.webhooks.delivery import FLUSH_S, GRACE_S, SOURCES, deliver

_STOP_S = GRACE_S + FLUSH_S + 2


class Stop:
    """Not a `threading.Event`: a signal that came while its lock was held would deadlock the handler."""

    def __init__(self) -> None:
        self._is_set = False

    def set(self) -> None:
        self._is_set = True

    def is_set(self) -> bool:
        return self._is_set


@contextmanager
def delivering(
    kafka: KafkaSettings, hooks: dict[str, Webhook], stopping: Stop, say: Callable[[str], None]
) -> Iterator[None]:
    """A webhook that cannot go on sets `stopping`, and its error is raised on the way out."""
    errors: list[Exception] = []

    def run(name: str) -> None:
        def say_of_it(line: str) -> None:
            say(f"The {name} webhook: {line}")

        try:
            say_of_it(f"Delivering from {kafka.topic(SOURCES[name][0])}.")
            asyncio.run(deliver(kafka, name, hooks[name], stopping.is_set, say_of_it))
        except Exception as error:
            errors.append(error.exceptions[0] if isinstance(error, ExceptionGroup) else error)
            stopping.set()

    if hooks:
        ensure_topics(kafka, [*(SOURCES[name][0] for name in hooks), "undelivered"])
    # Daemons, because a consumer that closes while Kafka is away waits for it.
    threads = [Thread(target=run, args=[name], daemon=True) for name in hooks]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        deadline = time.monotonic() + _STOP_S
        for thread in threads:
            thread.join(deadline - time.monotonic())
    if errors:
        raise errors[0]
