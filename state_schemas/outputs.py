"""The records that users read, as JSON. Times are ISO 8601 in UTC with milliseconds.

`issued_at` is the moment on the receipt clock at which a record was due. It orders each stream, and it
does not depend on when the work was really done.
"""

from typing import Any, ClassVar, Literal

from msgspec import Struct

Cause = Literal["crossing", "initial", "pass_through", "fence_changed", "fence_removed", "forgotten"]
SignalState = Literal["active", "degraded", "fallback", "lost", "reconciling"]
Fault = Literal["two_devices", "clock_offset", "fixes_set_aside"]


class SilenceEvidence(Struct):
    """The line was crossed in a silence. This says where the device is taken to have spent it, and why."""

    spent: str
    doubtful: bool
    signs: list[str]


class Evidence(Struct, omit_defaults=True):
    settled_by: str
    votes: str | None = None
    depth_m: float | None = None
    threshold_m: float | None = None
    sigma_m: float | None = None
    accuracy_limited: bool = False
    silence: SilenceEvidence | None = None


class Event(Struct, kw_only=True, omit_defaults=True):
    stream: ClassVar[str] = "events"

    id: str
    seq: int
    type: str
    device_id: str
    device_name: str | None = None
    person_id: str | None = None
    fence_id: str
    owner: str | None = None
    """Whose private place the fence is."""
    fence_version: str
    visit_id: str
    ts: str
    ts_earliest: str
    ts_latest: str
    decided_at: str
    issued_at: str
    cause: Cause
    provisional: bool
    confirms: str | None = None
    retracts: str | None = None
    reason: str | None = None
    drift_m: float | None = None
    episode_id: str | None = None
    duration_s: float | None = None
    distance_m: int | None = None
    handed_over: bool = False
    """The device was someone else's when this visit began."""
    observed: bool | None = None
    lat: float
    lon: float
    evidence: Evidence
    metadata: dict[str, Any]
    device_metadata: dict[str, Any] | None = None


class Overdue(Struct, kw_only=True, omit_defaults=True):
    """A device was not where it was expected, or that is withdrawn. It is numbered with the device's other events."""

    stream: ClassVar[str] = "events"
    id: str
    seq: int
    type: Literal["geofence_overdue", "geofence_overdue_corrected"]
    device_id: str
    device_name: str | None = None
    person_id: str | None = None
    fence_id: str
    owner: str | None = None
    fence_version: str
    appointment_id: str | None = None
    """None if it comes of the fence's `expected_hours`."""
    ts: str
    issued_at: str
    provisional: bool
    retracts: str | None = None
    reason: str | None = None
    last_heard_at: str | None = None
    """The time of the device's newest fix."""
    metadata: dict[str, Any]
    device_metadata: dict[str, Any] | None = None


class OverdueCorrection(Overdue, kw_only=True, omit_defaults=True):
    stream: ClassVar[str] = "corrections"


RULE_TYPES = (
    "geofence_speeding",
    "geofence_crowded",
    "geofence_approaching",
    "geofence_at_risk",
    "device_stopped",
    "device_silent",
)


class RuleEvent(Struct, kw_only=True, omit_defaults=True):
    """One of `RULE_TYPES`, or with `_corrected` its withdrawal. It has only the fields that its rule needs."""

    stream: ClassVar[str] = "events"
    id: str
    seq: int
    type: str
    device_id: str
    device_name: str | None = None
    person_id: str | None = None
    fence_id: str | None = None
    owner: str | None = None
    fence_version: str | None = None
    appointment_id: str | None = None
    ts: str
    issued_at: str
    provisional: bool
    retracts: str | None = None
    reason: str | None = None
    since: str | None = None
    lat: float | None = None
    lon: float | None = None
    limit_s: float | None = None
    speed_limit_kmh: float | None = None
    peak_kmh: float | None = None
    max_inside: int | None = None
    inside: int | None = None
    eta: str | None = None
    by: str | None = None
    metadata: dict[str, Any] | None = None
    device_metadata: dict[str, Any] | None = None
    appointment_metadata: dict[str, Any] | None = None


class RuleCorrection(RuleEvent, kw_only=True, omit_defaults=True):
    stream: ClassVar[str] = "corrections"


class RuleSignal(RuleEvent, kw_only=True, omit_defaults=True):
    """A long silence, where no `silent_s` asks for an event."""

    stream: ClassVar[str] = "signal"


class StopEvent(Struct, kw_only=True, omit_defaults=True):
    """`stop_began` or `stop_ended`, or with `_corrected` its withdrawal."""

    stream: ClassVar[str] = "stops"
    id: str
    seq: int
    type: str
    stop_id: str
    device_id: str
    device_name: str | None = None
    person_id: str | None = None
    ts: str
    arrival: str
    sure_from: str | None = None
    sure_until: str | None = None
    lat: float
    lon: float
    fence_ids: list[str]
    trip_m: int | None = None
    issued_at: str
    retracts: str | None = None
    reason: str | None = None


class Forecast(Struct, kw_only=True, omit_defaults=True):
    stream: ClassVar[str] = "forecasts"
    id: str
    seq: int
    status: Literal["expected", "arrived", "ended"]
    appointment_id: str
    device_id: str
    device_name: str | None = None
    person_id: str | None = None
    fence_id: str
    owner: str | None = None
    by: str
    issued_at: str
    eta: str | None = None
    eta_earliest: str | None = None
    eta_latest: str | None = None
    at_risk: bool = False
    last_heard_at: str | None = None
    earlier_arrivals: int = 0
    """How many earlier arrivals by the fleet the forecast is based on."""
    appointment_metadata: dict[str, Any] | None = None


class Suppressed(Struct, kw_only=True, omit_defaults=True):
    stream: ClassVar[str] = "suppressed"

    type: str
    device_id: str
    person_id: str | None = None
    fence_id: str
    owner: str | None = None
    fence_version: str
    ts: str
    decided_at: str
    issued_at: str
    reason: str
    votes: int
    votes_needed: int
    depth_m: float


class Raw(Struct, kw_only=True, omit_defaults=True):
    stream: ClassVar[str] = "raw"

    type: str
    device_id: str
    person_id: str | None = None
    fence_id: str
    owner: str | None = None
    ts: str
    issued_at: str
    lat: float
    lon: float


class Correction(Event, kw_only=True, omit_defaults=True):
    """A `_confirmed` or `_corrected` event again, for those who follow only these."""

    stream: ClassVar[str] = "corrections"


class Synthetic(Struct, kw_only=True):
    stream: ClassVar[str] = "synthetic"

    device_id: str
    person_id: str | None = None
    ts: str
    lat: float
    lon: float
    is_synthetic: bool = True
    tier: str
    episode_id: str
    sigma_m: float
    radius_95_m: float
    source_ts: str
    source_lat: float
    source_lon: float
    issued_at: str


class DeadLetter(Synthetic, kw_only=True):
    stream: ClassVar[str] = "dead_letter"


class SignalChange(Struct, kw_only=True, omit_defaults=True):
    stream: ClassVar[str] = "signal"

    type: Literal["signal_changed"]
    device_id: str
    person_id: str | None = None
    episode_id: str
    seq: int
    """Counts the changes of one episode."""
    state: SignalState
    previous: SignalState
    reason: str
    ts: str
    issued_at: str
    drift_m: float | None = None


class DeviceWarning(Struct, kw_only=True, omit_defaults=True):
    """Something about the device itself keeps it from being judged well."""

    stream: ClassVar[str] = "signal"

    type: Literal["device_warning"]
    id: str
    device_id: str
    person_id: str | None = None
    reason: Fault
    detail: str
    offset_h: float | None = None
    """How far ahead its clock is."""
    ts: str
    issued_at: str


class BreakerSignal(Struct, kw_only=True):
    stream: ClassVar[str] = "signal"

    type: Literal["breaker_opened", "breaker_closed"]
    id: str
    reason: str
    ts: str
    issued_at: str


class Proximity(Struct, kw_only=True):
    """It never holds the friend's coordinates."""

    stream: ClassVar[str] = "proximity"

    id: str
    type: Literal["friend_nearby", "friend_moved", "friend_departed"]
    person_id: str
    friend_id: str
    distance_m: int | None
    cause: Literal["distance", "expired", "unlinked"]
    ts: str
    issued_at: str


class Alert(Struct, kw_only=True, omit_defaults=True):
    stream: ClassVar[str] = "alerts"

    id: str
    type: str
    event_id: str
    retracts: str | None = None
    """The id of the alert that this one withdraws."""
    to: str | None = None
    """Who is to be told."""
    person_id: str | None = None
    device_id: str | None = None
    device_name: str | None = None
    fence_id: str | None = None
    owner: str | None = None
    appointment_id: str | None = None
    friend_id: str | None = None
    distance_m: int | None = None
    ts: str
    issued_at: str
    metadata: dict[str, Any] | None = None
    peak_kmh: float | None = None
    inside: int | None = None
    eta: str | None = None


class Rejected(Struct, kw_only=True, omit_defaults=True):
    stream: ClassVar[str] = "rejected"

    reason: str
    """A short fixed word, fit to count by."""
    detail: str
    origin: str
    device_id: str | None = None
    person_id: str | None = None
    issued_at: str | None = None
    record: str
    """The whole record, as text."""


class Inside(Struct, kw_only=True, omit_defaults=True):
    """A visit that goes on."""

    fence_id: str
    owner: str | None = None
    person_id: str | None = None
    visit_id: str
    since: str
    cause: Cause


class Presence(Struct, kw_only=True, omit_defaults=True):
    """All of a device's open visits. Only the live job writes it, to a topic that keeps each device's latest."""

    stream: ClassVar[str] = "open"
    device_id: str
    seq: int
    """`visits` reflects every event of this device that has a lower `seq`."""
    visits: list[Inside]
    issued_at: str
    erased: bool = False
    """The job has erased the device's state, so the topic may drop its record too."""


Output = (
    Presence
    | Event
    | Overdue
    | RuleEvent
    | StopEvent
    | Synthetic
    | SignalChange
    | DeviceWarning
    | Suppressed
    | Raw
    | Rejected
)
STREAMS = (
    "events",
    "corrections",
    "synthetic",
    "signal",
    "dead_letter",
    "suppressed",
    "raw",
    "stops",
    "forecasts",
    "rejected",
    "proximity",
    "alerts",
)
