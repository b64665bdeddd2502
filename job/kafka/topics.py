"""The job's topics: created with the right settings, or checked for them."""

import time
from collections.abc import Iterable

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from job.errors import UserError
from job.kafka.clients import REQUEST_S, Record, connect, explained, write
from job.live_settings import HEARTBEAT_KEY, MAX_RECORD_BYTES, TOPICS, KafkaSettings

_LOG_TIME = {"message.timestamp.type": "LogAppendTime"}
_LARGE = {"max.message.bytes": str(MAX_RECORD_BYTES)}
_UNCOMPACTED = {"cleanup.policy": "delete"}
_REQUIRED = {
    "fixes": _LOG_TIME | _UNCOMPACTED,
    "config": _LOG_TIME | _LARGE | {"cleanup.policy": "compact"},
}
# Only a closed segment is compacted, and every command that reads the topic must get past its heartbeats.
_CONFIG_UPKEEP = {"retention.ms": "-1", "segment.ms": "600000", "max.compaction.lag.ms": "3600000"}
_LEADERLESS = (
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
)
_WHY = {
    "message.timestamp.type": "so that no sender's clock can move the job's",
    "max.message.bytes": "so that the largest record fits",
    "cleanup.policy": "so that no record is lost early",
}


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


def _required(name: str) -> dict[str, str]:
    return _REQUIRED.get(name, _LARGE | _UNCOMPACTED)


def _partitions(kafka: KafkaSettings, admin: AdminClient) -> dict[str, int]:
    """How many partitions each topic has."""
    with explained(kafka, "list the topics of"):
        return {name: len(t.partitions) for name, t in admin.list_topics(timeout=REQUEST_S).topics.items()}


def _create(kafka: KafkaSettings, admin: AdminClient, names: list[str]) -> None:
    wanted = [
        NewTopic(
            kafka.topic(name),
            num_partitions=1 if name == "config" else kafka.partitions,
            replication_factor=kafka.replication or -1,
            config=_required(name) | (_CONFIG_UPKEEP if name == "config" else {}),
        )
        for name in names
    ]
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


def _check(kafka: KafkaSettings, admin: AdminClient, name: str, partitions: int) -> None:
    topic = kafka.topic(name)
    if name == "config" and partitions != 1:
        raise UserError(
            f"The topic {topic} has {partitions} partitions, and edits need one to stay in order. "
            "Name another as config in [kafka.topics]."
        )
    with explained(kafka, f"read the settings of the topic {topic} of"):
        resource = ConfigResource(ResourceType.TOPIC, topic)
        actual = admin.describe_configs([resource], request_timeout=REQUEST_S)[resource].result()
    wrong = {
        key: wanted
        for key, wanted in _required(name).items()
        if (int(actual[key].value) < int(wanted) if wanted.isdigit() else actual[key].value != wanted)
    }
    if wrong:
        faults = "; ".join(
            f"{key} is {actual[key].value}, and must be {wrong[key]} {_WHY[key]}" for key in wrong
        )
        raise UserError(
            f"In the topic {topic}, {faults}. Name another as {name} in [kafka.topics], or run:\n"
            f"  kafka-configs.sh --bootstrap-server {kafka.brokers} --alter --topic {topic} "
            f"--add-config {','.join(f'{key}={value}' for key, value in wrong.items())}"
        )
