"""What the crossing logic remembers of a device, and what it finds."""

from typing import Literal

from msgspec import field

from state_schemas.fixes import Fix
from state_schemas.journey import Journey, Mark
from state_schemas.outputs import Cause
from state_schemas.record import Record
from state_schemas.times import BEGINNING_OF_TIME, NEVER

Kind = Literal["enter", "exit", "dwell"]
SettledBy = Literal["votes", "silence", "rest", "path", "edit", "timer"]
Spent = Literal["last_seen", "next_seen", "on_the_way"]


class Silence(Record):
    """Where a device is taken to have spent a silence, and on what evidence."""

    spent: Spent
    doubtful: bool
    """Whether `spent` is only a guess."""
    signs: str
    """The names of the signs that pointed to that place, strongest first, separated by spaces."""


class Crossing(Record):
    """When and where the drawn line was crossed, and the two fixes' times that bound it."""

    ts: int
    earliest: int
    latest: int
    lat: float
    lon: float
    cause: Cause
    silence: Silence | None = None
    """Set if the line was crossed during a silence."""


class Finding(Record):
    """Something that happened, before it is numbered and published as an event."""

    kind: Kind
    fence_id: str
    crossing: Crossing
    decided_at: int
    settled_by: SettledBy
    votes: str | None = None
    depth_m: float | None = None
    threshold_m: float | None = None
    sigma_m: float | None = None
    observed: bool | None = None
    undo: bool = False
    """Withdraws the open visit's earlier finding of this kind."""
    distance_m: float | None = None
    """Of an EXIT: how far the device went during the visit."""


class Touch(Record):
    """The path went into a fence and out again, on evidence too thin for a visit, and is not yet clear of it."""

    came_from: tuple[float, float]
    entering: Crossing
    leaving: Crossing
    detour_m: float
    halted: bool = False
    """The device stood inside for a moment."""


class Pair(Record):
    """One device and one fence. A pair that is outside is dropped once nothing depends on its past."""

    inside: bool = False
    since: int = BEGINNING_OF_TIME
    """The `ts` of the last transition."""
    dwelt_at: int | None = None
    votes: int = 0
    """The last M fixes, newest in the lowest bit."""
    peak_m: float = 0.0
    """How far past the line the voting fixes got."""
    strong: bool = False
    """Some plausible evidence lay well past the band."""
    crossing: Crossing | None = None
    """Set while the device is on the far side of the line."""
    withheld: Finding | None = None
    """An ENTER that waits for the minimum stay."""
    strong_at: int | None = None
    """The time of the first current vote that was cast on strong evidence."""
    backing: float = 0.0
    """How firmly the device's rest lies on the far side."""
    touch: Touch | None = None
    entered_m: float | None = None
    """The odometer as the visit began."""


class Clearing(Record):
    """A disc that no fence's line cuts, as of `at`. It saves work and never changes a result."""

    lat: float
    lon: float
    radius_m: float
    at: int


class Witness(Record):
    """One position, however often it was sent from `ts` to `until`."""

    ts: int
    until: int
    lat: float
    lon: float
    sigma_m: float


class Rest(Record):
    """The spot that a device has not left since `since`, and a few distinct fixes of that time."""

    since: int
    came_after: int | None
    """The time of the fix before its first."""
    lat: float
    lon: float
    sigma_m: float
    reach_m: float
    spacing_ms: int
    witnesses: list[Witness]


class Spot(Record):
    """A place where the device has stopped, or where it was falsely placed."""

    lat: float
    lon: float
    false_ms: int | None = None
    """For how long it was falsely placed there. None if it really stopped."""


class Leap(Record):
    """A sudden move that is believed for now, and what it would take to undo it."""

    origin: Fix
    landing: Fix
    kind: Literal["from_rest", "backwards", "onwards"]
    pace_mps: float
    repeats: bool
    """Whether the device also repeated exact coordinates while it was at the origin."""
    before: bytes
    """The encoded track from before the leap, which is restored if the leap turns out to be false."""
    frozen: bool = True
    findings: list[Finding] = []
    marks: list[Mark] = []


class Track(Record):
    """All that the crossing logic needs to go on. Its times are on the device's clock."""

    last: Fix | None = None
    """The latest plausible fix."""
    velocity: tuple[float, float] | None = None
    """Metres a second east and north, on the way to `last`."""
    steady: bool = True
    """`last` follows from the motion before it."""
    lurched: bool = False
    """`last` is a lone step from standstill, beyond its noise."""
    roughness_m: float = 0.0
    """How far recent fixes fell from where the motion before them pointed."""
    jitter_m2: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The squares of the last three fixes' own scatter."""
    intervals_ms: list[int] = []
    edits_until: int = BEGINNING_OF_TIME
    decided_until: int = BEGINNING_OF_TIME
    """The latest deadline or edit that changed anything."""
    clearing: Clearing | None = None
    pairs: dict[str, Pair] = {}
    suspects: list[Fix] = []
    """Fixes that agree with each other, but could not be reached from `last`."""
    sharp: Fix | None = None
    """While `last` is vague, the latest fix that was not."""
    is_shadow: bool = False
    """Whether this is the copy of the track that is given synthetic fixes during a dropout."""
    rest: Rest | None = None
    repeats: bool = False
    """In this rest, a fix was a copy of the one before."""
    pace_mps: float = 0.0
    """How fast it went when it last travelled."""
    leap: Leap | None = None
    scatter_m: float = 0.0
    """The σ that its own fixes have shown where it now is."""
    turns: int = 0
    """Which of its last eight steps turned back, the newest in the lowest bit."""
    tells_speed: bool = False
    """It has reported a speed above a standstill, so a speed of 0 means something."""
    habit: float = 0.0
    """Where the device tends to spend its silences: -1 if always where it was last seen, and 1 if where it was next
    seen."""
    spots: list[Spot] = []
    """The places that it remembers, with the most recent last."""
    unbroken_since: int = BEGINNING_OF_TIME
    """The time of its first fix, or of its last jump."""
    believe_at: int = NEVER
    """When the suspects will be believed, unless a fix speaks against them first."""
    journey: Journey = field(default_factory=Journey)

    @property
    def now(self) -> int:
        """The moment up to which it has been judged."""
        return max(self.edits_until, self.decided_until)
