"""One sender's loop: from its topic to its endpoint, or else to the `undelivered` topic. Nothing in it blocks."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing, closing
from functools import partial

from confluent_kafka import KafkaError, KafkaException

from job.errors import UserError
from job.kafka.clients import explained
from job.live_settings import KafkaSettings
from steadfence.webhooks.courier import Courier
from steadfence.webhooks.inbox import TopicReader
from steadfence.webhooks.letters import Letter, letter_of
from steadfence.webhooks.parking import Parking
from steadfence.webhooks.senders import Sender, Table
from steadfence.webhooks.tally import TroubleLog

GRACE_S, FLUSH_S = 3, 2
_TICK_S = 0.02


async def deliver(
    kafka: KafkaSettings,
    sender: Sender,
    hook: Table,
    is_stopping: Callable[[], bool],
    say: Callable[[str], None],
) -> None:
    topic, tally = kafka.topic(sender.stream), TroubleLog(say)

    def complain(doing: str, error: KafkaError) -> None:
        try:
            with explained(kafka, doing):
                raise KafkaException(error)
        except UserError as explanation:
            tally.trouble(str(explanation))

    unread = partial(complain, f"read the topic {topic} of")
    unwritten = partial(complain, f"write to the topic {kafka.topic('undelivered')} of")
    inbox = TopicReader(kafka, topic, sender.group(kafka), sender.wants, lambda: courier.drop_all(), unread)
    with closing(inbox):
        parking = Parking(kafka, sender.name, tally, inbox.settle, unwritten)
        async with aclosing(sender.receiver(kafka, hook)) as endpoint, asyncio.TaskGroup() as tasks:
            courier = Courier(hook, endpoint, tasks, tally, inbox.settle, parking.park)
            while not is_stopping():
                for logged in inbox.take():
                    if isinstance(letter := letter_of(logged, hook.stale_s, time.time()), Letter):
                        courier.send(letter)
                    else:
                        parking.park(logged, "unreadable", letter)
                parking.tend()
                tally.report(time.monotonic())
                await asyncio.sleep(0 if inbox.is_behind else _TICK_S)
            await courier.finish(GRACE_S)
        parking.flush(FLUSH_S)
        tally.flush()
