"""Writes fixes to the live job's topic."""

import time
from collections.abc import Iterable

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from job.errors import UserError
from job.kafka.clients import REQUEST_S, client_config, explained
from job.kafka.topics import partitions_of
from job.live_settings import KafkaSettings
from state_schemas.fixes import Fix
from state_schemas.times import to_iso

_SENT = ("lat", "lon", "accuracy_m", "speed_mps", "heading_deg", "group", "person_id")
_MOST_WAITING = 10_000
_PRODUCER = {
    "enable.idempotence": True,
    "message.timeout.ms": REQUEST_S * 1000,
    "partitioner": "murmur2_random",
}


def send_fixes(kafka: KafkaSettings, fixes: Iterable[tuple[str, Fix]], paced: bool) -> None:
    """Returns once Kafka has them all. If `paced`, each waits until its `received_at`."""
    topic = kafka.topic("fixes")
    if not partitions_of(kafka, "fixes"):
        raise UserError(f"The topic {topic} does not exist. Start the job with: steadfence up, or submit")

    def delivered(error: KafkaError | None, _: Message) -> None:
        if error:
            raise KafkaException(error)

    with explained(kafka, f"write to the topic {topic} of"):
        producer = Producer(client_config(kafka, _PRODUCER))
        for device_id, fix in fixes:
            while paced and (early_s := fix.received_at / 1000 - time.time()) > 0:
                time.sleep(min(early_s, 1))
                producer.poll(0)
            known = {name: value for name in _SENT if (value := getattr(fix, name)) is not None}
            message = msgspec.json.encode({"device_id": device_id, "ts": to_iso(fix.ts)} | known)
            # The key keeps a device's fixes in one partition, and so in order.
            producer.produce(topic, message, device_id.encode(), on_delivery=delivered)
            producer.flush() if len(producer) >= _MOST_WAITING else producer.poll(0)
        producer.flush()
