"""Items on their way to a key of a later stage."""

from collections.abc import Iterator
from typing import Literal

from state_schemas.config import Forget, Link, Pause
from state_schemas.people import Item
from state_schemas.record import Record

StageName = Literal["site", "fuse", "proximity", "cooldown"]


class Addressed(Record):
    stage: StageName
    key: str
    item: Item


def pair_key(one: str, other: str) -> str:
    a, b = (one, other) if one <= other else (other, one)
    return f"{len(a)}:{a}{b}"


def addressed_of(record: object) -> Iterator[Addressed]:
    """The stages and keys that must receive a config record, apart from OWNER and TRACK."""
    if isinstance(record, Link):
        yield from (Addressed("fuse", person_id, record) for person_id in (record.a, record.b))
    elif isinstance(record, Pause):
        yield from (
            Addressed("cooldown", record.person_id, record),
            Addressed("fuse", record.person_id, record),
        )
    elif isinstance(record, Forget):
        yield Addressed("cooldown", record.id, record)
        if record.kind == "person":
            yield Addressed("fuse", record.id, record)
