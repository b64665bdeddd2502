"""The evidence that something is wrong with a device itself."""

from state_schemas.fixes import Fix
from state_schemas.record import Record


class Offset(Record):
    """A run of deliveries that were all dated about the same number of hours from their receipt."""

    first_at: int
    first_ms: int
    count: int = 0


class Tracks(Record):
    """Evidence that two devices share an id: the newest fix on each of two tracks too far apart for one device."""

    current: Fix
    other: Fix
    since: int
    switches: int = 0
    since_switch: int = 0
    """How many fixes in a row have been on the current track."""


class Faults(Record):
    balance: int = 0
    """Recent fixes that were used, less those that were set aside."""
    overdrawn_at: int | None = None
    """When `balance` went below zero."""
    used: int = 0
    set_aside: int = 0
    """`used` and `set_aside` are totals over the device's whole life."""
    offset: Offset | None = None
    tracks: Tracks | None = None
    seen_at: dict[str, int] = {}
    """When each reported fault was last seen."""
