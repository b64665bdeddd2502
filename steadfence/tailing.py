"""The live job's output, as soon as it is written."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
from confluent_kafka import Consumer, KafkaException, TopicPartition

from job.errors import UserError
from job.kafka.clients import client_config, explained
from job.kafka.reading import earliest_offsets, offsets_after
from job.live_settings import KafkaSettings
from state_schemas.times import NEVER
from udfs.custody import recipient_of

_REMEMBERED = 200_000
_CONSUMER = {
    "enable.auto.commit": False,
    "isolation.level": "read_uncommitted",
    "auto.offset.reset": "earliest",
    "fetch.queue.backoff.ms": 10,
    "reconnect.backoff.max.ms": 1000,
}
_NAMES = ("device_id", "person_id", "friend_id", "fence_id")
_DETAILS = ("to", "state", "distance_m", "duration_s", "tier", "reason", "detail")


class Written(NamedTuple):
    stream: str
    value: bytes
    fields: dict[str, Any]


@contextmanager
def following(
    kafka: KafkaSettings, streams: Sequence[str], from_start: bool
) -> Iterator[Iterator[tuple[str, bytes]]]:
    """Each record's stream and value, for ever. It does not wait for commits, so some may come twice."""
    names, places = {kafka.topic(stream): stream for stream in streams}, []
    for topic, stream in names.items():
        starts = earliest_offsets(kafka, stream) if from_start else offsets_after(kafka, stream, NEVER)
        if not starts:
            raise UserError(f"The topic {topic} does not exist. Start the job with: steadfence up, or submit")
        places += [TopicPartition(topic, number, offset) for number, offset in starts.items()]

    def records() -> Iterator[tuple[str, bytes]]:
        while True:
            if (record := consumer.poll(0.2)) is not None:
                if error := record.error():
                    raise KafkaException(error)
                yield names[record.topic() or ""], record.value() or b""

    config = client_config(kafka, _CONSUMER | {"group.id": kafka.prefix})
    with explained(kafka, "read the output of"), closing(Consumer(config)) as consumer:
        consumer.assign(places)
        yield records()


def once_each(records: Iterable[tuple[str, bytes]], wanted: Mapping[str, Sequence[str]]) -> Iterator[Written]:
    """After a crash the job writes the very same records again. `wanted` has the ids to keep, by their kind."""
    seen: OrderedDict[tuple[str, bytes], None] = OrderedDict()
    for stream, value in records:
        fields: dict[str, Any] = {}
        with suppress(ValueError, RecursionError):  # It is not the job's.
            fields = msgspec.json.decode(value, type=dict[str, Any])
        people = [fields.get("person_id"), recipient_of(*map(fields.get, ("to", "person_id", "device_id")))]
        has = {"device": [fields.get("device_id")], "fence": [fields.get("fence_id")], "person": people}
        key = stream, blake2b(value, digest_size=12).digest()
        is_wanted = all(any(name in names for name in has[kind]) for kind, names in wanted.items() if names)
        if fields and is_wanted and key not in seen:
            seen[key] = None
            if len(seen) > _REMEMBERED:
                seen.popitem(last=False)
            yield Written(stream, value, fields)


def line_of(written: Written) -> str:
    fields = written.fields
    words = [fields.get("ts") or fields.get("issued_at"), written.stream, fields.get("type")]
    words += dict.fromkeys(str(fields[name]) for name in _NAMES if fields.get(name))
    words += [f"{name}={fields[name]}" for name in _DETAILS if fields.get(name) is not None]
    words.append("(provisional)" if fields.get("provisional") else None)
    return "  ".join(str(word) for word in words if word)
