"""What the view passes on to subscribers."""

from msgspec import Struct

JOURNALLED = (
    "events",
    "corrections",
    "alerts",
    "proximity",
    "signal",
    "suppressed",
    "rejected",
    "stops",
    "forecasts",
    "rejudged",
)
"""A subscriber can resume these."""
FIRST_JOURNALLED = JOURNALLED[:7]
"""Those that release 0.2.0 had."""
PASSING = ("fixes", "synthetic")
"""These are too many to keep, so only those who are listening get them."""

Positions = dict[tuple[str, int], int]
"""The next offset, by stream and partition."""


class Item(Struct, gc=False):
    stream: str
    data: str
    """The record's JSON."""
    device_id: str | None = None
    person_id: str | None = None
    recipient: str | None = None
    fence_id: str | None = None
    owner: str | None = None
    seq: int = 0
    """Its place in this view's journal, or 0 if it is not there."""
    partition: int = 0
    offset: int = 0
    positions: Positions | None = None
    """Where the view stood once it had this."""
    is_forgotten: bool = False
    """Its person is. Whoever has that id by now is someone else."""
    message: str = ""
    """As it is sent to a subscriber who is just there too, once one has been."""

    @property
    def reader(self) -> str | None:
        """The one person whose token may get it. An alert is for whoever is to be told of it."""
        return None if self.is_forgotten else self.recipient or self.person_id
