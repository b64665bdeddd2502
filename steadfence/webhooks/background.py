"""Gives each sender a thread, so that neither an endpoint nor Flink can hold up anything else."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Thread

from job.kafka.topics import ensure_topics
from job.live_settings import KafkaSettings
from steadfence.webhooks.delivery import FLUSH_S, GRACE_S, deliver
from steadfence.webhooks.senders import Sender, Table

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
    kafka: KafkaSettings, hooks: dict[Sender, Table], stopping: Stop, say: Callable[[str], None]
) -> Iterator[None]:
    """A sender that cannot go on sets `stopping`, and its error is raised on the way out."""
    errors: list[Exception] = []

    def run(sender: Sender) -> None:
        def say_of_it(line: str) -> None:
            say(f"{sender.title}: {line}")

        try:
            say_of_it(f"Delivering from {kafka.topic(sender.stream)}.")
            asyncio.run(deliver(kafka, sender, hooks[sender], stopping.is_set, say_of_it))
        except Exception as error:
            errors.append(error.exceptions[0] if isinstance(error, ExceptionGroup) else error)
            stopping.set()

    if hooks:
        ensure_topics(kafka, {*(sender.stream for sender in hooks), "undelivered"})
    # Daemons, because a consumer that closes while Kafka is away waits for it.
    threads = [Thread(target=run, args=[sender], daemon=True) for sender in hooks]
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
