"""A device's hot state. Each part has one writer, which docs/architecture.md names; any may read the others."""

from msgspec import field

from state_schemas.crossing import Track
from state_schemas.episode import Reception
from state_schemas.faults import Faults
from state_schemas.fixes import Fix
from state_schemas.history import History, Uploads
from state_schemas.ledger import Numbering, Published
from state_schemas.own import Tenure
from state_schemas.people import Habit
from state_schemas.record import Record
from state_schemas.times import BEGINNING_OF_TIME, NEVER


class Waiting(Record):
    """The fixes that are not yet released."""

    now: int = BEGINNING_OF_TIME
    """The moment, on the receipt clock, of the last work done."""
    held: list[Fix] = []
    spilled: list[tuple[int, int, int]] = []
    """The first receipt time, page number and length of each run of held fixes that is kept apart."""
    failures: int = 0
    """How many times in a row the logic has failed on its fixes."""


class Heard(Record):
    """What a device's fixes have said of the device itself."""

    born_at: int = NEVER
    """When the first fix was received."""
    heard_at: int = BEGINNING_OF_TIME
    """When the newest fix was received."""
    newest_ts: int = BEGINNING_OF_TIME
    newest_given: tuple[int, float | None] = (BEGINNING_OF_TIME, None)
    """The newest fix's time and accuracy as the device gave them, used to recognise a resent fix."""
    ahead_ms: int = 0
    """How far the device's clock is known to run ahead."""
    stalls: list[tuple[int, int]] = []
    """When, and for how long, delivery last fell behind a device that was still taking fixes."""
    group: str | None = None
    tenures: list[Tenure] = []
    """Each change in whose its fixes were, in order. It is empty for a device that has never been anyone's."""
    predates_tenures: bool = False
    """True for a device from state format 2 until `OwnConfig.upgrade` has run."""


class Schedule(Record):
    """What a device's hot state says of its agenda."""

    due: int = NEVER
    """The agenda's next deadline, or NEVER if the device has no agenda."""
    has_stays: bool = False
    has_appointments: bool = False
    """Counts only appointments past their `starts_at`, so that it does not depend on how early their records arrived.
    """
    forecast_at: int = BEGINNING_OF_TIME
    """When its appointments are next looked at for a forecast."""
    forecasting: list[tuple[str, str]] = []
    """The appointments that SITE holds a forecast of, each with its fence's key."""
    trail: list[tuple[int, float, float]] = []
    """While it has appointments, its recent way: a time and a position for each minute."""


class Unheard(Record):
    """A silence that has been reported."""

    last_ts: int
    limit_ms: int
    seq: int
    """The `seq` of its event, or 0 if it was reported only on `signal`."""
    since: int
    until: int = NEVER
    """`since` and `until` are the times of the fixes on either side of the silence. Late fixes can narrow it."""
    person_id: str | None = None


class Device(Record):
    """Any component may read any part, but each part is written only by the code in udfs/ that is named beside it."""

    waiting: Waiting = field(default_factory=Waiting)  # device/scheduler.py
    next_page: int = 0  # history/page_file.py
    forgotten_at: int = BEGINNING_OF_TIME  # device/lifetime.py
    """When its last person was forgotten. Earlier fixes that are resent must be rejected even if they name nobody."""
    heard: Heard = field(default_factory=Heard)  # device/hearing.py
    track: Track = field(default_factory=Track)  # crossing/judge.py
    history: History = field(default_factory=History)  # history/chapters.py
    uploads: Uploads = field(default_factory=Uploads)  # history/upload.py
    published: Published = field(default_factory=Published)  # history/ledger.py
    numbering: Numbering = field(default_factory=Numbering)  # device/events.py
    reception: Reception = field(default_factory=Reception)  # dropout/signal.py
    faults: Faults = field(default_factory=Faults)  # device/faults.py
    habit: Habit | None = None  # device/positions.py
    """Kept while its person may be linked."""
    contained_in: list[str] = []  # device/raw.py
    """The fences that plain containment puts it in, when `raw` is on."""
    tidy_own_at: int = NEVER  # device/own.py
    """When to look for what its own config no longer needs. NEVER if it has none."""
    schedule: Schedule = field(default_factory=Schedule)  # device/agenda.py, stays.py and progress.py
    silences: list[Unheard] = []  # device/silence.py
    counted_visits: list[tuple[str, int, int]] = []  # device/occupancy.py
    """The fence, arrival and departure of each recent visit that SITE counts against a `max_inside`."""


class Nap(Record):
    """A device that has nothing to do for a while has no timer, and is woken by an index of these."""

    until: int
    topics: list[int | str]
    """The map cells, fences and ids for which an edit must wake the device. See `WakeKey` in udfs/device/sleepers.py.
    """
    counted: tuple[int, int] = (0, 0)
    """For the metrics."""


class Arrivals(Record):
    """Fixes that the scheduler has yet to see. They are kept apart, so that a new one rewrites little."""

    wake_at: int = NEVER
    """The one timer that is set."""
    log: bytes = b""
    count: int = 0
    nap: Nap | None = None


class Counted(Record):
    """How the metrics last counted a device. It is a cache."""

    by: int = 0
    kind: int = 0
    hour: int = 0
    transitions: int = 0
    held: int = 0
    pairs: int = 0


class Slot(Record):
    device: Device = field(default_factory=Device)
    counted: Counted = field(default_factory=Counted)
