"""One JSON message in the product's own columns: an object, or an array of them."""

from typing import Any

import msgspec

from state_schemas.fixes import Delivery
from state_schemas.outputs import Rejected
from udfs.admission.rules import COLUMNS, admit, column_for, rejection
from udfs.admission.values import Refusal, Spelling

MAX_MESSAGE_BYTES = 1 << 20
MAX_MESSAGE_FIXES = 10_000
OVERSIZE_KEPT_BYTES = 4096
"""Kept whole, an oversized message would make a rejection that Kafka refuses in turn."""

_PLAIN = Spelling()
_decode = msgspec.json.Decoder().decode
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


def decode_message(payload: bytes | None, received_at: int, origin: str) -> list[Delivery | Rejected]:
    """Never raises. Gives one delivery for each device, and one rejection for each unusable record."""
    try:
        records = split_message(payload)
    except Refusal as refusal:
        kept = (payload or b"")[: OVERSIZE_KEPT_BYTES if refusal.reason == "too_large" else None]
        return [rejection(refusal, as_text(kept), origin, None, received_at)]
    results: list[Delivery | Rejected] = []
    deliveries: dict[str, Delivery] = {}
    for record, value in records:
        fields: dict[str, Any] = {}
        try:
            fields = fields_of(value)
            device_id, fix = admit(fields, received_at, origin, _PLAIN)
        except Refusal as refusal:
            results.append(rejection(refusal, as_text(record), origin, fields.get("device_id"), received_at))
            continue
        if device_id in deliveries:
            deliveries[device_id].fixes.append(fix)
        else:
            deliveries[device_id] = delivery = Delivery(device_id, [fix])
            results.append(delivery)
    return results


def split_message(payload: bytes | None) -> list[tuple[bytes, object]]:
    """Each record of a message, as it was written and as a value; or `Refusal`."""
    if not payload:
        raise Refusal("unreadable", "the message is empty")
    if len(payload) > MAX_MESSAGE_BYTES:
        raise Refusal("too_large", f"it has {len(payload)} bytes, and the limit is {MAX_MESSAGE_BYTES}")
    try:
        value = _decode(payload)
        if type(value) is not list:
            return [(payload, value)]
        if len(value) > MAX_MESSAGE_FIXES:
            raise Refusal("too_large", f"it has {len(value)} fixes, and the limit is {MAX_MESSAGE_FIXES}")
        return list(zip(map(bytes, _split(payload)), value, strict=True))
    except UnicodeDecodeError:
        raise Refusal("unreadable", "it is not UTF-8 text") from None
    except ValueError as error:
        raise Refusal("unreadable", str(error)) from None
    except RecursionError:
        raise Refusal("unreadable", "it is nested too deeply") from None


def fields_of(value: object) -> dict[str, Any]:
    """A record's fields under the product's column names; or `Refusal`."""
    if type(value) is not dict:
        raise Refusal("unreadable", "a fix must be a JSON object")
    if COLUMNS.issuperset(value):
        return value
    fields: dict[str, Any] = {}
    for key, field in value.items():
        column = key if key in COLUMNS else column_for(key)
        if column in fields:
            raise Refusal("unreadable", f"two keys stand for {column}")
        if column:
            fields[column] = field
    return fields


def as_text(record: bytes) -> str:
    return record.decode(errors="backslashreplace")
