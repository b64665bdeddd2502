"""The bytes that reach TRACK: a Kafka record as `steadfence.Input` frames it, an encoded delivery or a rejection."""

from collections.abc import Sequence
from struct import Struct

import msgspec
from pyflink.common import Row, TypeInformation, Types

from state_schemas.codec import FORMAT, Decoder, encode
from state_schemas.fixes import Delivery
from state_schemas.outputs import Rejected
from udfs.admission.messages import decode_message
from udfs.flink.keys import key_for

FRAME = Struct(">qiqb")
"""Timestamp, partition, offset and kind. No timestamp begins with the same byte as the other two."""
TOMBSTONE, HEARTBEAT = 1, 2

_decode_delivery = Decoder[Delivery](Delivery)
_decode_rejected = msgspec.json.Decoder(Rejected).decode
_JSON = ord("{")


def keyed_bytes() -> TypeInformation:
    return Types.ROW([Types.STRING(), Types.PRIMITIVE_ARRAY(Types.BYTE())])


def wrap(record: Delivery | Rejected) -> Row:
    return Row(
        key_for(record.device_id or ""),
        encode(record) if isinstance(record, Delivery) else msgspec.json.encode(record),
    )


def unwrap(value: bytes, topic: str) -> Sequence[Delivery | Rejected]:
    if (first := value[0]) == FORMAT:
        return [_decode_delivery(value)]
    if first == _JSON:
        return [_decode_rejected(value)]
    payload, logged_at, origin, _, _ = unframe(value, topic)
    return decode_message(payload, logged_at, origin)


def unframe(value: bytes, topic: str) -> tuple[bytes | None, int, str, int, bool]:
    """A Kafka record's payload, timestamp, origin and offset, and whether it is a heartbeat."""
    logged_at, partition, offset, kind = FRAME.unpack_from(value)
    payload = None if kind == TOMBSTONE else value[FRAME.size :]
    return payload, logged_at, f"{topic}:{partition}:{offset}", offset, kind == HEARTBEAT
