"""A row's or a message's fields become a listing in the roster or an appointment, or a refusal."""

from collections.abc import Mapping
from typing import Any

import msgspec

from state_schemas.config import Appointment, Listing
from state_schemas.setting_limits import Patience
from state_schemas.times import DAY_MS
from udfs.admission.values import Refusal, read_flag, read_id
from udfs.fences.errors import FenceError, quoted
from udfs.fences.properties import MAX_ID_CHARS, is_blank, names_in, number_of, storable, time_ms

BAD_DEVICE, BAD_APPOINTMENT = "bad_device", "bad_appointment"
LIMITS = ("max_stop_s", "silent_s")
LISTING_FIELDS = ("device_id", "name", "group", "person_id", "metadata", "removed", *LIMITS)
APPOINTMENT_FIELDS = ("id", "device_id", "fence_id", "from", "by", "removed", "metadata")
MAX_ROW_BYTES = 4096
"""A device's name and metadata are copied onto each of its events."""
_LONGEST_WINDOW_MS = 366 * DAY_MS


def parse_listing(fields: Mapping[str, Any]) -> Listing:
    try:
        return _listing(fields)
    except (Refusal, FenceError) as error:
        raise Refusal(BAD_DEVICE, getattr(error, "detail", str(error))) from None


def parse_appointment(fields: Mapping[str, Any]) -> Appointment:
    """Its times are in ISO 8601, or epoch seconds or milliseconds."""
    try:
        return _appointment(fields)
    except (Refusal, FenceError) as error:
        raise Refusal(BAD_APPOINTMENT, getattr(error, "detail", str(error))) from None


def _listing(fields: Mapping[str, Any]) -> Listing:
    device_id = _required_id("device_id", fields)
    if read_flag("removed", fields.get("removed")):
        return Listing(device_id, removed=True)
    group, metadata = fields.get("group"), _metadata(fields)
    try:
        groups = frozenset() if is_blank(group) else names_in(group)
    except (ValueError, msgspec.DecodeError):
        raise Refusal(
            BAD_DEVICE,
            f"group cannot be {quoted(group)}. Give names of up to {MAX_ID_CHARS} characters, such as a; b",
        ) from None
    limits: dict[str, Any] = {name: _limit_s(name, fields.get(name)) for name in LIMITS}
    listing = Listing(device_id, _id("name", fields), groups, _id("person_id", fields), metadata, **limits)
    if len(msgspec.msgpack.encode(listing)) > MAX_ROW_BYTES:
        raise Refusal(BAD_DEVICE, f"it takes over {MAX_ROW_BYTES:,} bytes. Drop the long columns")
    return listing


def _appointment(fields: Mapping[str, Any]) -> Appointment:
    names = _required_id("id", fields), _required_id("device_id", fields)
    if read_flag("removed", fields.get("removed")):
        return Appointment(*names, removed=True)
    fence_id, opens_at, due_at = _required_id("fence_id", fields), _time("from", fields), _time("by", fields)
    if due_at < opens_at:
        raise Refusal(BAD_APPOINTMENT, "by is before from. Swap them, or correct the date")
    if due_at - opens_at > _LONGEST_WINDOW_MS:
        raise Refusal(BAD_APPOINTMENT, "by is over a year after from. Correct the date")
    if len(msgspec.msgpack.encode(metadata := _metadata(fields))) > MAX_ROW_BYTES:
        raise Refusal(
            BAD_APPOINTMENT, f"its own columns take over {MAX_ROW_BYTES:,} bytes. Drop the long ones"
        )
    return Appointment(*names, fence_id, opens_at, due_at, metadata=metadata)


def _metadata(fields: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(metadata := fields.get("metadata") or {}, dict):
        raise Refusal("", f"metadata is {quoted(metadata)}. Give an object")
    return dict(storable(metadata))


def _limit_s(name: str, value: object) -> float | None:
    try:
        return None if is_blank(value) else msgspec.convert(number_of(value), Patience)
    except (msgspec.ValidationError, OverflowError):
        remedy = "Give a number of seconds, from 1 to a week, such as 1800"
        raise Refusal("", f"{name} cannot be {quoted(value)}. {remedy}") from None


def _id(name: str, fields: Mapping[str, Any]) -> str | None:
    text = read_id(name, fields.get(name))
    if text != storable(text):
        raise Refusal("", f"{name} holds half of a character")
    return text


def _required_id(name: str, fields: Mapping[str, Any]) -> str:
    if text := _id(name, fields):
        return text
    raise Refusal("", f"{name} is missing. Give it one")


def _time(name: str, fields: Mapping[str, Any]) -> int:
    try:
        return time_ms(fields.get(name))
    except (ValueError, OverflowError):
        given = "is missing" if is_blank(fields.get(name)) else f"cannot be {quoted(fields[name])}"
        raise Refusal("", f"{name} {given}. Give a time such as 2025-03-01T08:00:00Z") from None
