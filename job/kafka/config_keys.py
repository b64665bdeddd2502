"""The keys of the config topic, by which a reader passes over records without decoding them."""

import re
from collections.abc import Callable, Collection
from hashlib import blake2b
from uuid import uuid4

PLACE = "place"
"""In a key, the type of a fence that has an owner."""

_OURS = re.compile(rb"([a-z]+):(?:([0-9a-f]{16}):)?[0-9a-f-]{36}").fullmatch


def new_key(message_type: str, owner: str | None = None) -> str:
    """A key outlasts the erasure of its record, so it holds a digest of the owner and not their id."""
    return f"{message_type}:{uuid4()}" if owner is None else f"{PLACE}:{_digest(owner)}:{uuid4()}"


def key_filter(types: Collection[str], owners: Collection[str] = ()) -> Callable[[bytes], bool]:
    """Passes the keys of these types, of these owners' places, and any that another program made up."""
    named = {name.encode() for name in types}
    digests = {_digest(owner).encode() for owner in owners}
    return lambda key: not (ours := _OURS(key)) or ours[1] in named or ours[2] in digests


def _digest(owner: str) -> str:
    return blake2b(owner.encode(), digest_size=8).hexdigest()
