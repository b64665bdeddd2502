"""A device's hot state: what is read and written for each record, and what for each wake-up."""

from msgspec import Struct, field

from state_schemas.crossing import Clearing, Finding, Track
from state_schemas.episode import Episode
from state_schemas.faults import Faults
from state_schemas.fixes import Fix
from state_schemas.history import History
from state_schemas.ledger import Issued, Visit
from state_schemas.people import Habit
from state_schemas.times import ALWAYS, NEVER


class Device(Struct, array_like=True, omit_defaults=True, gc=False):
    now: int = ALWAYS
    """The moment, on the receipt clock, of the last work done."""
    held: list[Fix] = []
    spilled: list[tuple[int, int, int]] = []
    """The first receipt time, page number and length of each run of held fixes that is kept apart."""
    next_page: int = 0
    next_seq: int = 0
    """Zero until the first fix is taken."""
    born_at: int = NEVER
    """When the first fix was received."""
    heard_at: int = ALWAYS
    """When the newest fix was received."""
    newest_ts: int = ALWAYS
    newest_given: tuple[int, float | None] = (ALWAYS, None)
    """The newest fix's time and accuracy as the device gave them, to know a resend by."""
    ahead_ms: int = 0
    """How far the device's clock is known to run ahead."""
    track: Track = field(default_factory=Track)
    history: History = field(default_factory=History)
    visits: dict[str, Visit] = {}
    parked_at: int = ALWAYS
    """The fix after which it fell silent while standing still."""
    person_id: str | None = None
    group: str | None = None
    stalls: list[tuple[int, int]] = []
    """When, and for how long, delivery last fell behind a device that was still taking fixes."""
    episode: Episode | None = None
    provisional: list[Issued] = []
    """Events from synthetic fixes that are not yet confirmed or corrected."""
    queued: list[Finding] = []
    """Real findings that wait to be compared with those."""
    contained_in: list[str] = []
    """The fences that plain containment puts it in, when `raw` is on."""
    faults: Faults | None = None
    habit: Habit | None = None
    """Kept while its person may be linked."""
    person_since: int = ALWAYS
    """When the first fix that named its present person was received."""
    forgotten_at: int = ALWAYS
    """When its last person was forgotten. Its older fixes need not name them, and must not be judged again."""
    notices_from: int = ALWAYS
    """No notice is dated earlier, so that they stay in order behind one that had to be put off."""
    failures: int = 0
    """How many times in a row the logic has failed on its fixes."""


class Lull(Struct, array_like=True, gc=False):
    """The bounds within which a fix can cause no event."""

    clearing: Clearing
    east_degree_m: float
    ahead_ms: int
    newest_ts: int
    longest_ms: int
    until: int
    vague_m: float
    group: str | None
    person_id: str | None
    way: tuple[float, float, float, float]
    """The newest fix's place in the clearing, and its step from the one before, in metres east and north."""


class Arrivals(Struct, array_like=True, gc=False):
    """Fixes that the tracker has yet to see. They are kept apart, so that a record touches little."""

    wake_at: int = NEVER
    """The one timer that is set."""
    lull: Lull | None = None
    log: bytes = b""
    count: int = 0


class Slot(Struct, array_like=True, gc=False):
    """A device, and what its Flink adapter keeps beside it. Only the device affects results."""

    counted_by: int = 0
    counted_as: int = 0
    hour: int = 0
    transitions: int = 0
    device: Device = field(default_factory=Device)
