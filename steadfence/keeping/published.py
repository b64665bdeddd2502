"""What the job and `rejudge` have published: that in the history, and the later records that only Kafka has."""

from collections.abc import Collection, Iterator
from sqlite3 import Connection, Row
from typing import NamedTuple, get_args

from confluent_kafka import OFFSET_BEGINNING

from job.errors import UserError
from job.kafka.reading import earliest_offsets, records_of
from job.kafka.topics import partitions_of
from job.live_settings import KafkaSettings
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from steadfence.gateway.view.identity import identity_of
from steadfence.gateway.view.items import JOURNALLED, Positions
from steadfence.keeping import store
from steadfence.keeping.spans import Kind, unpacked
from steadfence.keeping.terms import RECENT_MS
from steadfence.streams import AnyRecord, record_in


class Scope(NamedTuple):
    since: int = BEGINNING_OF_TIME
    until: int = NEVER
    device_ids: Collection[str] | None = None


def published(kafka: KafkaSettings, history: Connection, scope: Scope) -> Iterator[AnyRecord]:
    """At least all of the scope, and a week on either side of it. A record may come twice."""
    positions = positions_in(history, kafka)
    for row in _spans(history, scope._replace(since=scope.since - RECENT_MS, until=scope.until + RECENT_MS)):
        # A visit whose EXIT was lost is hidden, or it would seem to go on for ever.
        if row["stands"] or row["ends_at"] < NEVER:
            yield from unpacked(row["records"])
    for stream in store.STREAMS:
        for number, earliest in earliest_offsets(kafka, stream).items():
            start = positions.get((stream, number), 0)
            for message in records_of(kafka, stream, number, start if start > earliest else OFFSET_BEGINNING):
                try:
                    record = record_in(message.value() or b"")
                except ValueError as error:
                    place = f"{message.topic()}:{number}:{message.offset()}"
                    raise UserError(f"The job did not write the record at {place}: {error}.") from None
                if scope.device_ids is None or record.device_id in scope.device_ids:
                    yield record


def positions_in(history: Connection, kafka: KafkaSettings) -> Positions:
    """The first offsets that the history may lack."""
    identity, positions = store.fact(history, "positions", ("", []))
    if not (identity and all(partitions_of(kafka, stream) for stream in JOURNALLED)):
        return {}
    is_same = identity == identity_of(kafka, JOURNALLED)
    return {(stream, number): offset for stream, number, offset in positions if is_same}


def scope_of(history: Connection, wanted: str) -> Scope:
    """That of the visit or event with this id. One that the history lacks can only be very new."""
    for row in store.tagged(history, wanted):
        if wanted == row["id"] or any(getattr(one, "id", None) == wanted for one in unpacked(row["records"])):
            return Scope(row["starts_at"], row["ends_at"], [row["device_id"]])
    [(newest,)] = history.execute("SELECT max(starts_at) FROM spans WHERE kind = 'visit'")
    return Scope(newest or BEGINNING_OF_TIME)


def _spans(history: Connection, scope: Scope) -> Iterator[Row]:
    query = "SELECT stands, ends_at, records FROM spans INDEXED BY {} WHERE kind = ? AND ends_at >= ? AND starts_at < ?"
    for kind in get_args(Kind):
        values = [kind, scope.since, scope.until]
        if scope.device_ids is None:
            yield from history.execute(query.format("spans_end"), values)
        for device_id in scope.device_ids or ():
            yield from history.execute(
                f"{query.format('spans_device')} AND device_id = ?", [*values, device_id]
            )
