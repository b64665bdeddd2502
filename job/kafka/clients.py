"""Kafka clients that keep quiet, and whose failures are clear and free of secrets."""

import logging
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient

from job.errors import UserError
from job.kafka.properties import python_properties
from job.live_settings import MAX_RECORD_BYTES, KafkaSettings

CONNECT_S = 6
REQUEST_S = 20

# "All down" is said after one try, when a host's other address may yet answer.
_PATIENCE_S = {"_AUTHENTICATION": 0, "_SSL": 0, "_ALL_BROKERS_DOWN": 2}
_SILENT = logging.Logger("librdkafka")
_SILENT.disabled = True
_SECRET = re.compile(r"password|secret|token|jaas|\.config$|\.pem$|\.key(\.location)?$").search


class KafkaFailure(UserError):
    """The fault is with Kafka or the way to it, and not with what was asked."""


class Record(NamedTuple):
    topic: str
    partition: int
    key: str | bytes
    value: bytes | None


def client_config(kafka: KafkaSettings, own: dict[str, Any]) -> dict[str, Any]:
    # A topic that the broker created unasked would have the wrong settings.
    return {**python_properties(kafka), "logger": _SILENT, "allow.auto.create.topics": False, **own}


@contextmanager
def explained(kafka: KafkaSettings, doing: str) -> Iterator[None]:
    """Turns Kafka's errors into `UserError`. `doing` completes "Cannot ..."."""
    try:
        yield
    except KafkaException as failure:
        error = failure.args[0]
        said = error.str()
        for key, value in sorted(kafka.properties.items(), key=lambda item: -len(item[1])):
            if value and _SECRET(key):
                said = said.replace(value, "***")
        raise KafkaFailure(
            f"Cannot {doing} Kafka at {kafka.brokers}: {said.rstrip('. ')}. {_remedy(error)}"
        ) from None


def _remedy(error: KafkaError) -> str:
    if error.name().endswith("AUTHORIZATION_FAILED"):
        return "Grant this login the permission."
    return {
        "_AUTHENTICATION": "Check sasl.username, sasl.password and sasl.mechanism in [kafka.properties].",
        "_SSL": "Check security.protocol and the ssl settings in [kafka.properties].",
        "_INVALID_ARG": "Mend [kafka.properties]: use librdkafka's names, or the prefix java. for Java's.",
        "POLICY_VIOLATION": "Change partitions or replication in [kafka], or have the topic made for you.",
        "INVALID_REPLICATION_FACTOR": "Lower replication in [kafka].",
    }.get(error.name(), "Check that it is running, and brokers and security.protocol in the settings.")


def connect(kafka: KafkaSettings) -> AdminClient:
    """A client that has had an answer from the cluster."""
    errors: list[KafkaError] = []
    with explained(kafka, "connect to"):
        admin = AdminClient(client_config(kafka, {"error_cb": errors.append}))
        answer = admin.describe_cluster(request_timeout=CONNECT_S)
        began, patience_s = time.monotonic(), CONNECT_S
        while not answer.done() and time.monotonic() - began < patience_s:
            admin.poll(0.01)
            patience_s = min([CONNECT_S, *(_PATIENCE_S.get(error.name(), CONNECT_S) for error in errors)])
        if answer.done() and not answer.exception():
            return admin
        errors.append(KafkaError(KafkaError._TIMED_OUT, f"no answer in {CONNECT_S} s"))
        raise KafkaException(min(errors, key=lambda error: _PATIENCE_S.get(error.name()) != 0))


def write(kafka: KafkaSettings, records: Iterable[Record]) -> int:
    """Writes in order, and returns the time at which the broker logged the last record."""
    own = {
        "enable.idempotence": True,
        "message.max.bytes": MAX_RECORD_BYTES,
        "message.timeout.ms": REQUEST_S * 1000,
    }
    logged_at = 0
    failures: list[tuple[KafkaError, str | None]] = []

    def delivered(error: KafkaError | None, message: Message) -> None:
        nonlocal logged_at
        if error:
            failures.append((error, message.topic()))
        else:
            logged_at = max(logged_at, message.timestamp()[1])

    with explained(kafka, "write to"):
        producer = Producer(client_config(kafka, own))
        for topic, partition, key, value in records:
            producer.produce(topic, value, key, partition, on_delivery=delivered)
            if len(producer) >= 1000:
                producer.flush()
            if failures:
                break
        producer.flush()
    for error, failed_topic in failures:
        with explained(kafka, f"write to the topic {failed_topic} of"):
            raise KafkaException(error)
    return logged_at
