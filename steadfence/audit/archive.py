"""A folder that keeps the input for longer than Kafka does."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from job.errors import UserError
from job.kafka.config_log import ConfigLog
from job.kafka.logged_config import edits_in
from job.kafka.reading import earliest_offsets, offsets_after
from job.live_settings import KafkaSettings
from state_schemas.outputs import Rejected
from state_schemas.times import ALWAYS, NEVER, to_iso
from steadfence.audit.archived_config import write_entries
from steadfence.audit.segments import copy_segment, segments_in
from steadfence.erased import Erased


class Added(NamedTuple):
    fixes: int
    rejected: int
    lost: list[str]
    """What expired before it could be copied."""
    erased: int
    """How many fixes were taken out, old or new, since their device or person is forgotten."""


def fixes_folder(archive: Path, kafka: KafkaSettings) -> Path:
    """Offsets mean nothing in another topic, so an archive says whose it is."""
    label, topic = archive / "topic.txt", kafka.topic("fixes")
    if not label.is_file():
        raise UserError(f"{archive} is not a folder that `steadfence archive` wrote.")
    if (owner := label.read_text().strip()) != topic:
        raise UserError(f"{archive} is the archive of {owner}, not of {topic}.")
    return archive / "fixes"


def extend(archive: Path, kafka: KafkaSettings) -> Added:
    """Copies what has been logged since the last time."""
    # The config is read first, so that all the fixes that its forgets erase are among those that are copied.
    log = ConfigLog(kafka)
    entries = list(log.entries())
    log.wait()
    earliest, ends = earliest_offsets(kafka, "fixes"), offsets_after(kafka, "fixes", NEVER)
    if not ends:
        raise UserError(f"Kafka at {kafka.brokers} has no topic {kafka.topic('fixes')}.")
    _begin(archive, kafka)
    folder, fixes, rejected, lost = fixes_folder(archive, kafka), 0, 0, []
    had_until: dict[int, int] = {}
    with (archive / "rejected.jsonl").open("ab") as rejections:

        def reject(record: Rejected) -> None:
            nonlocal rejected
            rejected += 1
            rejections.write(msgspec.json.encode(record) + b"\n")

        for partition, end in ends.items():
            had = had_until[partition] = max(
                (segment.stop for segment in segments_in(folder, partition)), default=earliest[partition]
            )
            if had > end:
                raise UserError(f"{archive} goes further than the topic, which must have been made anew.")
            if had < earliest[partition]:
                lost.append(f"offsets {had} to {earliest[partition] - 1} of partition {partition}")
            if had < end:
                offsets = range(max(had, earliest[partition]), end)
                fixes += copy_segment(kafka, partition, offsets, folder, reject).fixes
    erased = _erase(archive, folder, Erased(edits_in(entries)), had_until)
    write_entries(ConfigLog(kafka).entries(), archive / "config.jsonl")
    return Added(fixes, rejected, lost, erased)


def _erase(archive: Path, folder: Path, erased: Erased, had_until: dict[int, int]) -> int:
    """Takes out what is forgotten, and counts the fixes. The older files are read only after a new forget."""
    if erased.latest == ALWAYS:
        return 0
    label, rejected, count = archive / "erased_until.txt", archive / "rejected.jsonl", 0
    is_news = not label.exists() or label.read_text().strip() != to_iso(erased.latest)
    for partition, offset in had_until.items():
        for segment in segments_in(folder, partition):
            if is_news or segment.start >= offset:
                count += segment.keep(lambda device_id, fix: not erased.has_fix(device_id, fix))
    draft = rejected.with_name(f".{rejected.name}")
    with rejected.open("rb") as lines, draft.open("wb") as kept:
        kept.writelines(line for line in lines if not erased.has(msgspec.json.decode(line, type=Rejected)))
    draft.replace(rejected)
    label.write_text(to_iso(erased.latest) + "\n")
    return count


def _begin(archive: Path, kafka: KafkaSettings) -> None:
    try:
        archive.mkdir(parents=True, exist_ok=True)
        if not any(archive.iterdir()):
            (archive / "fixes").mkdir()
            (archive / "topic.txt").write_text(kafka.topic("fixes") + "\n")
    except OSError as error:
        raise UserError(f"Cannot keep an archive in {archive}: {error.strerror}.") from None
