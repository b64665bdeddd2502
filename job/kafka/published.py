"""Reads back what the live job has published."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from job.kafka.reading import offsets_after, records_of
from job.live_settings import KafkaSettings
from state_schemas.times import from_iso

Record = dict[str, Any]

COMPARED = ("events", "proximity", "alerts", "stops", "forecasts")
"""The streams that a replay must reproduce."""

_SKEW_MS = 600_000
"""Output records are stamped by a TaskManager's clock, which may be behind the broker's."""


def published_from(kafka: KafkaSettings, stream: str, since: int) -> Iterator[Record]:
    """All the committed records that were issued from then on, and some earlier ones."""
    starts = offsets_after(kafka, stream, since - _SKEW_MS)
    return _records(
        m.value() for number, start in starts.items() for m in records_of(kafka, stream, number, start)
    )


def issue_times(records: Iterable[Record]) -> Iterator[int]:
    """Of those that have one."""
    for record in records:
        with suppress(ValueError):
            yield from_iso(str(record.get("issued_at")))


def _records(values: Iterable[bytes | None]) -> Iterator[Record]:
    """What is no JSON object cannot be mistaken for an event."""
    decode = msgspec.json.Decoder(Record).decode
    for value in values:
        with suppress(ValueError, RecursionError):
            yield decode(value or b"")
