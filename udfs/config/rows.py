"""A row's or a message's fields become a listing in the roster or an appointment, or a refusal."""

from collections.abc import Mapping
from typing import Any

import msgspec

from state_schemas.config import Appointment, Listing
from state_schemas.times import DAY_MS
from udfs.admission.values import Refusal, read_flag, read_id
from udfs.fences.errors import FenceError, quoted
from udfs.fences.properties import MAX_ID_CHARS, is_blank, names_in, storable, time_ms

BAD_DEVICE, BAD_APPOINTMENT = "bad_device", "bad_appointment"
LISTING_FIELDS = ("device_id", "name", "group", "person_id", "metadata", "removed")
APPOINTMENT_FIELDS = ("id", "device_id", "fence_id", "from", "by", "removed")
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
    except Refusal as refusal:
        raise Refusal(BAD_APPOINTMENT, refusal.detail) from None


def _listing(fields: Mapping[str, Any]) -> Listing:
    device_id = _required_id("device_id", fields)
    if read_flag("removed", fields.get("removed")):
        return Listing(device_id, removed=True)
    group, metadata = fields.get("group"), fields.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise Refusal(BAD_DEVICE, f"metadata is {quoted(metadata)}. Give an object")
    try:
        groups = frozenset() if is_blank(group) else names_in(group)
    except (ValueError, msgspec.DecodeError):
        raise Refusal(
            BAD_DEVICE,
            f"group cannot be {quoted(group)}. Give names of up to {MAX_ID_CHARS} characters, such as a; b",
        ) from None
    listing = Listing(device_id, _id("name", fields), groups, _id("person_id", fields), storable(metadata))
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
    return Appointment(*names, fence_id, opens_at, due_at)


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
