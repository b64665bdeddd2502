"""Fixes on their way from a source to the device that they belong to."""

from msgspec import Struct, msgpack

from state_schemas.own import ForDevice
from state_schemas.times import ALWAYS


class Fix(Struct, array_like=True, omit_defaults=True, gc=False):
    """One reported position. An unknown accuracy, speed or heading is None."""

    ts: int
    lat: float
    lon: float
    accuracy_m: float | None = None
    speed_mps: float | None = None
    heading_deg: float | None = None
    group: str | None = None
    received_at: int = 0
    person_id: str | None = None
    origin: str = ""
    """Where it was read: `file:line`, or `topic:partition:offset`."""


class Delivery(Struct, array_like=True, omit_defaults=True, gc=False):
    """Fixes of one device, in order of receipt."""

    device_id: str
    fixes: list[Fix]
    complete_until: int = ALWAYS
    """A file's promise that no later delivery holds a fix of this device received by then."""
    own: list[ForDevice] = []
    """From OWNER, in place of fixes."""


_pack = msgpack.Encoder().encode
_unpack = msgpack.Decoder(list[Fix]).decode


def as_log(fixes: list[Fix]) -> bytes:
    """MessagePack fixes, end to end, to which more can be added without reading them."""
    return _pack(fixes[0]) if len(fixes) == 1 else b"".join(map(_pack, fixes))


def from_log(log: bytes, count: int) -> list[Fix]:
    array_header = b"\xdd" + count.to_bytes(4)
    return _unpack(array_header + log) if count else []
