"""Logs each start of the live job in the config topic: which release decides, and from where."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from job.cluster.positions import positions_in
from job.errors import UserError
from job.kafka.config_log import ConfigLog
from job.kafka.logged_config import releases_in
from job.kafka.published import COMPARED, issue_times, published_from
from job.kafka.reading import committed_offsets, earliest_offsets, offsets_after, records_of
from job.kafka.topics import has_output
from job.live_settings import KafkaSettings
from state_schemas.record import replace
from state_schemas.release import FIRST_VERSION, VERSION, Release
from state_schemas.times import BEGINNING_OF_TIME, NEVER, from_iso
from udfs.config.messages import release_message


class NotStarted(UserError):
    """The job has ended, and has committed nothing."""


@contextmanager
def logged_start(kafka: KafkaSettings, savepoint: str | None) -> Iterator[None]:
    """Start the job inside this. The record comes first, so that no output can lack it."""
    log = ConfigLog(kafka)
    earlier = [Release(FIRST_VERSION), *releases_in(log.entries("release"))][-1]
    start = _log_start(log, kafka, savepoint)
    try:
        yield
    except NotStarted:
        # This release has decided nothing, so an audit must not take the earlier one's output for its own.
        with suppress(UserError):
            log.append(
                [release_message(replace(start, version=earlier.version, earlier_until=BEGINNING_OF_TIME))]
            )
        raise


def _log_start(log: ConfigLog, kafka: KafkaSettings, savepoint: str | None) -> Release:
    now = log.now()
    reached = _reached(kafka, now)
    if savepoint:
        saved = _offsets_in(savepoint, kafka)
        first = _time_at(kafka, saved, now) if saved else reached or now
        start = Release(VERSION, first, reached or BEGINNING_OF_TIME, PurePosixPath(savepoint).name or None)
    elif has_output(kafka):
        first = {"earliest": BEGINNING_OF_TIME, "latest": now}.get(kafka.start) or min(
            from_iso(kafka.start), now
        )
        start = Release(VERSION, first, reached or now)
    else:
        start = Release(VERSION, BEGINNING_OF_TIME, reached or BEGINNING_OF_TIME)
    log.append([release_message(start)])
    return start


def _reached(kafka: KafkaSettings, now: int) -> int | None:
    """The job before published nothing from this time on. None if Kafka does not know, or this login may not ask."""
    reached = None
    with suppress(UserError):
        if committed := committed_offsets(kafka):
            reached = _time_at(kafka, committed, now)
            # A job that stops commits its last output, but may leave the offsets of the checkpoint before.
            for stream in COMPARED:
                times = issue_times(published_from(kafka, stream, reached))
                reached = max(reached, max((time + 1 for time in times if time < now), default=reached))
    return reached


def _offsets_in(savepoint: str, kafka: KafkaSettings) -> dict[int, int] | None:
    """None if only the cluster can read it."""
    with TemporaryDirectory(prefix="steadfence-") as folder, suppress(UserError):
        return positions_in(savepoint, kafka, Path(folder)).fixes
    return None


def _time_at(kafka: KafkaSettings, unread: dict[int, int], now: int) -> int:
    """A job that is yet to read these offsets of the fixes has issued nothing from this time on."""
    earliest, ends = earliest_offsets(kafka, "fixes"), offsets_after(kafka, "fixes", NEVER)
    for number in unread.keys() & ends.keys():
        # With heartbeats, time stands at the last record that was read. Without, it goes on towards the next.
        offset = max(unread[number] - bool(kafka.heartbeat_ms), earliest[number])
        if record := next(records_of(kafka, "fixes", number, offset, ends[number]), None):
            now = min(now, record.timestamp()[1])
    return now
