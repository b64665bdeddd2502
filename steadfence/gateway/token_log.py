"""The `tokens` topic."""

from collections.abc import Callable
from contextlib import suppress

import msgspec

from job.kafka.clients import Record, write
from job.kafka.reading import earliest_offsets, records_of
from job.live_settings import KafkaSettings
from steadfence.gateway.tokens import Grant


def granting(kafka: KafkaSettings, grant: Grant) -> Record:
    return Record(kafka.topic("tokens"), 0, grant.id, msgspec.json.encode(grant))


def revoking(kafka: KafkaSettings, grant: Grant) -> Record:
    return Record(kafka.topic("tokens"), 0, grant.id, None)


def read_grants(kafka: KafkaSettings) -> list[Grant]:
    """Oldest first."""
    grants: dict[bytes | None, Grant] = {}
    for partition, offset in earliest_offsets(kafka, "tokens").items():
        for record in records_of(kafka, "tokens", partition, offset):
            grants.pop(record.key(), None)
            with suppress(msgspec.DecodeError):
                grants[record.key()] = msgspec.json.decode(record.value() or b"", type=Grant)
    return list(grants.values())


def revoke(kafka: KafkaSettings, chosen: Callable[[Grant], bool]) -> list[Grant]:
    if grants := list(filter(chosen, read_grants(kafka))):
        write(kafka, [revoking(kafka, grant) for grant in grants])
    return grants
