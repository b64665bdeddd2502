"""A folder that keeps the input for longer than Kafka does.

`fixes` holds the segments, and `boxes` an index of each under the same name. `boxes/expired.parquet` has the person
and the group that each device had last named in the segments that have expired, since its later fixes inherit them.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from job.errors import UserError
from job.kafka.config_log import ConfigLog
from job.kafka.logged_config import edits_in
from job.kafka.reading import earliest_offsets, offsets_after
from job.live_settings import KafkaSettings
from state_schemas.fixes import Fix
from state_schemas.outputs import Rejected
from state_schemas.times import BEGINNING_OF_TIME, NEVER, from_iso, to_iso
from steadfence.audit.archived_config import write_entries
from steadfence.audit.boxes import boxes_of, last_named
from steadfence.audit.erasing import recall, without_erased
from steadfence.audit.segments import ROWS, Segment, pieces_of, segments_in
from steadfence.drafts import drafts_for
from steadfence.erased import Erased
from udfs.custody import NAMED_FOR_MS

_EXPIRED = "boxes/expired.parquet"
_NO_BOXES = boxes_of(ROWS.empty_table())


class Added(NamedTuple):
    fixes: int
    rejected: int
    lost: list[str]
    """What expired before it could be copied."""
    erased: int
    """How many fixes were taken out, old or new, since their device or person is forgotten."""
    expired: int


def fixes_folder(archive: Path, kafka: KafkaSettings) -> Path:
    """Offsets mean nothing in another topic, so an archive says whose it is."""
    label, topic = archive / "topic.txt", kafka.topic("fixes")
    if not label.is_file():
        raise UserError(f"{archive} is not a folder that `steadfence archive` wrote.")
    if (owner := label.read_text().strip()) != topic:
        raise UserError(f"{archive} is the archive of {owner}, not of {topic}.")
    return archive / "fixes"


@contextmanager
def held(archive: Path, how: int = fcntl.LOCK_SH) -> Iterator[None]:
    """Nothing changes the archive meanwhile. It waits for whatever is doing so."""
    folder = os.open(archive, os.O_RDONLY)
    try:
        fcntl.flock(folder, how)
        yield
    finally:
        os.close(folder)


def reached(archive: Path) -> dict[int, int]:
    """By partition, the first offset that it has not copied."""
    return {segment.partition: segment.stop for segment in segments_in(archive / "fixes")}


def boxes_in(archive: Path) -> Iterator[pa.Table]:
    if (archive / _EXPIRED).exists():
        yield pq.read_table(archive / _EXPIRED)
    yield from map(_boxes, segments_in(archive / "fixes"))


def extend(archive: Path, kafka: KafkaSettings, keep_ms: int | None = None) -> Added:
    """Copies what has been logged since the last time, and deletes what was received longer ago than `keep_ms`."""
    _begin(archive, kafka)
    with held(archive, fcntl.LOCK_EX):
        # The config is read first, so that all the fixes that its forgets erase are among those that are copied.
        log = ConfigLog(kafka)
        erased = Erased(edits_in(log.entries()))
        log.wait()
        folder, before = fixes_folder(archive, kafka), log.now() - keep_ms if keep_ms else BEGINNING_OF_TIME
        had_until = reached(archive)
        try:
            fixes, rejected, lost = _copy(kafka, archive, had_until)
        finally:
            erased_count, expired = _erase(archive, erased, had_until), expire(archive, before)
            _sift_rejected(archive, erased, before)
        write_entries(ConfigLog(kafka).entries(), archive / "config.jsonl")
        for left in folder.glob(".*.part"):
            left.unlink()
    return Added(fixes, rejected, lost, erased_count, expired)


def _copy(kafka: KafkaSettings, archive: Path, had_until: dict[int, int]) -> tuple[int, int, list[str]]:
    earliest, ends = earliest_offsets(kafka, "fixes"), offsets_after(kafka, "fixes", NEVER)
    if not ends:
        raise UserError(f"Kafka at {kafka.brokers} has no topic {kafka.topic('fixes')}.")
    fixes, rejected, lost = 0, 0, []
    with (archive / "rejected.jsonl").open("ab", buffering=0) as rejections:

        def reject(record: Rejected) -> None:
            nonlocal rejected
            rejected += 1
            rejections.write(msgspec.json.encode(record) + b"\n")

        for partition, end in ends.items():
            if (had := had_until.get(partition, earliest[partition])) > end:
                raise UserError(f"{archive} goes further than the topic, which must have been made anew.")
            if had < earliest[partition]:
                lost.append(f"offsets {had} to {earliest[partition] - 1} of partition {partition}")
            for piece in pieces_of(kafka, partition, range(max(had, earliest[partition]), end), reject):
                add(archive, partition, piece.offsets, piece.rows)
                fixes += len(piece.rows)
    return fixes, rejected, lost


def add(archive: Path, partition: int, offsets: range, rows: pa.Table) -> None:
    """An hour of nothing but heartbeats only lengthens the name of the file before it."""
    folder = archive / "fixes"
    if not len(rows) and (last := segments_in(folder, partition)[-1:]) and last[0].stop == offsets.start:
        longer = Segment.at(folder, partition, range(last[0].start, offsets.stop))
        _index_of(last[0]).unlink(missing_ok=True)
        last[0].path.rename(longer.path)
        _boxes(longer)
    else:
        _write(Segment.at(folder, partition, offsets), rows)


def expire(archive: Path, before: int) -> int:
    """Counts the fixes. A partition's last file stays, though empty, to say how far it has been copied."""
    count, ends, stopped = 0, reached(archive), set()
    for segment in segments_in(archive / "fixes") if before > BEGINNING_OF_TIME else ():
        if segment.partition in stopped or segment.extent("received_at")[1] >= before:
            stopped.add(segment.partition)
            continue
        count += pq.read_metadata(segment.path).num_rows
        _keep_names(archive, pa.concat_tables([_expired(archive), _boxes(segment)]), before - NAMED_FOR_MS)
        _index_of(segment).unlink(missing_ok=True)
        if segment.stop == ends[segment.partition]:
            Segment.at(archive / "fixes", segment.partition, range(segment.stop, segment.stop)).write(
                ROWS.empty_table()
            )
        if segment.start < segment.stop or segment.stop < ends[segment.partition]:
            segment.path.unlink()
    return count


def _erase(archive: Path, erased: Erased, had_until: dict[int, int]) -> int:
    """Takes out what is forgotten, and counts the fixes. The older files are read only after a new forget."""
    if erased.latest == BEGINNING_OF_TIME:
        return 0
    label, count, names = archive / "erased_until.txt", 0, _expired(archive)
    is_news = not label.exists() or label.read_text().strip() != to_iso(erased.latest)
    recall(last_named(names, "person_id", NEVER), erased)
    for segment in segments_in(archive / "fixes"):
        if is_news or segment.start >= had_until.get(segment.partition, 0):
            rows = segment.whole()
            if len(kept := without_erased(rows, erased)) < len(rows):
                count += len(rows) - len(kept)
                _write(segment, kept)
    if is_news and len(names):
        fixes = (
            (one["device_id"], Fix(one["ts"], 0, 0, received_at=one["ts"], person_id=one["person_id"]))
            for one in names.to_pylist()
        )
        _keep_names(archive, names.filter([not erased.has_fix(*one) for one in fixes]), BEGINNING_OF_TIME)
    label.write_text(to_iso(erased.latest) + "\n")
    return count


def _sift_rejected(archive: Path, erased: Erased, before: int) -> None:
    path, draft = archive / "rejected.jsonl", archive / ".rejected.jsonl"
    if path.exists() and (erased.latest, before) != (BEGINNING_OF_TIME, BEGINNING_OF_TIME):
        with path.open("rb") as lines, draft.open("wb") as kept:
            for line in lines:
                record = msgspec.json.decode(line, type=Rejected)
                if not (erased.has(record) or (record.issued_at and from_iso(record.issued_at) < before)):
                    kept.write(line)
        draft.replace(path)


def _write(segment: Segment, rows: pa.Table) -> None:
    """The index goes first, so that it never tells of fixes that the segment has lost."""
    _index_of(segment).unlink(missing_ok=True)
    segment.write(rows)
    _save(boxes_of(rows), _index_of(segment))


def _index_of(segment: Segment) -> Path:
    return segment.path.parent.with_name("boxes") / segment.path.name


def _boxes(segment: Segment) -> pa.Table:
    """An earlier release wrote no index, so one that is lacking is made."""
    if not (path := _index_of(segment)).exists():
        _save(boxes_of(segment.whole()), path)
    return pq.ParquetFile(path).read()


def _expired(archive: Path) -> pa.Table:
    return pq.read_table(archive / _EXPIRED) if (archive / _EXPIRED).exists() else _NO_BOXES


def _keep_names(archive: Path, boxes: pa.Table, since: int) -> None:
    """With no positions."""
    names = [last_named(boxes, column, NEVER) for column in ("person_id", "group")]
    whole = pa.concat_tables([_NO_BOXES, *names], promote_options="default")
    _save(whole.filter(whole["ts"].to_numpy() >= since), archive / _EXPIRED)


def _save(table: pa.Table, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with drafts_for(path.parent) as drafts:
        pq.write_table(table, drafts / path.name, compression="zstd")


def _begin(archive: Path, kafka: KafkaSettings) -> None:
    try:
        archive.mkdir(parents=True, exist_ok=True)
        if {path.name for path in archive.iterdir()} <= {"fixes"} and not any(archive.glob("fixes/*")):
            (archive / "fixes").mkdir(exist_ok=True)
            (archive / "topic.txt").write_text(kafka.topic("fixes") + "\n")
    except OSError as error:
        raise UserError(f"Cannot keep an archive in {archive}: {error.strerror}.") from None
