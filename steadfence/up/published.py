"""What earlier jobs have published, and a job that starts from older state must not publish again.

Such a job nearly always makes the same records again, and those are recognised. It makes others if it lacks fixes that
have been deleted, or places that a `forget` has erased, or if it is of another release. So it also keeps quiet about
all that is before the time which the earlier jobs had reached.
"""

from contextlib import suppress
from pathlib import Path

from job.cluster.positions import SavedOffsets
from job.kafka.published import COMPARED, issue_times, published_from
from job.kafka.reading import earliest_offsets, records_of
from job.kafka_sources import Published
from job.live_settings import KafkaSettings
from state_schemas.times import BEGINNING_OF_TIME

_CLOCK_STEP_MS = 600_000
"""Input and output are stamped by one clock, but it may have been put back in between."""
_LAG_MS = 60_000
"""One part of the job may have been this far behind another when it took a checkpoint."""
_JUDGED_AGAIN = "judged-again-until"


def published_after(
    kafka: KafkaSettings, folder: Path, offsets: SavedOffsets | None, read_before: int
) -> Published:
    """For state that stands at `offsets`, or for no state. The last checkpoint had read the fixes to `read_before`."""
    since = reached = BEGINNING_OF_TIME
    if offsets:
        stamps = (
            _stamp_before(kafka, "fixes", offsets.fixes[0]),
            _stamp_before(kafka, "config", offsets.config),
        )
        since = min(stamps) - _CLOCK_STEP_MS
        if offsets.fixes[0] < read_before:
            reached = _last_issued(kafka, since) - _LAG_MS
    else:
        # No margin is left after the last event, since this job may number the same events otherwise.
        judged_until = _stamp_before(kafka, "fixes", read_before) - _LAG_MS
        reached = max(judged_until, _last_issued(kafka, judged_until) + 1)
    until = _latest_ever(folder / _JUDGED_AGAIN, reached)
    return Published(since, until or None)


def _latest_ever(file: Path, time: int) -> int:
    """0 if there never was one. It is kept, since the job may be stopped again before it has caught up with it."""
    kept = 0
    with suppress(FileNotFoundError, ValueError):
        kept = int(file.read_text())
    if time > kept:
        file.write_text(str(time))
    return max(time, kept)


def _last_issued(kafka: KafkaSettings, since: int) -> int:
    times = (time for stream in COMPARED for time in issue_times(published_from(kafka, stream, since)))
    return max(times, default=BEGINNING_OF_TIME)


def _stamp_before(kafka: KafkaSettings, name: str, offset: int) -> int:
    """When the record before this offset was logged, or the beginning of time if Kafka no longer has it."""
    if offset <= earliest_offsets(kafka, name)[0]:
        return BEGINNING_OF_TIME
    record = next(records_of(kafka, name, 0, offset - 1, offset), None)
    return record.timestamp()[1] if record else BEGINNING_OF_TIME
