"""A device's hot state. Each part has one writer, which docs/architecture.md names; any may read the others."""

from msgspec import Struct, field

from state_schemas.crossing import Clearing, Track
from state_schemas.episode import Reception
from state_schemas.faults import Faults
from state_schemas.fixes import Fix
from state_schemas.history import History, Uploads
from state_schemas.ledger import Numbering, Published
from state_schemas.own import Schedule, Tenure
from state_schemas.people import Habit
from state_schemas.times import ALWAYS, NEVER


class Waiting(Struct, array_like=True, gc=False):
    """The fixes that are not yet released."""

    now: int = ALWAYS
    """The moment, on the receipt clock, of the last work done."""
    held: list[Fix] = []
    spilled: list[tuple[int, int, int]] = []
    """The first receipt time, page number and length of each run of held fixes that is kept apart."""
    failures: int = 0
    """How many times in a row the logic has failed on its fixes."""


class Heard(Struct, array_like=True, gc=False):
    """What a device's fixes have said of the device itself."""

    born_at: int = NEVER
    """When the first fix was received."""
    heard_at: int = ALWAYS
    """When the newest fix was received."""
    newest_ts: int = ALWAYS
    newest_given: tuple[int, float | None] = (ALWAYS, None)
    """The newest fix's time and accuracy as the device gave them, to know a resend by."""
    ahead_ms: int = 0
    """How far the device's clock is known to run ahead."""
    stalls: list[tuple[int, int]] = []
    """When, and for how long, delivery last fell behind a device that was still taking fixes."""
    group: str | None = None
    tenures: list[Tenure] = []
    """Each change in whose its fixes were, in order. It is empty for a device that has never been anyone's."""
    predates_tenures: bool = False
    """Format 2 stored it, and its own config has not been looked at since."""


class Device(Struct, array_like=True, gc=False):
    waiting: Waiting = field(default_factory=Waiting)
    next_page: int = 0
    forgotten_at: int = ALWAYS
    """When its last person was forgotten. Its older fixes need not name them, and must not be judged again."""
    heard: Heard = field(default_factory=Heard)
    track: Track = field(default_factory=Track)
    history: History = field(default_factory=History)
    uploads: Uploads = field(default_factory=Uploads)
    published: Published = field(default_factory=Published)
    numbering: Numbering = field(default_factory=Numbering)
    reception: Reception = field(default_factory=Reception)
    faults: Faults = field(default_factory=Faults)
    habit: Habit | None = None
    """Kept while its person may be linked."""
    contained_in: list[str] = []
    """The fences that plain containment puts it in, when `raw` is on."""
    tidy_own_at: int = NEVER
    """When to look for what its own config no longer needs. NEVER if it has none."""
    schedule: Schedule = field(default_factory=Schedule)


class Lull(Struct, array_like=True, gc=False):
    """Where, until when and at what rate a device needs no attention. It is a cache."""

    clearing: Clearing
    east_degree_m: float
    until: int
    shortest_ms: int
    longest_ms: int
    """The bounds of an interval."""
    oldest_ms: int
    fastest_mps: float
    vague_m: float
    ahead_ms: int
    group: str | None
    person_id: str | None
    newest_ts: int
    heard_at: int
    way: tuple[float, float, float, float]
    """The newest fix's place in the clearing, and its step from the one before, in metres east and north."""
    hold_ms: int
    patience_ms: int
    """How long past its release a fix may wait."""


class Nap(Struct, array_like=True, gc=False):
    """A device that has nothing to do for a while has no timer, and is woken by an index of these."""

    until: int
    topics: list[int | str]
    """What an edit must touch to concern it."""
    counted: tuple[int, int] = (0, 0)
    """For the metrics."""


class Arrivals(Struct, array_like=True, gc=False):
    """Fixes that the scheduler has yet to see. They are kept apart, so that a record touches little."""

    wake_at: int = NEVER
    """The one timer that is set."""
    lull: Lull | None = None
    log: bytes = b""
    count: int = 0
    nap: Nap | None = None


class Counted(Struct, array_like=True, gc=False):
    """How the metrics last counted a device. It is a cache."""

    by: int = 0
    kind: int = 0
    hour: int = 0
    transitions: int = 0


class Slot(Struct, array_like=True, gc=False):
    device: Device = field(default_factory=Device)
    counted: Counted = field(default_factory=Counted)
