"""Stored records are MessagePack behind one byte that names the format."""

from typing import Any, Generic, TypeVar

import msgspec

FORMAT = 2
"""Format 1 lacks only fields at the ends of records, which have defaults, and so it reads as it is."""

T = TypeVar("T")
_PREFIX = bytes([FORMAT])
_pack = msgspec.msgpack.Encoder().encode


class UnknownFormatError(Exception):
    pass


def encode(record: object) -> bytes:
    return _PREFIX + _pack(record)


class Decoder(Generic[T]):
    def __init__(self, kind: Any) -> None:
        self._unpack = msgspec.msgpack.Decoder(kind).decode

    def __call__(self, stored: bytes) -> T:
        if not 1 <= stored[0] <= FORMAT:
            raise UnknownFormatError(
                f"This state has format {stored[0]}, and this release reads formats up to {FORMAT}. "
                "Restore it with the release that wrote it, or a later one."
            )
        record: T = self._unpack(stored[1:])
        return record
