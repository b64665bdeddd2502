"""The bytes that reach TRACK: a Kafka record as `steadfence.Input` frames it, or JSON of one that was decoded."""

from collections.abc import Sequence
from struct import Struct
from typing import Any

import msgspec
from pyflink.common import Row, TypeInformation, Types

from state_schemas.fixes import Delivery
from state_schemas.outputs import Rejected
from udfs.admission.messages import decode_message

FRAME = Struct(">qiqb")
"""Timestamp, partition, offset and kind. No timestamp begins with a byte that JSON could."""
TOMBSTONE, HEARTBEAT = 1, 2

_to_json = msgspec.json.Encoder().encode
_FROM_JSON: dict[int, msgspec.json.Decoder[Any]] = {
    ord("["): msgspec.json.Decoder(Delivery),
    ord("{"): msgspec.json.Decoder(Rejected),
}


def keyed_bytes() -> TypeInformation:
    return Types.ROW([Types.STRING(), Types.PRIMITIVE_ARRAY(Types.BYTE())])


def wrap(record: Delivery | Rejected) -> Row:
    return Row(record.device_id or "", _to_json(record))


def unwrap(value: bytes, topic: str) -> Sequence[Delivery | Rejected]:
    if decoder := _FROM_JSON.get(value[0]):
        return [decoder.decode(value)]
    logged_at, partition, offset, kind = FRAME.unpack_from(value)
    payload = None if kind == TOMBSTONE else value[FRAME.size :]
    return decode_message(payload, logged_at, f"{topic}:{partition}:{offset}")
