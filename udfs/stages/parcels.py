"""Items on their way to a key of a later stage."""

from collections.abc import Iterator
from typing import Literal, NamedTuple
from zlib import crc32

from state_schemas.config import Forget, Link
from state_schemas.people import Item

StageName = Literal["fuse", "proximity", "cooldown"]

_BUCKETS = 2**16


class Parcel(NamedTuple):
    stage: StageName
    key: str
    item: Item


def bucket_of(person_id: str) -> int:
    """Links are too many to broadcast. Which buckets hold a linked person is not."""
    return crc32(person_id.encode()) % _BUCKETS


def pair_key(one: str, other: str) -> str:
    a, b = sorted((one, other))
    return f"{len(a)}:{a}{b}"


def parcels_of(record: Link | Forget) -> Iterator[Parcel]:
    """Where a config record must go, besides TRACK."""
    if isinstance(record, Link):
        yield from (Parcel("fuse", person_id, record) for person_id in (record.a, record.b))
    else:
        yield Parcel("cooldown", record.id, record)
        if record.kind == "person":
            yield Parcel("fuse", record.id, record)
