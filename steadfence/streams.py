"""One stream's records, from a folder of results."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from state_schemas.outputs import RULE_TYPES, Event, Overdue, Raw, Rejected, RuleEvent, StopEvent, Synthetic

Record = TypeVar("Record", Event, Overdue, RuleEvent, StopEvent, Raw, Rejected, Synthetic)


class _Typed(msgspec.Struct):
    type: str


AnyEvent = Event | Overdue | RuleEvent
"""The stream `events` holds all three kinds."""

_DECODERS: dict[type, Callable[[bytes], Any]] = {
    kind: msgspec.json.Decoder(kind).decode for kind in (Event, Overdue, RuleEvent)
}
_decode_typed = msgspec.json.Decoder(_Typed).decode


def kind_in(line: bytes) -> type:
    named = _decode_typed(line).type.removesuffix("_corrected")
    return Overdue if named == "geofence_overdue" else RuleEvent if named in RULE_TYPES else Event


def event_in(line: bytes) -> AnyEvent:
    event: AnyEvent = _DECODERS[kind_in(line)](line)
    return event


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
                if not is_mixed or kind_in(line) is kind:
                    yield decode(line)
            except (msgspec.DecodeError, ValueError) as error:
                raise DamagedError(path, number, error) from None
