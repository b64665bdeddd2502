"""Which release decided what. Releases differ in their rules, so each can verify only its own output."""

from msgspec import Struct

from state_schemas.times import BEGINNING_OF_TIME

VERSION = "0.3.0"
"""This release, as in pyproject.toml."""

FIRST_VERSION = "0.1.0"
"""The first release logged no `Release` record, so any output that no record covers is attributed to it."""


class Release(Struct, frozen=True, omit_defaults=True):
    """A start of the live job. It changes no result. Times are on the receipt clock, as `issued_at` is."""

    version: str
    decides_from: int = BEGINNING_OF_TIME
    """Where its savepoint stood, which is before it started."""
    earlier_until: int = BEGINNING_OF_TIME
    """How far the job before it had got. If that is past `decides_from`, both published for the time between."""
    savepoint: str | None = None
    """The name of its savepoint's folder."""
    logged_at: int | None = None
    """None if it is not from the config topic."""
