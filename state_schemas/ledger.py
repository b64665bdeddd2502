"""Findings as they were published."""

from state_schemas.crossing import Finding
from state_schemas.journey import Mark
from state_schemas.record import Record
from state_schemas.times import BEGINNING_OF_TIME


class Issued(Record):
    finding: Finding
    ts: int
    """The time that was published. A confirmed estimate keeps its estimated time, which differs from the finding's."""
    seq: int = 0
    """Zero for what was never published: a withdrawal, or what a replay found and withdrew at once."""
    visit_seq: int = 0
    """The `seq` of the ENTER that opened the visit."""
    person_id: str | None = ""
    """Whose event it was, so that a correction reaches the same person. Empty if that is not recorded."""


class OpenVisit(Record):
    enter: Issued
    dwell: Issued | None = None


class Published(Record):
    visits: dict[str, OpenVisit] = {}
    """Those that are open, by fence."""
    provisional: list[Issued] = []
    """Events from synthetic fixes that are not yet confirmed or corrected."""
    queued: list[Finding] = []
    """Real findings that are waiting to be compared with the provisional events."""
    marks: list[Mark] = []
    """The published marks that the judge may still undo."""


class Numbering(Record):
    next_seq: int = 0
    notices_from: int = BEGINNING_OF_TIME
    """The earliest time for a new notice. After one notice is delayed, this keeps later ones from overtaking it."""
    has_presence: bool = False
    """Its open visits have been written to `open`."""
    next_stop_seq: int = 0
    """The stream `stops` is numbered apart, so that `events` has no holes."""
    site_items: int = 0
    """How many items it has sent to SITE, which takes them in that order."""
