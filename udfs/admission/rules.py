"""A record's fields become a fix, or a refusal. Every `reason` of admission is decided here.

The readers of tables apply these same bounds to whole columns, and bring here each row that falls outside them.
"""

from collections.abc import Mapping
from sys import float_info
from typing import Any

from state_schemas.fixes import Fix
from state_schemas.outputs import Rejected
from state_schemas.times import to_iso
from udfs.admission.degrees import read_position
from udfs.admission.trackers import TrackerRefusal
from udfs.admission.values import Refusal, Spelling, read_flag, read_id, read_number
from udfs.admission.withholding import kept_text

REQUIRED = ("device_id", "ts", "lat", "lon")
OPTIONAL = ("accuracy_m", "speed_mps", "heading_deg", "received_at", "person_id", "group", "valid")
COLUMNS = frozenset(REQUIRED + OPTIONAL)
GPS_EPOCH_MS = 315_964_800_000
"""1980-01-06, the day that GPS time began."""
NO_POSITION_DEG = (0, 1)
"""Most receivers report (0, 0) when they have no position, and Geotab's report (1, 1). Both are open sea."""
MOST_LAT, MOST_LON = 90.0, 180.0
ACCURACIES_M = (5e-324, float_info.max)
SPEEDS_MPS = (0.0, float_info.max)
HEADINGS_DEG = (0.0, 360.0)
"""The least and the greatest value of each. Any other is how a tracker says that it does not know."""


def _known(value: float | None, bounds: tuple[float, float]) -> float | None:
    return value if value is not None and bounds[0] <= value <= bounds[1] else None


def admit(
    fields: dict[str, Any], received_at: int | None, origin: str, spelling: Spelling
) -> tuple[str, Fix]:
    """Returns the device id and its fix, or raises `Refusal`.

    The record's own `received_at` field is used only if the caller passes None for `received_at`.
    """
    device_id = read_id("device_id", fields.get("device_id"))
    if device_id is None:
        raise Refusal("no_device", "device_id is missing")
    ts = spelling.time("ts", fields.get("ts"))
    if ts is None:
        raise Refusal("no_time", "ts is missing")
    if "valid" in fields and read_flag("valid", fields["valid"]) is False:
        raise Refusal("flagged_invalid", "the device marked this fix as not valid")

    lat, lon = read_position(fields.get("lat"), fields.get("lon"))
    if lat is None or lon is None:
        raise Refusal("no_position", f"{'lat' if lat is None else 'lon'} is missing")
    if lat == 91 or lon == 181:
        raise Refusal("no_position", "lat 91 and lon 181 are what AIS reports when it has no position")
    if not (abs(lat) <= MOST_LAT and abs(lon) <= MOST_LON):
        hint = "; are they swapped?" if abs(lon) <= 90 and abs(lat) <= 180 else ""
        if lat % 1 == 0 and lon % 1 == 0 and abs(lat) > 10_000:
            hint = "; if they are millionths of a degree, name them lat_e6 and lon_e6 (ten-millionths, _e7)"
        raise Refusal("off_globe", f"lat {lat} and lon {lon} must be within ±90 and ±180{hint}")
    if lat == lon and lat in NO_POSITION_DEG:
        raise Refusal(
            "null_island", f"({lat:.0f}, {lat:.0f}) is what a receiver reports when it has no position"
        )

    if ts < GPS_EPOCH_MS:
        raise _before_gps("ts", fields)
    if received_at is None:
        received_at = spelling.time("received_at", fields.get("received_at"))
        if received_at is None:
            received_at = ts
        elif received_at < GPS_EPOCH_MS:
            raise _before_gps("received_at", fields)

    accuracy_m = read_number("accuracy_m", fields.get("accuracy_m"), spelling.grouping)
    speed_mps = read_number("speed_mps", fields.get("speed_mps"), spelling.grouping)
    heading_deg = _known(read_number("heading_deg", fields.get("heading_deg")), HEADINGS_DEG)
    return device_id, Fix(
        ts,
        lat,
        lon,
        _known(accuracy_m, ACCURACIES_M),
        _known(speed_mps, SPEEDS_MPS),
        None if heading_deg is None else heading_deg % 360,
        read_id("group", fields.get("group")),
        received_at,
        read_id("person_id", fields.get("person_id")),
        origin,
    )


def _before_gps(name: str, fields: Mapping[str, object]) -> Refusal:
    return Refusal(
        "before_gps",
        f"{name} is {fields[name]!r:.60}, before GPS began in 1980 (a bare number is read as an epoch time)",
    )


def rejection(
    refusal: Refusal,
    record: str,
    origin: str,
    device_id: object = None,
    received_at: int | None = None,
    person_id: object = None,
) -> Rejected:
    """Builds a rejection. It names the device and person if the record does, so that a later forget can erase it."""
    if isinstance(refusal, TrackerRefusal):
        device_id, person_id = refusal.device_id, refusal.person_id
    return Rejected(
        reason=refusal.reason,
        detail=refusal.detail,
        origin=origin,
        device_id=id_or_none(device_id),
        person_id=id_or_none(person_id),
        issued_at=None if received_at is None else to_iso(received_at),
        record=kept_text(refusal.reason, record),
    )


def id_or_none(value: object) -> str | None:
    try:
        return read_id("", value)
    except Refusal:
        return None


def time_or_none(value: object) -> int | None:
    try:
        return Spelling().time("", value)
    except Refusal:
        return None
