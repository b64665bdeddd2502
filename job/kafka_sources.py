"""The live job's two sources: where they begin, and whether Kafka still holds all that they have yet to read."""

import re
import sys
import time
from typing import Any, NamedTuple

from py4j.protocol import Py4JError
from pyflink.util.exceptions import JavaException

from job.cluster.rest import root_cause
from job.cluster.storage import pointer_to
from job.errors import UserError
from job.jars import job_jars
from job.kafka.properties import java_properties
from job.kafka.reading import earliest_offsets, offsets_after
from job.kafka.topics import has_output
from job.live_settings import HEARTBEAT_KEY, KafkaSettings
from job.private_api import as_java_properties, java_array, jvm, load_jars
from state_schemas.config import LEAD_MS
from state_schemas.times import from_iso

_MOST_AHEAD_MS = 1000
_GAP = re.compile(r"([\w.-]+:\d{1,9}:\d{1,18})-(\d{1,18})", re.ASCII)


class InputGone(UserError):
    """Kafka lacks records that the job has yet to read."""


class Published(NamedTuple):
    """Output of earlier jobs, which this one leaves out if it comes to make the same."""

    since: int
    """It is looked for among the records that were written from this time on."""
    issued_before: int | None = None
    """All that was issued before this time counts as published, whether or not it is found."""


class Origin(NamedTuple):
    starts: dict[int, int]
    """The first offsets of the fixes, for a job with no savepoint."""
    accepted: dict[str, int]
    """Where to go on, by the `topic:partition:offset` at which a gap begins."""
    most_ahead_ms: int = _MOST_AHEAD_MS
    """How far a broker's stamp may be ahead of the job's clock, and still move time."""
    published: Published | None = None


PREPARED_LOG = Origin({}, {}, most_ahead_ms=2**62)
"""For topics that were filled beforehand, with stamps of the writer's choosing."""


def accepted_gaps(options: list[str]) -> dict[str, int]:
    accepted = {}
    for gap in (gap.strip() for option in options for gap in option.split(",")):
        if not (found := _GAP.fullmatch(gap)):
            raise UserError(
                f"--accept-gap takes TOPIC:PARTITION:FROM-TO, not {gap!r}. Submit without it to see the gaps."
            )
        accepted[found[1]] = int(found[2])
    return accepted


def checked_origin(kafka: KafkaSettings, savepoint: str | None, accepted: dict[str, int]) -> Origin:
    """Refuses a start that would skip input. It needs the JVM."""
    origin = Origin({} if savepoint else _starts(kafka), accepted)
    load_jars(job_jars())
    java, names = jvm().steadfence, ("fixes", "config")
    try:
        saved = [
            java.Positions.splits(pointer_to(savepoint), f"read-{name}")
            if savepoint
            else jvm().java.util.ArrayList()
            for name in names
        ]
    except (Py4JError, JavaException) as error:
        print(
            f"The savepoint cannot be read from here ({root_cause(str(error))}). So it is only the cluster, as the job "
            "starts, that checks whether Kafka still holds all that follows it.",
            file=sys.stderr,
        )
        return origin
    try:
        found = [source_of(kafka, name, origin).gaps(own) for name, own in zip(names, saved, strict=True)]
    except (Py4JError, JavaException) as error:
        raise UserError(f"Flink's Kafka client cannot read the input: {root_cause(str(error))}") from None
    if complaint := java.Gaps.complaint(java_array(java.Gaps, found)):
        gaps = {place: int(to) for place, to in _GAP.findall(complaint)}
        if not _is_a_move(kafka, gaps):
            raise InputGone(complaint)
        print(
            f"The job is new to the Kafka at {kafka.brokers}, and reads its topics from the start.",
            file=sys.stderr,
        )
        return origin._replace(accepted=accepted | gaps)
    return origin


def _is_a_move(kafka: KafkaSettings, gaps: dict[str, int]) -> bool:
    """Both inputs are other logs that have lost nothing, and no event was ever written here."""
    topics = {place.partition(":")[0] for place in gaps}
    return (
        topics == {kafka.topic("fixes"), kafka.topic("config")}
        and not any(gaps.values())
        and not has_output(kafka)
    )


def source_of(kafka: KafkaSettings, name: str, origin: Origin) -> Any:
    """The `steadfence.Input` of `fixes` or `config`."""
    usual = {"isolation.level": "read_committed", "group.id": kafka.prefix}
    client = as_java_properties(usual | java_properties(kafka))
    if name == "fixes":
        lead_ms, idle_ms = 0, 0 if kafka.heartbeat_ms else max(1, round(kafka.idle_s * 1000))
    else:
        # While the fixes are idle this topic alone sets the time, and must not run ahead of them.
        lead_ms, idle_ms = LEAD_MS if kafka.heartbeat_ms else -LEAD_MS, 0
    topic = kafka.topic(name)
    source = jvm().steadfence.Input(topic, client, HEARTBEAT_KEY, lead_ms, idle_ms, origin.most_ahead_ms)
    for partition, offset in origin.starts.items() if name == "fixes" else ():
        source.startAt(partition, offset)
    for gap, offset in origin.accepted.items():
        source.accept(gap, offset)
    return source


def _starts(kafka: KafkaSettings) -> dict[int, int]:
    if kafka.start == "earliest":
        return earliest_offsets(kafka, "fixes")
    start_ms = time.time_ns() // 1_000_000 if kafka.start == "latest" else from_iso(kafka.start)
    return offsets_after(kafka, "fixes", start_ms - 1)
