"""A replay's results against what production published."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from job.kafka.published import COMPARED, Record, published_from
from job.live_settings import KafkaSettings
from state_schemas.config import Forget
from state_schemas.times import to_iso
from steadfence.audit.difference import Difference
from steadfence.audit.forgotten import excused
from steadfence.audit.verdict import Compared, attributed
from steadfence.releases import Releases


def compare(
    kafka: KafkaSettings,
    results: Path,
    since: int,
    until: int,
    releases: Releases,
    patience_s: float,
    forgotten: Sequence[Forget] = (),
) -> Compared:
    """Records that are only missing get `patience_s` to be committed."""
    deadline = time.monotonic() + patience_s
    while True:
        found = [
            attributed(difference, releases, since)
            for stream in COMPARED
            for difference in _compare(kafka, results, stream, since, until)
        ]
        found = excused(found, forgotten)
        weightiest = [difference for difference in found if not difference.is_unverifiable] or found
        if not found or any(one.published for one in weightiest) or time.monotonic() > deadline:
            return Compared(since, until, found)
        time.sleep(1)


def _compare(kafka: KafkaSettings, results: Path, stream: str, since: int, until: int) -> list[Difference]:
    replayed = msgspec.json.Decoder().decode_lines((results / f"{stream}.jsonl").read_bytes())
    return list(
        differences(stream, replayed, published_from(kafka, stream, since), to_iso(since), to_iso(until))
    )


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
