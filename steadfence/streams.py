"""One stream's records, from a folder of results."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from state_schemas.outputs import Event, Overdue, Raw, Rejected, Synthetic

Record = TypeVar("Record", Event, Overdue, Raw, Rejected, Synthetic)


class _Typed(msgspec.Struct):
    type: str


_decode_event, _decode_overdue = msgspec.json.Decoder(Event).decode, msgspec.json.Decoder(Overdue).decode
_decode_typed = msgspec.json.Decoder(_Typed).decode


def is_overdue(line: bytes) -> bool:
    return b"geofence_overdue" in line and _decode_typed(line).type.startswith("geofence_overdue")


def event_in(line: bytes) -> Event | Overdue:
    """The stream `events` holds both kinds."""
    return _decode_overdue(line) if is_overdue(line) else _decode_event(line)


class DamagedError(Exception):
    def __init__(self, path: Path, line: int, cause: Exception) -> None:
        super().__init__(f"{path}, line {line}: {cause}")
        self.line, self.cause = line, cause


def records_in(path: Path, kind: type[Record], holding: str = "") -> Iterator[Record]:
    """Lines that do not hold this text are passed over unread, as are a stream's records of another kind."""
    decode, wanted = msgspec.json.Decoder(kind).decode, holding.encode(errors="replace")
    is_mixed = kind.stream == "events"
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if wanted not in line or line.isspace():
                    continue
                if not is_mixed or is_overdue(line) == (kind is Overdue):
                    yield decode(line)
            except (msgspec.DecodeError, ValueError) as error:
                raise DamagedError(path, number, error) from None
