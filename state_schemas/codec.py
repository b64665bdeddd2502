"""Stored records are MessagePack behind one byte that names the format."""

from typing import Any, Generic, TypeVar

from msgspec import msgpack

from state_schemas.record import from_row, to_row
from state_schemas.upgrades import upgrade

FORMAT = 3

T = TypeVar("T")
_PREFIX = bytes([FORMAT])
_pack = msgpack.Encoder(enc_hook=to_row).encode


class UnknownFormatError(Exception):
    pass


def encode(record: object) -> bytes:
    return _PREFIX + _pack(record)


class Decoder(Generic[T]):
    def __init__(self, kind: Any) -> None:
        self._kind, self._unpack = kind, msgpack.Decoder(kind, dec_hook=from_row).decode

    def __call__(self, stored: bytes) -> T:
        record: T = self._unpack(stored[1:] if stored[0] == FORMAT else self._upgraded(stored))
        return record

    def _upgraded(self, stored: bytes) -> bytes:
        if not 1 <= stored[0] < FORMAT:
            raise UnknownFormatError(
                f"This state has format {stored[0]}, and this release reads formats up to {FORMAT}. "
                "Restore it with the release that wrote it, or a later one."
            )
        return _pack(upgrade(msgpack.decode(stored[1:]), self._kind, stored[0], FORMAT))
