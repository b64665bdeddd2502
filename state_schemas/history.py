"""What is kept of a device's past, so that late fixes can be judged in their place."""

from msgspec import field

from state_schemas.crossing import Track
from state_schemas.fixes import Fix
from state_schemas.journey import Mark
from state_schemas.ledger import Issued, OpenVisit
from state_schemas.record import Record
from state_schemas.times import BEGINNING_OF_TIME


class Opening(Record):
    """The state from which a chapter can be judged again."""

    track: Track = field(default_factory=Track)
    visits: dict[str, OpenVisit] = {}


class Chapter(Record):
    """A run of fixes and what was found in it. The usual fix only appends to `log`."""

    starts_after: int = BEGINNING_OF_TIME
    opening: bytes = b""
    """An encoded `Opening`, or nothing for a device's first chapter."""
    log: bytearray | None = None
    """MessagePack fixes, end to end. None once they are dropped, which makes the chapter a hole."""
    count: int = 0
    has_gap: bool = True
    entries: list[Issued] = []
    marks: list[Mark] = []


def first_chapter() -> Chapter:
    return Chapter(log=bytearray())


class Filed(Record):
    """A closed chapter's line in the ring's index, or the journal's."""

    page: int
    starts_after: int
    ends_at: int
    size_bytes: int
    has_gap: bool
    has_entries: bool


class Series(Record):
    """Uploads that followed closely on each other."""

    first_at: int
    last_at: int
    count: int


class Upload(Record):
    """Late fixes that wait for the rest of their upload."""

    first_at: int
    last_at: int
    newest_ts: int
    count: int = 0
    fixes: list[Fix] = []
    pages: list[int] = []
    series: Series | None = None
    """Set if it goes on with a long backlog."""


class History(Record):
    chapter: Chapter = field(default_factory=first_chapter)
    since_gap: int = 0
    """Fixes since the last gap."""
    has_ring: bool = False
    journal_until: int = BEGINNING_OF_TIME
    """When the journal's last gap ended. BEGINNING_OF_TIME if there is no journal."""
    journal_ends_in_hole: bool = False


class Uploads(Record):
    open: Upload | None = None
    series: Series | None = None
