"""A replay's results against what production published."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from job.kafka.reading import offsets_after, records_of
from job.live_settings import KafkaSettings
from state_schemas.times import to_iso

COMPARED = ("events", "proximity", "alerts")

_SKEW_MS = 600_000
"""Output records are stamped by a TaskManager's clock, which may be behind the broker's."""

Record = dict[str, Any]


class Difference(msgspec.Struct):
    stream: str
    id: str
    kind: Literal["altered", "missing", "extra", "repeated"]
    replayed: Record | None
    published: list[Record]

    def __str__(self) -> str:
        if self.kind == "altered" and (ours := self.replayed):
            theirs = next(record for record in self.published if record != ours)
            fields = sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key))
            said = ", ".join(
                f"{key} {theirs.get(key)!r} where the replay has {ours.get(key)!r}" for key in fields
            )
        else:
            said = {"missing": "no such record", "extra": "it, and the replay does not"}.get(
                self.kind, "it twice"
            )
        return f"{self.stream} {self.id!r}: production has {said}"


def compare(
    kafka: KafkaSettings, results: Path, since: int, until: int, patience_s: float
) -> list[Difference]:
    """Records that are only missing get `patience_s` to be committed."""
    deadline = time.monotonic() + patience_s
    while True:
        found = [d for stream in COMPARED for d in _compare(kafka, results, stream, since, until)]
        if {difference.kind for difference in found} != {"missing"} or time.monotonic() > deadline:
            return found
        time.sleep(1)


def _compare(kafka: KafkaSettings, results: Path, stream: str, since: int, until: int) -> list[Difference]:
    replayed = msgspec.json.Decoder().decode_lines((results / f"{stream}.jsonl").read_bytes())
    starts = offsets_after(kafka, stream, since - _SKEW_MS)
    values = (m.value() for number, start in starts.items() for m in records_of(kafka, stream, number, start))
    return list(differences(stream, replayed, _records(values), to_iso(since), to_iso(until)))


def differences(
    stream: str, replayed: Iterable[Record], published: Iterable[Record], since: str, until: str
) -> Iterator[Difference]:
    """What production issued before `since` may have been published before the savepoint, and is no extra."""
    ours = {record["id"]: record for record in replayed}
    theirs: dict[str, list[Record]] = defaultdict(list)
    for record in published:
        if (record_id := str(record.get("id"))) in ours or since <= str(record.get("issued_at")) <= until:
            theirs[record_id].append(record)
    for record_id in sorted(ours | theirs):
        own, copies = ours.get(record_id), theirs[record_id]
        if own is None or not copies:
            yield Difference(stream, record_id, "missing" if own else "extra", own, copies)
        elif copies != [own]:
            yield Difference(
                stream, record_id, "repeated" if copies.count(own) == len(copies) else "altered", own, copies
            )


def _records(values: Iterable[bytes | None]) -> Iterator[Record]:
    """What is no JSON object cannot be mistaken for an event."""
    decode = msgspec.json.Decoder(Record).decode
    for value in values:
        with suppress(ValueError, RecursionError):
            yield decode(value or b"")
