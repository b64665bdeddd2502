"""Config records as lines of text. A file run passes them to Flink in this form, and keeps them with its results."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator

from state_schemas.codec import Decoder, encode
from state_schemas.config import Config, Keyed

_PER_LINE = 500

_decode = Decoder[Config | Keyed](Config | Keyed)


def config_lines(records: Iterable[Config | Keyed]) -> bytes:
    """Encodes the records, many to a line.

    TRACK alternates between its two inputs and holds every fix until the config is in. Fewer lines get it in sooner.
    """
    words = [b64encode(encode(record)) for record in records]
    return b"".join(b" ".join(words[n : n + _PER_LINE]) + b"\n" for n in range(0, len(words), _PER_LINE))


def config_in(lines: bytes | str) -> Iterator[Config | Keyed]:
    return (_decode(b64decode(word)) for word in lines.split())
