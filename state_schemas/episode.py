"""A device's signal, from the moment that it degrades until it is active again."""

from state_schemas.crossing import Track
from state_schemas.estimate import Seed
from state_schemas.fixes import Fix
from state_schemas.outputs import SignalState
from state_schemas.record import Record
from state_schemas.times import BEGINNING_OF_TIME


class Ramp(Record):
    """The estimate's offset from the first good fix, which shrinks to nothing over a few points."""

    east_m: float
    north_m: float
    points: int
    done: int = 0


class Episode(Record):
    began_at: int
    anchor: Fix
    """The last good fix."""
    state: SignalState = "active"
    changes: int = 0
    changed_at: int = BEGINNING_OF_TIME
    seed: Seed | None = None
    """Set once there is a gap to estimate."""
    estimated_until: int = BEGINNING_OF_TIME
    shadow: Track | None = None
    """A copy of the track that takes the synthetic fixes, so that the real one never sees them."""
    muted: list[str] = []
    """Fences on which the shadow no longer agrees with what was published."""
    recovered_at: int = BEGINNING_OF_TIME
    caught_up: bool = False
    """Real fixes came for the time that was estimated."""
    drift_m: float | None = None
    ramp: Ramp | None = None


class Reception(Record):
    episode: Episode | None = None
    parked_at: int = BEGINNING_OF_TIME
    """The time of the last fix before the device went silent while standing still."""
