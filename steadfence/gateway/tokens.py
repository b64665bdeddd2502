"""The narrower tokens. A compacted topic holds a digest of each, so that every gateway knows them all."""

from hashlib import sha256
from typing import Literal

from msgspec import Struct

Scope = Literal["admin", "read", "person", "device"]


class Grant(Struct, frozen=True):
    """The value of a record in the `tokens` topic, whose key is `id`. A tombstone revokes it."""

    id: str
    digest: str
    scope: Scope
    subject: str = ""
    """The person, or the device."""
    name: str = ""
    made_at: str = ""


def digest_of(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()
