"""Names the topics. One that is made again has a new id, and its offsets mean other records."""

from collections.abc import Iterable

from confluent_kafka import TopicCollection

from job.kafka.clients import REQUEST_S, connect, explained
from job.live_settings import KafkaSettings
from steadfence.gateway.view.items import FIRST_JOURNALLED


def identity_of(kafka: KafkaSettings, streams: Iterable[str] = FIRST_JOURNALLED) -> str:
    """By default it leaves out the topics that releases have added, so that a cursor outlasts an upgrade."""
    topics = [kafka.topic(name) for name in (*streams, "open", "config", "tokens", "fixes", "synthetic")]
    admin = connect(kafka)
    with explained(kafka, "describe the topics of"):
        answers = admin.describe_topics(TopicCollection(topics), request_timeout=REQUEST_S)
        return " ".join(str(answers[topic].result().topic_id) for topic in topics)
