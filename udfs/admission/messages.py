"""One JSON message: a record, a tracker's batch of records, or an array of either."""

from typing import Any

import msgspec

from state_schemas.fixes import Delivery
from state_schemas.outputs import Rejected
from udfs.admission.names import usual_fields
from udfs.admission.nesting import MAX_NESTING, too_deep
from udfs.admission.rules import COLUMNS, admit, rejection
from udfs.admission.stand_ins import is_stand_in
from udfs.admission.trackers import BATCH_KEYS, tracker_of, translated
from udfs.admission.values import Refusal, Spelling

MAX_MESSAGE_BYTES = 1 << 20
MAX_MESSAGE_FIXES = 10_000
OVERSIZE_KEPT_BYTES = 4096
"""How much of an oversized message its rejection keeps. With all of it, Kafka would refuse the rejection too."""

_PLAIN = Spelling()
_decode = msgspec.json.Decoder().decode
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_are_columns = COLUMNS.issuperset
_TOO_DEEP = f"it is nested more than {MAX_NESTING} deep"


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
            results.append(_rejection(refusal, record, value, fields, origin, received_at))
            continue
        if len(records) == 1:
            return [Delivery(device_id, [fix])]
        if device_id in deliveries:
            deliveries[device_id].fixes.append(fix)
        else:
            deliveries[device_id] = delivery = Delivery(device_id, [fix])
            results.append(delivery)
    return results


def _rejection(
    refusal: Refusal, record: bytes, value: Any, fields: dict[str, Any], origin: str, received_at: int
) -> Rejected:
    text = as_text(record)
    if is_stand_in(value):
        refusal, text = Refusal(value["refused"], value["detail"]), value["record"]
    named = fields or (value if type(value) is dict else {})
    return rejection(refusal, text, origin, named.get("device_id"), received_at, named.get("person_id"))


def split_message(payload: bytes | None) -> list[tuple[bytes, object]]:
    """Each record of a message, as it was written and as a value; or `Refusal`."""
    if not payload:
        raise Refusal("unreadable", "the message is empty")
    if len(payload) > MAX_MESSAGE_BYTES:
        raise Refusal("too_large", f"it has {len(payload)} bytes, and the limit is {MAX_MESSAGE_BYTES}")
    if is_framed(payload):
        raise Refusal(
            "unreadable", "it seems to be framed for a schema registry. For Avro, set [kafka.registry]"
        )
    try:
        value = _decode(payload)
        if len(payload) > 2 * MAX_NESTING and too_deep(payload, value):
            raise Refusal("unreadable", _TOO_DEEP)
        if type(value) is not list:
            return _records(payload, value)
        _limit(sum(len(item[key]) if (key := _batch_key(item)) else 1 for item in value))
        items = zip(_split(payload), value, strict=True)
        return [record for text, item in items for record in _records(bytes(text), item)]
    except UnicodeDecodeError:
        raise Refusal("unreadable", "it is not UTF-8 text") from None
    except ValueError as error:
        raise Refusal("unreadable", str(error)) from None
    except RecursionError:
        raise Refusal("unreadable", _TOO_DEEP) from None


def is_framed(payload: bytes) -> bool:
    """Whether the payload has a schema registry's framing: a zero byte, a four-byte schema id, and then the record."""
    return len(payload) >= 5 and payload[0] == 0


def _records(text: bytes, value: Any) -> list[tuple[bytes, object]]:
    key = _batch_key(value)
    if key is None:
        return [(text, value)]
    _limit(len(value[key]))
    return list(zip(map(bytes, _split(_members(text)[key])), value[key], strict=True))


def _batch_key(value: object) -> str | None:
    if type(value) is dict and "lat" not in value:
        for key in BATCH_KEYS:
            if type(value.get(key)) is list:
                return key
    return None


def _limit(fixes: int) -> None:
    if fixes > MAX_MESSAGE_FIXES:
        raise Refusal("too_large", f"it has {fixes} fixes, and the limit is {MAX_MESSAGE_FIXES}")


def fields_of(value: object) -> dict[str, Any]:
    """A record's fields under the product's column names; or `Refusal`."""
    if type(value) is not dict:
        raise Refusal("unreadable", "a fix must be a JSON object")
    if _are_columns(value):
        return value
    if tracker := tracker_of(value):
        return translated(value, tracker)
    return usual_fields(value)


def as_text(record: bytes) -> str:
    return record.decode(errors="backslashreplace")
