"""A device's hot state: the one value that is read and written for each record."""

from msgspec import Struct, field

from state_schemas.crossing import Finding, Track
from state_schemas.fixes import Fix
from state_schemas.times import ALWAYS, NEVER


class Issued(Struct, array_like=True, frozen=True, gc=False):
    """A finding as it was published."""

    seq: int
    visit_seq: int
    """The `seq` of the ENTER that opened the visit."""
    finding: Finding


class Visit(Struct, array_like=True, omit_defaults=True, gc=False):
    enter: Issued
    dwell: Issued | None = None


class Device(Struct, array_like=True, omit_defaults=True, gc=False):
    now: int = ALWAYS
    """The moment, on the receipt clock, of the last work done."""
    held: list[Fix] = []
    spilled: list[tuple[int, int, int]] = []
    """The first receipt time, page number and length of each run of held fixes that is kept apart."""
    next_page: int = 0
    next_seq: int = 0
    """Zero until the first fix is used."""
    born_at: int = NEVER
    """When the first fix was received."""
    heard_at: int = ALWAYS
    """When the newest fix was received."""
    newest_ts: int = ALWAYS
    ahead_ms: int = 0
    """How far the device's clock is known to run ahead."""
    recent_ts: list[int] = []
    """The last few fixes' times as the device gave them, to know a resend by."""
    track: Track = field(default_factory=Track)
    visits: dict[str, Visit] = {}
    person_id: str | None = None
    group: str | None = None
    contained_in: list[str] = []
    """The fences that plain containment puts it in, when `raw` is on."""


class Slot(Struct, array_like=True, gc=False):
    """A device, and what its Flink adapter keeps beside it. Only the device affects results."""

    wake_at: int = NEVER
    """The one timer that is set."""
    counted_by: int = 0
    hour: int = 0
    transitions: int = 0
    device: Device = field(default_factory=Device)
