"""The job's topics: created with the right settings, or checked for them."""

import time
from collections.abc import Iterable
from functools import partial

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AclOperation, AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from job.errors import UserError
from job.kafka.clients import REQUEST_S, Record, connect, explained, write
from job.kafka.topic_settings import Config, best_config, faults
from job.live_settings import (
    HEARTBEAT_KEY,
    MAX_RECORD_BYTES,
    MIN_RECORD_BYTES,
    TOPICS,
    WRITTEN,
    KafkaSettings,
)

_FORBIDDEN = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)
_LEADERLESS = (
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
)


def ensure_topics(kafka: KafkaSettings, names: Iterable[str] = TOPICS) -> None:
    admin = connect(kafka)
    existing = _partitions(kafka, admin)
    missing = []
    for name in names:
        if kafka.topic(name) in existing:
            _check(kafka, admin, name, existing[kafka.topic(name)])
        else:
            missing.append(name)
    if missing:
        _create(kafka, admin, missing)


def partitions_of(kafka: KafkaSettings, name: str) -> list[int]:
    """Empty if the topic does not exist."""
    admin, topic = connect(kafka), kafka.topic(name)
    with explained(kafka, f"see the topic {topic} of"):
        found = admin.list_topics(topic, timeout=REQUEST_S).topics[topic]
        if found.error and found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(found.error)
        return sorted(found.partitions)


def has_output(kafka: KafkaSettings) -> bool:
    """Whether the events topic was ever written to, even if its records have since expired."""
    return any(offsets_of(kafka, "events", OffsetSpec.latest()).values())  # type: ignore[no-untyped-call]


def offsets_of(kafka: KafkaSettings, name: str, which: OffsetSpec) -> dict[int, int]:
    """By partition, counting records that are not yet committed."""
    topic = kafka.topic(name)
    asked = {TopicPartition(topic, number): which for number in partitions_of(kafka, name)}
    admin, deadline = connect(kafka), time.monotonic() + REQUEST_S
    with explained(kafka, f"read the topic {topic} of"):
        while asked:
            answers = admin.list_offsets(
                asked, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=REQUEST_S
            )
            try:
                return {place.partition: answer.result().offset for place, answer in answers.items()}
            except KafkaException as failure:
                # A new topic, or a restarted broker, takes a moment to have leaders.
                if failure.args[0].code() not in _LEADERLESS or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
    return {}


def check_heartbeats(kafka: KafkaSettings) -> None:
    """Writes what the job will write, since there a missing permission would only stop time."""
    write(kafka, [Record(kafka.topic("config"), 0, HEARTBEAT_KEY, b"{}")])
    if kafka.heartbeat_ms:
        numbers = partitions_of(kafka, "fixes")
        try:
            write(kafka, [Record(kafka.topic("fixes"), number, HEARTBEAT_KEY, b"{}") for number in numbers])
        except UserError as error:
            raise UserError(
                f"{error} If the job may not write heartbeats there, set heartbeat_ms = 0 in [kafka]."
            ) from None


def check_outputs(kafka: KafkaSettings) -> None:
    """The job reads its output only when it restores, which is too late to learn that it may not."""
    admin, topics = connect(kafka), TopicCollection([kafka.topic(stream) for stream in WRITTEN])
    answers = admin.describe_topics(topics, include_authorized_operations=True, request_timeout=REQUEST_S)
    for topic, answer in answers.items():
        with explained(kafka, f"see the topic {topic} of"):
            granted = answer.result().authorized_operations
        if granted and AclOperation.READ not in granted:
            raise UserError(
                f"This login may not read {topic}, as the job must to recover from a crash. "
                "Grant it Read on each output topic."
            )


def record_limit(kafka: KafkaSettings, name: str) -> int:
    """The most bytes that a record of the topic can have, or could if the topic were created now."""
    admin = connect(kafka)
    if kafka.topic(name) in _partitions(kafka, admin):
        config = _config(kafka, admin, name)
    else:
        config = best_config(name, partial(_allowed, kafka, admin, name))
    return min(MAX_RECORD_BYTES, int(config.get("max.message.bytes", MIN_RECORD_BYTES)))


def config_of(kafka: KafkaSettings, name: str) -> Config:
    return _config(kafka, connect(kafka), name)


def _partitions(kafka: KafkaSettings, admin: AdminClient) -> dict[str, int]:
    """How many partitions each topic has."""
    with explained(kafka, "list the topics of"):
        return {name: len(t.partitions) for name, t in admin.list_topics(timeout=REQUEST_S).topics.items()}


def _new(kafka: KafkaSettings, name: str, config: Config) -> NewTopic:
    partitions = 1 if name in ("config", "tokens") else kafka.partitions
    return NewTopic(kafka.topic(name), partitions, replication_factor=kafka.replication or -1, config=config)


def _allowed(kafka: KafkaSettings, admin: AdminClient, name: str, config: Config) -> bool:
    """Creates nothing. A failure that is not about the settings is left for the real attempt to report."""
    answers = admin.create_topics([_new(kafka, name, config)], validate_only=True, request_timeout=REQUEST_S)
    failure = answers[kafka.topic(name)].exception()
    return not failure or failure.args[0].code() not in _FORBIDDEN


def _create(kafka: KafkaSettings, admin: AdminClient, names: list[str]) -> None:
    configs = {name: best_config(name) for name in names}
    limited = [name for name in names if not _allowed(kafka, admin, name, configs[name])]
    configs |= {name: best_config(name, partial(_allowed, kafka, admin, name)) for name in limited}
    wanted = [_new(kafka, name, config) for name, config in configs.items()]
    answers = admin.create_topics(wanted, request_timeout=REQUEST_S, operation_timeout=REQUEST_S)
    for topic, answer in answers.items():
        with explained(kafka, f"create the topic {topic} on"):
            try:
                answer.result()
            except KafkaException as failure:
                if failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise
    # Brokers learn of a topic a moment after the controller has made it.
    deadline = time.monotonic() + REQUEST_S
    while unseen := answers.keys() - _partitions(kafka, admin).keys():
        if time.monotonic() > deadline:
            raise UserError(
                f"The topic {min(unseen)} exists, but this login cannot see it. Grant it Describe."
            )
        time.sleep(0.05)
    # The service's defaults stand in for whatever it forbade.
    for name in limited:
        _check(kafka, admin, name, 1)


def _config(kafka: KafkaSettings, admin: AdminClient, name: str) -> Config:
    topic = kafka.topic(name)
    with explained(kafka, f"read the settings of the topic {topic} of"):
        resource = ConfigResource(ResourceType.TOPIC, topic)
        entries = admin.describe_configs([resource], request_timeout=REQUEST_S)[resource].result()
    return {key: entry.value for key, entry in entries.items()}


def _check(kafka: KafkaSettings, admin: AdminClient, name: str, partitions: int) -> None:
    topic = kafka.topic(name)
    if name == "config" and partitions != 1:
        raise UserError(
            f"The topic {topic} has {partitions} partitions, and edits need one to stay in order. "
            "Name another as config in [kafka.topics]."
        )
    wrong, why = faults(name, _config(kafka, admin, name))
    if wrong:
        raise UserError(
            f"In the topic {topic}, {why}. Name another as {name} in [kafka.topics], or run:\n"
            f"  kafka-configs.sh --bootstrap-server {kafka.brokers} --alter --topic {topic} "
            f"--add-config {','.join(f'{key}={value}' for key, value in wrong.items())}"
        )
