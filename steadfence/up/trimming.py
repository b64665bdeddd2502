"""Deletes old records in Kafka's stead, since Kafka would not spare what the job or the history has yet to read."""

from pathlib import Path

from confluent_kafka import TopicPartition

from job.kafka.clients import REQUEST_S, connect, explained
from job.kafka.reading import committed_offsets, offsets_after
from job.kafka.topic_settings import is_compacted
from job.kafka.topics import config_of
from job.live_settings import TOPICS, KafkaSettings
from state_schemas.times import DAY_MS
from steadfence.audit.archive import reached
from steadfence.keeping import store
from steadfence.keeping.published import positions_in
from steadfence.keeping.terms import terms_in


def trim(kafka: KafkaSettings, folder: Path, now: int) -> None:
    """Call it only while the job is taking checkpoints: until then it may need its old output too."""
    with store.reading(folder) as history:
        terms, taken = terms_in(history), positions_in(history, kafka)
    readers = {
        stream: [{n: at for (name, n), at in taken.items() if name == stream}] for stream in store.STREAMS
    }
    readers["fixes"] = [
        committed_offsets(kafka),
        *[reached(folder / store.ARCHIVE)] * bool(terms.keep_fixes_days),
    ]
    places = []
    for name in TOPICS:
        if not is_compacted(config_of(kafka, name)):
            kept_ms = (
                min(terms.recent_ms, max(terms.keep_fixes_ms, DAY_MS)) if name == "fixes" else terms.recent_ms
            )
            places += [
                TopicPartition(
                    kafka.topic(name), n, min([at, *(read.get(n, 0) for read in readers.get(name, ()))])
                )
                for n, at in offsets_after(kafka, name, now - kept_ms).items()
            ]
    admin = connect(kafka)
    with explained(kafka, "delete old records of"):
        for answer in admin.delete_records(places, request_timeout=REQUEST_S).values():
            answer.result()
