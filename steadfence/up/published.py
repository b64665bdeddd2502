"""What earlier jobs have published, and a job that starts from older state must not publish again."""

from pathlib import Path

from job.cluster.positions import SavedOffsets
from job.kafka.published import COMPARED, issue_times, published_from
from job.kafka.reading import committed_offsets, earliest_offsets, records_of
from job.kafka_sources import Published
from job.live_settings import KafkaSettings
from state_schemas.times import ALWAYS

_CLOCK_STEP_MS = 600_000
"""Input and output are stamped by one clock, but it may have been put back in between."""
_WATERMARK_LAG_MS = 60_000
"""A checkpoint may have read fixes this much later than the last that it had judged."""
_JUDGED_AGAIN = "judged-again-until"


def published_after(kafka: KafkaSettings, folder: Path, offsets: SavedOffsets | None) -> Published:
    """For state that stands at these offsets, or for no state."""
    since = ALWAYS
    if offsets:
        read_until = _stamp_before(kafka, "fixes", offsets.fixes[0])
        since = min(read_until, _stamp_before(kafka, "config", offsets.config)) - _CLOCK_STEP_MS
    # It is kept, since the job may be stopped again before it has caught up with that time.
    kept = folder / _JUDGED_AGAIN
    until = int(kept.read_text()) if kept.exists() else ALWAYS
    if not offsets and (reached := _reached(kafka)) > until:
        until, draft = reached, kept.with_suffix(".draft")
        draft.write_text(str(until))
        draft.replace(kept)
    return Published(since, None if until == ALWAYS else until)


def _reached(kafka: KafkaSettings) -> int:
    """The time before which earlier jobs have said all that there was to say.

    A job with no state may not make the same records as they did: it knows only the fixes that Kafka still holds,
    and would enter every parked device again. So it keeps quiet about all that is before this time.
    """
    read_until = _stamp_before(kafka, "fixes", committed_offsets(kafka).get(0, 0))
    judged_until = max(ALWAYS, read_until - _WATERMARK_LAG_MS)
    issued = (time for name in COMPARED for time in issue_times(published_from(kafka, name, judged_until)))
    return max([judged_until, *(time + 1 for time in issued)])


def _stamp_before(kafka: KafkaSettings, name: str, offset: int) -> int:
    """When the record before this offset was logged, or the beginning of time if Kafka no longer has it."""
    if offset <= earliest_offsets(kafka, name)[0]:
        return ALWAYS
    record = next(records_of(kafka, name, 0, offset - 1, offset), None)
    return record.timestamp()[1] if record else ALWAYS
