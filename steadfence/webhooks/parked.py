"""What a sender has parked, and sending it again."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import aclosing, closing
from math import inf

import msgspec
from confluent_kafka import Consumer, Message, TopicPartition

from job.kafka.clients import client_config, explained
from job.kafka.config_log import ConfigLog
from job.kafka.logged_config import edits_in
from job.kafka.reading import committed_offsets, offsets_after, records_of
from job.live_settings import KafkaSettings
from state_schemas.outputs import Rejected
from state_schemas.times import BEGINNING_OF_TIME, from_iso
from steadfence.erased import Erased, is_before
from steadfence.webhooks.letters import Letter, Logged, letter_of
from steadfence.webhooks.senders import Sender, Table


def parked_by(
    kafka: KafkaSettings, sender: Sender, since: int = BEGINNING_OF_TIME
) -> Iterator[tuple[Message, Rejected]]:
    """Those that have not been sent again."""
    done = committed_offsets(kafka, "undelivered", _group(kafka, sender))
    for number, start in offsets_after(kafka, "undelivered", since).items():
        for message in records_of(kafka, "undelivered", number, max(start, done.get(number, 0))):
            try:
                parked = msgspec.json.decode(message.value() or b"", type=Rejected)
            except ValueError:
                continue
            # Release 0.2.0 did not name the sender, but it had only one webhook for each topic.
            is_unnamed_own = sender.is_webhook and parked.origin.startswith(f"{kafka.topic(sender.stream)}:")
            named = dict(message.headers() or ()).get("sender")
            if named == sender.name.encode() or (named is None and is_unnamed_own):
                yield message, parked


def resend(kafka: KafkaSettings, sender: Sender, table: Table) -> tuple[Counter[str], str | None]:
    """Counts what became of them. It stops at the first failure that may pass, and says what that was."""
    erased, counts = Erased(edits_in(ConfigLog(kafka).entries("forget", "release"))), Counter[str]()
    own = {"group.id": _group(kafka, sender), "enable.auto.commit": False}

    async def send_all(consumer: Consumer) -> str | None:
        async with aclosing(sender.receiver(kafka, table)) as receiver:
            for message, parked in parked_by(kafka, sender):
                letter = letter_of(
                    Logged(parked.origin, 0, 0, message.key() or b"", parked.record.encode()), inf, 0
                )
                if not isinstance(letter, Letter):
                    counts["unreadable"] += 1
                elif _is_forgotten(letter, erased):
                    counts["forgotten"] += 1
                elif (failure := await receiver.post(letter)) and not failure.final:
                    return failure.why
                else:
                    counts["refused" if failure else "sent"] += 1
                place = TopicPartition(
                    message.topic() or "", message.partition() or 0, (message.offset() or 0) + 1
                )
                consumer.commit(offsets=[place], asynchronous=False)
        return None

    with (
        explained(kafka, "note what was sent again on"),
        closing(Consumer(client_config(kafka, own))) as consumer,
    ):
        return counts, asyncio.run(send_all(consumer))


def _group(kafka: KafkaSettings, sender: Sender) -> str:
    return f"{sender.group(kafka)}.resent"


def _is_forgotten(letter: Letter, erased: Erased) -> bool:
    record = msgspec.json.decode(letter.logged.value)
    people = (str(record[name]) for name in ("person_id", "friend_id", "owner", "to") if record.get(name))
    at = erased.forgotten_at(str(record.get("device_id")), *people)
    return is_before(at, from_iso(record["issued_at"]), None, None)
