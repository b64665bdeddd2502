"""A subscriber's place in the topics. It is made of Kafka's offsets, so it holds at any gateway."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from zlib import crc32

import msgspec

from steadfence.gateway.problems import Refusal
from steadfence.gateway.view.items import FIRST_JOURNALLED, JOURNALLED, Positions

_decode = msgspec.msgpack.Decoder(tuple[int, list[list[int]]]).decode


def cursor_of(positions: Positions, identity: str) -> str:
    offsets: dict[str, list[int]] = {stream: [] for stream in JOURNALLED}
    for (stream, partition), offset in positions.items():
        if (own := offsets.get(stream)) is not None:
            own += [0] * (partition + 1 - len(own))
            own[partition] = offset
    packed = msgspec.msgpack.encode([crc32(identity.encode()), list(offsets.values())])
    return urlsafe_b64encode(packed).decode().rstrip("=")


def positions_in(cursor: str, identity: str) -> Positions:
    try:
        check, offsets = _decode(urlsafe_b64decode(cursor + "=" * (-len(cursor) % 4)))
        # A cursor of an earlier release lacks the streams that have been added since, which it reads from their start.
        streams = list(zip(JOURNALLED, offsets, strict=False))
        if not len(FIRST_JOURNALLED) <= len(offsets) <= len(JOURNALLED) or not all(
            0 <= offset < 2**62 for own in offsets for offset in own
        ):
            raise ValueError
    except ValueError:
        raise Refusal(400, "bad_cursor", "Give the cursor of a message, whole.") from None
    if check != crc32(identity.encode()):
        raise Refusal(
            410, "cursor_gone", "This cursor is of other topics. Connect without one, for a snapshot."
        )
    return {(stream, partition): offset for stream, own in streams for partition, offset in enumerate(own)}
