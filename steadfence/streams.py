"""One stream's records, from a folder of results."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from state_schemas.outputs import Event, Raw, Rejected, Synthetic

Record = TypeVar("Record", Event, Raw, Rejected, Synthetic)


class DamagedError(Exception):
    def __init__(self, path: Path, line: int, cause: Exception) -> None:
        super().__init__(f"{path}, line {line}: {cause}")
        self.line, self.cause = line, cause


def records_in(path: Path, kind: type[Record], holding: str = "") -> Iterator[Record]:
    """Lines that do not hold this text are passed over unread."""
    decode, wanted = msgspec.json.Decoder(kind).decode, holding.encode(errors="replace")
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if wanted in line and not line.isspace():
                    yield decode(line)
            except (msgspec.DecodeError, ValueError) as error:
                raise DamagedError(path, number, error) from None
