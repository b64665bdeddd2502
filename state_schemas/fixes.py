"""Fixes on their way from a source to the device that they belong to."""

from msgspec import msgpack

from state_schemas.own import ForDevice
from state_schemas.record import Record, from_row, to_row
from state_schemas.times import BEGINNING_OF_TIME


class Fix(Record):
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


class Delivery(Record):
    """Fixes of one device, in order of receipt."""

    device_id: str
    fixes: list[Fix]
    complete_until: int = BEGINNING_OF_TIME
    """A file's promise that no later delivery holds a fix of this device received by then."""
    own: list[ForDevice] = []
    """The device's own config, which OWNER sends in a delivery with no fixes."""


def bare(fix: Fix, ts: int, group: str | None, person_id: str | None) -> Fix:
    """A copy of the fix with this time, group and person, and without its time of receipt or origin."""
    return Fix(ts, fix.lat, fix.lon, fix.accuracy_m, fix.speed_mps, fix.heading_deg, group, 0, person_id)


_pack = msgpack.Encoder(enc_hook=to_row).encode
_unpack = msgpack.Decoder(list[Fix], dec_hook=from_row).decode


def as_entry(fix: Fix) -> bytes:
    """Encodes one fix for a log. To save space, only the first four fields are written if the others are all unset."""
    is_short = fix.speed_mps is None and fix.heading_deg is None and not fix.received_at
    if is_short and fix.group is None and fix.person_id is None and not fix.origin:
        return _pack((fix.ts, fix.lat, fix.lon, fix.accuracy_m))
    return _pack(fix.as_row())


def as_log(fixes: list[Fix]) -> bytes:
    """MessagePack fixes, end to end, to which more can be added without reading them."""
    return b"".join([as_entry(fix) for fix in fixes])


def from_log(log: bytes, count: int) -> list[Fix]:
    array_header = b"\xdd" + count.to_bytes(4)
    fixes: list[Fix] = _unpack(array_header + log) if count else []
    return fixes
