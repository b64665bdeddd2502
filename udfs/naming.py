"""How ids and figures are spelled in the output."""

from hashlib import blake2b

import msgspec

INTERNAL_ERROR = "internal_error"
"""The reason for which a record is rejected when the logic fails on it."""


def name_of(*parts: object) -> str:
    """An id that is the same on every replay."""
    return blake2b(msgspec.json.encode(parts), digest_size=12).hexdigest()


def rounded(metres: float | None) -> float | None:
    # Adding 0.0 turns an integer into a float, and -0.0 into 0.0.
    return None if metres is None else round(metres, 1) + 0.0
