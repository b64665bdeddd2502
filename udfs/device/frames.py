"""The bytes that reach TRACK: a Kafka record as `steadfence.Input` frames it, an encoded delivery or a rejection."""

from struct import Struct

import msgspec

from state_schemas.codec import FORMAT, Decoder, encode
from state_schemas.fixes import Delivery
from state_schemas.outputs import Rejected
from udfs.admission.messages import decode_message

FRAME = Struct(">qiqb")
"""Timestamp, partition, offset and kind.

`unwrap` tells the three kinds of value apart by their first byte. No real timestamp begins with `FORMAT` or "{".
"""
_FRAME_BYTES = 21
_TOMBSTONE, _HEARTBEAT = 1, 2
_JSON = 0x7B

_unpack_frame = FRAME.unpack_from
_decode_delivery = Decoder[Delivery](Delivery)
_decode_rejected = msgspec.json.Decoder(Rejected).decode


def wrap(record: Delivery | Rejected) -> bytes:
    return encode(record) if isinstance(record, Delivery) else msgspec.json.encode(record)


def unwrap(value: bytes, topic: str) -> list[Delivery | Rejected]:
    if value[0] == FORMAT:
        return [_decode_delivery(value)]
    if value[0] == _JSON:
        return [_decode_rejected(value)]
    payload, logged_at, origin, _, _ = unframe(value, topic)
    return decode_message(payload, logged_at, origin)


def unframe(value: bytes, topic: str) -> tuple[bytes | None, int, str, int, bool]:
    """A Kafka record's payload, timestamp, origin and offset, and whether it is a heartbeat."""
    frame: tuple[int, int, int, int] = _unpack_frame(value)
    logged_at, partition, offset, kind = frame
    payload = None if kind == _TOMBSTONE else value[_FRAME_BYTES:]
    return payload, logged_at, f"{topic}:{partition}:{offset}", offset, kind == _HEARTBEAT
