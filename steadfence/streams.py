"""One stream's records, from a folder of results."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

import msgspec

from state_schemas.outputs import RULE_TYPES, Event, Overdue, Raw, Rejected, RuleEvent, StopEvent, Synthetic

REJUDGED = "rejudged"
"""The stream that `rejudge` writes, and the `reason` of each event in it."""


class Rejudging(msgspec.Struct, kw_only=True, omit_defaults=True):
    """All the fixes of a device from `since` on that had come by `ts` were judged again, late ones included."""

    stream: ClassVar[str] = REJUDGED
    id: str
    type: Literal["device_rejudged"]
    device_id: str
    person_id: str | None = None
    since: str
    ts: str
    issued_at: str


class _Typed(msgspec.Struct):
    type: str = ""


Record = TypeVar("Record", Event, Overdue, RuleEvent, StopEvent, Raw, Rejected, Synthetic, Rejudging)
AnyEvent = Event | Overdue | RuleEvent
"""The stream `events` holds all three kinds."""
AnyRecord = AnyEvent | StopEvent | Rejected | Rejudging

_KINDS: dict[str, type] = dict.fromkeys(RULE_TYPES, RuleEvent) | {
    "geofence_overdue": Overdue,
    "stop_began": StopEvent,
    "stop_ended": StopEvent,
    "device_rejudged": Rejudging,
    "": Rejected,
}
_DECODERS: dict[type, Callable[[bytes | str], Any]] = {
    kind: msgspec.json.Decoder(kind).decode for kind in (Event, *_KINDS.values())
}
_decode_typed = msgspec.json.Decoder(_Typed).decode


def kind_in(line: bytes | str) -> type:
    return _KINDS.get(_decode_typed(line).type.removesuffix("_corrected"), Event)


def record_in(line: bytes | str) -> AnyRecord:
    """A line of `events`, `stops`, `rejected` or `rejudged`."""
    record: AnyRecord = _DECODERS[kind_in(line)](line)
    return record


class DamagedError(Exception):
    def __init__(self, path: Path, line: int, cause: Exception) -> None:
        super().__init__(f"{path}, line {line}: {cause}")
        self.line, self.cause = line, cause


def records_in(path: Path, kind: type[Record], holding: str = "") -> Iterator[Record]:
    """Lines that do not hold this text are passed over unread, as are a stream's records of another kind."""
    decode, wanted = msgspec.json.Decoder(kind).decode, holding.encode(errors="replace")
    is_mixed = kind.stream == "events" or path.stem == REJUDGED
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if wanted not in line or line.isspace():
                    continue
                # A line with no type is decoded all the same, so that the error names what it lacks.
                if not is_mixed or kind_in(line) in (kind, Rejected):
                    yield decode(line)
            except (msgspec.DecodeError, ValueError) as error:
                raise DamagedError(path, number, error) from None
