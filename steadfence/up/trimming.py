"""Deletes old records in Kafka's stead, since Kafka would not spare those that the job has yet to read."""

from confluent_kafka import TopicPartition

from job.kafka.clients import REQUEST_S, connect, explained
from job.kafka.reading import committed_offsets, offsets_after
from job.kafka.topic_settings import is_compacted
from job.kafka.topics import config_of
from job.live_settings import TOPICS, KafkaSettings

KEPT_MS = 7 * 86_400_000


def trim(kafka: KafkaSettings, before_ms: int) -> None:
    """Call it only while the job is taking checkpoints: until then it may need its old output too."""
    places = []
    for name in TOPICS:
        if not is_compacted(config_of(kafka, name)):
            firsts = offsets_after(kafka, name, before_ms)
            read = committed_offsets(kafka) if name == "fixes" else firsts
            places += [
                TopicPartition(kafka.topic(name), n, min(at, read.get(n, 0))) for n, at in firsts.items()
            ]
    admin = connect(kafka)
    with explained(kafka, "delete old records of"):
        for answer in admin.delete_records(places, request_timeout=REQUEST_S).values():
            answer.result()
