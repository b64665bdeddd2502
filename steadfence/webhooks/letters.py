"""A record of a topic, and the letter that is sent for it."""

from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Raw, Struct

from state_schemas.times import from_iso


class Logged(NamedTuple):
    topic: str
    partition: int
    offset: int
    key: bytes
    value: bytes

    @property
    def origin(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}"


class Letter(NamedTuple):
    logged: Logged
    id: str
    body: bytes
    stale_at_s: float


class _Head(Struct):
    id: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,200}\Z")]
    """It goes into a header, and a full stop in it would make the signed text ambiguous."""
    type: str
    ts: str
    issued_at: str


def letter_of(logged: Logged, stale_s: float, now_s: float) -> Letter | str:
    """A letter, or why the record cannot be one."""
    try:
        head = msgspec.json.decode(logged.value.decode(), type=_Head)
        issued_at_s = from_iso(head.issued_at) / 1000
    except (ValueError, RecursionError) as error:
        return str(error)[:200]
    body = msgspec.json.encode({"type": head.type, "timestamp": head.ts, "data": Raw(logged.value)})
    # A record that is dated in the future must not be retried for ever.
    return Letter(logged, head.id, body, min(issued_at_s, now_s) + stale_s)
